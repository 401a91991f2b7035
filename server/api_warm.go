package server

import (
	"context"
	"crypto/rand"
	"slices"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/core/warm"
	"github.com/exmlql/exmlqld/internal/journal"
)

// warmChunkBytes is small, as each of NATS's pooled buffers keeps the size of the largest entry that it has delivered.
const warmChunkBytes = 16 << 10

// warmSubscription needs no lock, as the API answers one request at a time on each subject.
func (s *Server) warmSubscription(_ context.Context, r request) (any, error) {
	if err := r.checkSubscriptionName(); err != nil {
		return nil, err
	}
	draft, warnings, err := s.compileDraft(r.name, string(r.body))
	if err != nil {
		return nil, err
	}
	ctx, cancel := s.replayContext()
	defer cancel()
	change, err := s.warmStart(ctx, draft)
	change.Warnings = append(warnings, change.Warnings...)
	return change, asRefusal(err, r.name)
}

// compileDraft checks a query as if it were to be put in force.
func (s *Server) compileDraft(name, text string) (draft *exmlql.Subscription, warnings []string, err error) {
	record, warnings, err := subscriptionRecord(name, text, s.options.Limits)
	if err == nil {
		draft, err = warm.Compile(name, string(record.Body))
	}
	return draft, warnings, err
}

// warmStart puts a subscription in force with the state that the log gives it. Nothing changes before its last record.
func (s *Server) warmStart(ctx context.Context, draft *exmlql.Subscription) (client.Change, error) {
	if change, err := s.unchanged(ctx, draft); err != nil || change.Outcome != "" {
		return change, err
	}
	warming, err := s.history().Warm(ctx, draft)
	if err != nil {
		return client.Change{}, err
	}
	more, err := s.divideForPriority(ctx, journal.Record{Name: draft.Name(), Body: []byte(draft.Text())})
	if err != nil {
		return client.Change{}, err
	}
	record := journal.Record{Kind: journal.WarmBegin, Name: draft.Name(), Key: rand.Text()}
	begin, err := s.log.append(ctx, record)
	if err != nil {
		return client.Change{}, err
	}
	saved, warnings, err := warming.Save(ctx, begin)
	if err != nil {
		return client.Change{}, err
	}
	record.Kind = journal.WarmState
	for record.Body = range slices.Chunk(saved, min(warmChunkBytes, int(s.link.conn.MaxPayload()/2)+1)) {
		if _, err := s.log.append(ctx, record); err != nil {
			return client.Change{}, err
		}
	}
	record.Kind, record.Body = journal.WarmCommit, []byte(draft.Text())
	change, err := s.command(ctx, record, nil)
	change.Key, change.Warnings = "", append(more, warnings...)
	return change, err
}

// unchanged returns a change with no outcome, unless the draft is in force already.
func (s *Server) unchanged(ctx context.Context, draft *exmlql.Subscription) (client.Change, error) {
	// The tick lets the engine get past any earlier command.
	done, err := s.log.submit(ctx, journal.Record{Kind: journal.Tick})
	if err != nil {
		return client.Change{}, err
	}
	var status core.Status
	if err := s.history().Look(ctx, func(e *core.Engine) { status, _ = e.Status(draft.Name()) }); err != nil || status.Text != draft.Text() {
		return client.Change{}, err
	}
	return client.Change{Name: draft.Name(), Outcome: string(journal.Unchanged), Sequence: done.Sequence}, nil
}
