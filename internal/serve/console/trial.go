package console

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/core/warm"
	"github.com/exmlql/exmlqld/internal/inspect/corpus"
	"github.com/exmlql/exmlqld/internal/inspect/explain"
	"github.com/exmlql/exmlqld/internal/inspect/replay"
)

// The bounds of a trial, which runs inside a server at every pause in typing.
const (
	maxDocuments     = 500
	maxEntries       = 200
	maxEntryBytes    = 1 << 20 // of all tables together
	maxExplainedSize = 2 << 20
	maxTrialTime     = 3 * time.Second
)

// trialLimits bound the work between two looks at the time.
var trialLimits = core.Limits{
	DocumentBytes: maxCorpusBytes, Rows: 10_000, Results: 1000, ResultBytes: 256 << 10, Stored: 2000, StoredBytes: 16 << 20,
}

// trial runs one subscription over a corpus, in an engine of its own.
type trial struct {
	verdict
	subscription *exmlql.Subscription
	engine       *core.Engine
	current      *corpus.Document // the one being handled, if any
	// startedNow is set if the first document has no time, and so got the present one.
	startedNow bool
}

func newTrial(subscription *exmlql.Subscription) *trial {
	t := &trial{subscription: subscription}
	t.engine = core.New(core.Config{Limits: trialLimits, OnResult: func(core.Result) { t.Results++ }, OnAside: t.markAside})
	return t
}

func (t *trial) notice(format string, args ...any) {
	t.Notices = append(t.Notices, fmt.Sprintf(format, args...))
}

func (t *trial) markAside(aside core.Aside) {
	if t.current != nil && aside.Sequence != 0 && len(t.DocumentMarks) < maxDocuments {
		place := t.current.Locate(aside.Line, aside.Column)
		t.DocumentMarks = append(t.DocumentMarks, mark{place.Line, place.Column, t.current.LocateCause(aside.Cause), aside.Reason != core.Malformed})
	}
}

// copyTables gives the engine the server's tables that the subscription reads, as far as there is room.
func (t *trial) copyTables(ctx context.Context, server Server) error {
	entries, size := 0, 0
	for _, table := range warm.TiesOf(t.subscription).Reads {
		page, err := ask[apitype.KeyPage](ctx, server, wire.TableGet+"."+table, apitype.Page{Limit: maxEntries})
		if errors.Is(err, apitype.ErrNotFound) {
			t.notice("The server has no table %s, so it starts empty.", table)
		} else if err != nil {
			return err
		}
		copied := 0
		for _, key := range page.Keys {
			entry, err := ask[apitype.Entry](ctx, server, wire.TableGet+"."+table+"."+wire.EscapeKey(key), nil)
			if errors.Is(err, apitype.ErrNotFound) {
				continue // it was deleted just now
			} else if err != nil {
				return err
			}
			if entries, size = entries+1, size+len(entry.XML); entries > maxEntries || size > maxEntryBytes {
				break
			}
			if t.engine.PutEntry(table, key, []byte(entry.XML)) == nil {
				copied++
			}
		}
		if copied < page.Entries {
			t.notice("Only %d of the %d entries of the table %s are used.", copied, page.Entries, table)
		}
	}
	return nil
}

func (t *trial) run(ctx context.Context, d draft) (err error) {
	// One that reads its own results could keep a timer firing for as long as there is between two documents.
	if err := errors.Join(t.engine.Add(t.subscription), t.engine.CanDrain()); err != nil {
		t.notice("The workbench cannot run a subscription that reads its own results.")
		return nil
	}
	if len(warm.TiesOf(t.subscription).Results) > 0 {
		t.notice("The workbench has no results of other subscriptions to give this one. To try it on those, use exmlqld backtest.")
	}
	recorder := explain.Record(t.engine, t.subscription.Name(), explain.Options{Source: t.subscription, MaxBytes: maxExplainedSize})
	ctx, cancel := context.WithTimeout(ctx, maxTrialTime)
	defer cancel()
	if t.publishAll(ctx, d.Documents) {
		if t.engine.Flush(); d.Drain {
			if err := t.engine.Drain(); err != nil {
				return err
			}
		}
	}
	if t.Explanation, err = recorder.Explanation(); err == nil && t.Explanation.Spilled > 0 {
		t.notice("There is too much to show, so the first %d inputs are left out.", t.Explanation.Spilled)
	}
	return err
}

// publishAll reports whether it got to the end of the corpus.
func (t *trial) publishAll(ctx context.Context, text string) bool {
	reader := corpus.NewReader([]corpus.Source{corpus.Bytes("documents", []byte(text))}, corpus.Options{MaxBytes: maxCorpusBytes})
	defer reader.Close()
	for finish := time.Now().UTC().Truncate(time.Minute); ; t.Documents++ {
		d, err := reader.Next()
		switch {
		case errors.Is(err, io.EOF):
			return true
		case t.Documents == maxDocuments || ctx.Err() != nil:
			t.notice("The run stops after document %d: the workbench allows %d documents and %v. For more, use exmlqld explain.",
				t.Documents, maxDocuments, maxTrialTime)
			return false
		}
		if fault, ok := errors.AsType[*corpus.Error](err); ok {
			t.DocumentMarks = append(t.DocumentMarks, mark{Line: fault.Place.Line, Column: fault.Place.Column, Message: fault.Cause})
			continue
		}
		if d.Table.Name != "" {
			if err := replay.ChangeTable(t.engine, d); err != nil {
				t.DocumentMarks = append(t.DocumentMarks, mark{Line: d.Place.Line, Column: d.Place.Column, Message: err.Error()})
			}
			t.Documents--
			continue
		}
		stamp := d.Stamp
		stamp.SetDefaults(finish)
		t.checkStamp(d)
		replay.NoteOutage(t.engine, d)
		finish, t.current = stamp.Finish, d
		t.engine.Publish(core.Document{
			Subject: stamp.Subject, Header: stamp.Header, XML: markedAsUTF8(d.XML), Start: stamp.Start, Finish: stamp.Finish, Sequence: uint64(t.Documents + 1),
		})
		t.current = nil
	}
}

// checkStamp marks a document whose time is before the last one's.
func (t *trial) checkStamp(d *corpus.Document) {
	now := t.engine.Now()
	t.startedNow = t.startedNow || t.Documents == 0 && d.Finish.IsZero()
	if d.Finish.IsZero() || !d.Finish.Before(now) {
		return
	}
	message := "time never goes back, so this document counts as received at " + now.UTC().Format(time.RFC3339Nano)
	if t.startedNow && corpus.CountsFrom1970(d.Finish) {
		message = corpus.LateStartAdvice
		if notice := "In the documents, " + message + "."; !slices.Contains(t.Notices, notice) {
			t.Notices = append(t.Notices, notice)
		}
	}
	t.DocumentMarks = append(t.DocumentMarks, mark{d.Place.Line, d.Place.Column, message, true})
}

// markedAsUTF8 overrules a document's declaration and Content-Type, since an editor holds text that is decoded already.
func markedAsUTF8(xml []byte) []byte {
	const byteOrderMark = "\uFEFF"
	return append([]byte(byteOrderMark), bytes.TrimPrefix(xml, []byte(byteOrderMark))...)
}
