package core

import (
	"encoding/binary"
	"math"

	"github.com/exmlql/exmlqld/fsm"
	"github.com/exmlql/exmlqld/internal/data/match"
	"github.com/exmlql/exmlqld/interval"
)

// Matches are what the blocks of some subscriptions make of a well-formed document. An engine with the same limits and
// some of those subscriptions can take them in place of its own scan, search and match, and comes to the same results.
// Nil stands for none.
//
// The head has the span that the document was taken to have, and the number of its elements. A record follows for each
// block that concerns the engine: its ID, the length of the rest, and then its occurrences or else its candidate elements.
type Matches []byte

const (
	headBytes, recordHeadBytes = 20, 12
	// unmatched is set in the length of a record whose block the engine must match for itself.
	unmatched = 1 << 31
)

var little = binary.LittleEndian

func (m Matches) withHead(span interval.Interval, elements int) Matches {
	m = little.AppendUint64(little.AppendUint64(m[:0], uint64(span.Start)), uint64(span.Finish))
	return little.AppendUint32(m, uint32(elements))
}

func (m Matches) span() interval.Interval {
	return interval.Interval{Start: interval.Time(little.Uint64(m)), Finish: interval.Time(little.Uint64(m[8:]))}
}

func (m Matches) elements() int { return int(little.Uint32(m[16:])) }

// records are the rest of some Matches.
type records []byte

func (m Matches) records() records { return records(m[min(len(m), headBytes):]) }

func (r records) block() uint64 { return little.Uint64(r) }

func (r records) isUnmatched() bool { return little.Uint32(r[8:])&unmatched != 0 }

func (r records) end() int { return recordHeadBytes + int(little.Uint32(r[8:])&math.MaxInt32) }

func (r records) rest() records { return r[r.end():] }

// canTake reports whether the document's Matches, if it has any, hold for this engine at a span.
func (e *Engine) canTake(s *Scanned, span interval.Interval) bool {
	if len(s.matches) == 0 || s.matches.span() != span || e.tracing != nil || e.sharesNothing || !e.index.HasDistinctIDs() {
		return false
	}
	if s.isUnread {
		return s.standsInFor == fsm.Edition{} || s.standsInFor == e.index.Edition()
	}
	return s.found.Edition() == e.index.Edition()
}

// takeMatches wakes the subscriptions that they concern.
func (e *Engine) takeMatches(m Matches) {
	for r, n := m.records(), 0; len(r) > 0; r, n = r.rest(), n+1 {
		b := e.index.Block(r.block())
		if b == nil {
			continue
		}
		if n >= mostAnticipated {
			prefetchUser(b)
			prefetchAccount(b)
		}
		content := r[recordHeadBytes:r.end()]
		if r.isUnmatched() {
			e.tryAt(b, content)
			continue
		}
		compiled, k := b.Shape.Block, b.Shape.Owner.(*kind)
		found := e.arena.Handed(content, compiled.Number, k.Vars, len(compiled.Plan.Vars), &e.input.source)
		e.noteFinding(b.Owner.(*block), &match.Result{Occurrences: found}, nil)
	}
}

// tryAt matches a block at the elements of its record.
func (e *Engine) tryAt(b *fsm.Block, elements []byte) {
	c := &e.input.handed
	for c.Block, c.Elements = b, c.Elements[:0]; len(elements) > 0; elements = elements[4:] {
		c.Elements = append(c.Elements, int32(little.Uint32(elements)))
	}
	e.tryBlock(c)
	c.Block = nil
}
