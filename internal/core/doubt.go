package core

import (
	"github.com/exmlql/exmlqld/eventgraph"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/interval"
)

// An eviction that can make a later detection false leaves a doubt: a mark, under the keys that all blocks bind,
// whose finish and Due are the latest start and finish of such a detection. Doubts must be bounded too, so past
// a limit the oldest are folded into one for all keys.

// fewestDoubts keeps a low limit on stored occurrences from putting all keys in doubt.
const fewestDoubts = 1 << 16

// addDoubts gives a program the stores for doubts, if it can have any.
func (g *program) addDoubts() {
	sways := g.graph.Sways()
	for block, store := range g.waiting {
		if sway, matters := sways.Blocks[block]; matters {
			sways.Stores[store] = sway
		}
	}
	if store, ok := g.outputs.Suppressions(); ok {
		sways.Stores[store] = eventgraph.Sway{}
	}
	if len(sways.Stores) == 0 && (len(sways.Blocks) == 0 || len(g.Plan.Tables) == 0) {
		return
	}
	g.sways, g.blockSways = map[*state.Spec]eventgraph.Sway{}, sways.Blocks
	for store, sway := range sways.Stores {
		g.sways[g.Specs[store]] = sway
	}
	g.doubts = g.Add(state.Spec{Name: "doubts", MarkKeys: g.commonKeys, Uncounted: true, IsHeld: g.hasDeadlines})
	g.doubtOfAll = g.Add(state.Spec{Name: "doubt-of-all", Uncounted: true, IsHeld: g.hasDeadlines})
}

// doubt notes that an entry is about to be evicted.
func (e *Engine) doubt(s *subscription, lost *state.Entry) {
	g := s.program
	sway, matters := g.sways[lost.Store().Spec]
	if !matters {
		return
	}
	start, finish := sway.Bounds(lost)
	key := e.input.key[:0]
	for _, v := range g.commonKeys {
		value, ok := valueOf(lost, v)
		if !ok {
			s.doubtAll(start, finish)
			return
		}
		key = event.AppendKeyValue(key, value)
	}
	e.input.key = key
	doubts := s.account.Store(g.doubts)
	widenDoubt(doubts, key, start, finish)
	for doubts.Len() > max(e.config.Limits.Stored/4, fewestDoubts) {
		oldest := doubts.Oldest()
		s.doubtAll(oldest.Span.Finish, oldest.Due)
		s.remove(oldest)
	}
}

func (s *subscription) doubtAll(start, finish interval.Time) {
	// On document time a slow key can be a span behind the steps that make this lapse.
	widenDoubt(s.account.Store(s.program.doubtOfAll), nil, start, finish.Add(s.program.span))
}

func widenDoubt(doubts *state.Store, key []byte, start, finish interval.Time) {
	if old := doubts.Find(key).Oldest(); old != nil {
		start, finish = max(start, old.Span.Finish), max(finish, old.Due)
		old.Remove()
	}
	doubts.Mark(key, &event.Extent{Span: interval.At(start)}, finish)
}

// Trusts sets a detection aside if an eviction may have caused it.
func (r *receiver) Trusts(d *event.Occurrence) bool {
	e := (*Engine)(r)
	s := e.turn.subscription
	g := s.program
	if g.sways == nil {
		return true
	}
	covers := func(doubt *state.Entry) bool {
		for ; doubt != nil; doubt = doubt.Next() { // Shares that were joined have one each.
			if d.Span.Start <= doubt.Span.Finish && d.Span.Finish <= doubt.Due {
				return true
			}
		}
		return false
	}
	doubts := s.account.Store(g.doubts)
	isInDoubt := covers(s.account.Store(g.doubtOfAll).Oldest()) || doubts.Len() > 0 && covers(doubts.Find(e.graph.Key(d, g.commonKeys)).Oldest())
	if isInDoubt {
		e.setOccurrenceAside(Evicted, d, "a detection is not sent, as it may be false without the occurrences that were evicted")
	}
	return !isInDoubt
}
