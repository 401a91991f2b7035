package history

import (
	"context"
	"math"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/journal"
)

// A survey is what the commands of the retained log have changed. All else is as it was when that log begins.
type survey struct {
	History
	// log is the stream as it was at first, with Last moved on to as far as the survey has read.
	log stream.State
	// versions has each subscription's changes, in order.
	versions map[string][]version
	// changed and dropped have the place of the first command on a table entry, and on a whole table.
	changed map[core.TableKey]wire.Position
	dropped map[string]wire.Position
	parts   assembler
	// reset is the last entry that reset the clock, which dropped all matches in progress.
	reset wire.Position
	// begun is the last WarmBegin.
	begun   uint64
	batches journal.Warmer
	// pauses has the commands that paused and resumed each subscription.
	pauses map[string][]*journal.Entry
	// retried names, for each entry, the subscriptions that have missed it and were given it again.
	retried map[uint64][]string
	// outages are in order.
	outages []outage
}

// A version is a subscription's text from an entry on. It is empty for a removal.
type version struct {
	sequence uint64
	text     string
}

func (h History) survey(ctx context.Context) (*survey, error) {
	s := &survey{History: h, versions: map[string][]version{}, changed: map[core.TableKey]wire.Position{}, dropped: map[string]wire.Position{}, parts: assembler{}}
	s.pauses, s.retried = map[string][]*journal.Entry{}, map[uint64][]string{}
	var err error
	if s.log, err = h.Log.State(ctx); err != nil {
		return nil, err
	}
	return s, h.commandsAndRetries(ctx, s.log.First, s.log.Last, s.note)
}

// extend reads what has been added to the log since.
func (s *survey) extend(ctx context.Context) error {
	state, err := s.Log.State(ctx)
	if err != nil {
		return err
	}
	first := s.log.Last + 1
	s.log.Last = state.Last
	return s.commandsAndRetries(ctx, first, state.Last, s.note)
}

// followBatches returns the batch that an entry commits, if it does. It spares the warmer the state of other warm starts.
func followBatches(w *journal.Warmer, entry *journal.Entry) (batch *journal.Batch) {
	if entry.Kind == journal.WarmBegin && entry.Name != "" {
		*w = journal.Warmer{}
	} else {
		_, batch = w.Follow(entry)
	}
	return batch
}

func (s *survey) note(entry *journal.Entry) {
	if batch := followBatches(&s.batches, entry); batch != nil {
		for _, r := range batch.Records {
			s.note(&journal.Entry{Position: entry.Position, Record: r})
		}
	}
	switch entry.Kind {
	case journal.Document:
		s.retried[entry.Missed()] = append(s.retried[entry.Missed()], entry.RetryFor())
	case journal.Pause, journal.Resume:
		s.pauses[entry.Name] = append(s.pauses[entry.Name], entry)
	case journal.PutSubscription, journal.DeleteSubscription:
		s.addVersion(entry.Name, version{entry.Sequence, string(entry.Body)})
	case journal.WarmBegin:
		s.begun = entry.Sequence
	case journal.WarmCommit:
		s.addVersion(entry.Name, version{s.begun, string(entry.Body)})
	case journal.ResetClock:
		s.reset = entry.Position
	case journal.Outage:
		s.noteOutage(entry)
	}
	if change, ok := s.parts.take(entry); ok {
		if change.Replace {
			keepFirst(s.dropped, entry.Name, entry.Position)
		}
		for _, e := range change.Entries {
			keepFirst(s.changed, core.TableKey{Table: entry.Name, Key: e.Key}, entry.Position)
		}
	}
}

func (s *survey) addVersion(name string, v version) {
	if known := s.versions[name]; len(known) == 0 || known[len(known)-1].text != v.text {
		s.versions[name] = append(known, v)
	}
}

func keepFirst[K comparable](places map[K]wire.Position, key K, at wire.Position) {
	if _, ok := places[key]; !ok {
		places[key] = at
	}
}

// isUntouched reports whether a table's entry is now as it was when the log begins.
func (s *survey) isUntouched(key core.TableKey) bool {
	_, isChanged := s.changed[key]
	_, isDropped := s.dropped[key.Table]
	return !isChanged && !isDropped
}

func (s *survey) isTrimmed() bool { return s.log.First > 1 }

// present is a copy of what the live directory has been told.
type present struct {
	limits   core.Limits
	texts    map[string]string
	entries  map[core.TableKey][]byte
	isPaused bool
}

// copyPresent copies the limits and one subscription or, with all, every subscription and table.
func (h History) copyPresent(name string, all bool) *present {
	p := &present{texts: map[string]string{}, entries: map[core.TableKey][]byte{}}
	h.Look(func(d *journal.Directory) {
		p.limits, p.isPaused = d.Tables().Limits(), d.Tables().IsPaused(name)
		names := []string{name}
		if all {
			names = d.Subscriptions("", math.MaxInt32)
			p.copyTables(d.Tables())
		}
		for _, name := range names {
			if text, ok := d.Text(name); ok {
				p.texts[name] = text
			}
		}
	})
	return p
}

func (p *present) copyTables(e *core.Engine) {
	for _, table := range e.Tables() {
		for _, key := range e.Keys(table.Name, "", math.MaxInt32) {
			p.entries[core.TableKey{Table: table.Name, Key: key}], _ = e.Entry(table.Name, key) // entries are replaced, never changed
		}
	}
}
