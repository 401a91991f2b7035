package serve

import (
	"context"
	"crypto/rand"
	"slices"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/core/warm"
	"github.com/exmlql/exmlqld/internal/journal"
)

// warmChunkBytes is small, as each of NATS's pooled buffers keeps the size of the largest entry that it has delivered.
const warmChunkBytes = 16 << 10

// compileDraft checks a query as if it were to be put in force.
func (s *API) compileDraft(name, text string) (draft *exmlql.Subscription, warnings []string, err error) {
	record, warnings, err := SubscriptionRecord(name, text, s.config.Limits)
	if err == nil {
		draft, err = warm.Compile(name, string(record.Body))
	}
	return draft, warnings, err
}

// startWarm puts a subscription in force with the state that the log gives it. Nothing changes before its last record.
func (s *API) startWarm(ctx context.Context, draft *exmlql.Subscription) (apitype.Change, error) {
	log, name := s.node.Log(), draft.Name()
	// The tick lets the directory get past any earlier command.
	done, err := log.Submit(ctx, journal.Record{Kind: journal.Tick})
	old := s.text(name)
	if err != nil || old == draft.Text() {
		return apitype.Change{Name: name, Outcome: string(journal.Unchanged), Sequence: done.Sequence}, err
	}
	warmings, err := s.node.History().Warm(ctx, draft)
	if err != nil {
		return apitype.Change{}, err
	}
	record := journal.Record{Kind: journal.WarmBegin, Name: name, Key: rand.Text()}
	begin, err := log.Submit(ctx, record)
	if err != nil {
		return apitype.Change{}, err
	}
	saved, err := warmings[0].Save(ctx, begin.Sequence)
	if err != nil {
		return apitype.Change{}, err
	}
	if err := s.writeState(ctx, record, saved); err != nil {
		return apitype.Change{}, err
	}
	record.Kind, record.Body = journal.WarmCommit, []byte(draft.Text())
	change, err := s.command(ctx, record, nil)
	if err != nil && old != "" && s.node.Site() != nil && s.text(name) == old { // The site has taken it for a replacement.
		_ = log.Append(ctx, journal.Record{Kind: journal.PutSubscription, Name: name, Body: []byte(old)})
	}
	change.Rebuilt, change.Warnings = true, warmings[0].Warnings(name)
	return change, err
}

// writeState adds the WarmState records that follow a WarmBegin.
func (s *API) writeState(ctx context.Context, begin journal.Record, state []byte) error {
	log, size := s.node.Log(), min(warmChunkBytes, int(s.conn.MaxPayload()/2)+1)
	for piece := range slices.Chunk(state, size) {
		if err := log.Append(ctx, journal.Record{Kind: journal.WarmState, Name: begin.Name, Key: begin.Key, Body: piece}); err != nil {
			return err
		}
	}
	return nil
}
