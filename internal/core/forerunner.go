package core

import (
	"time"

	"github.com/exmlql/exmlqld/fsm"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/data/eval"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/match"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/xml/xpaths"
	"github.com/exmlql/exmlqld/interval"
)

// What is matched ahead may have to be matched again. So a larger document, or a block with more rows, is left to the engine.
const mostBytesAhead, mostRowsAhead = 64 << 10, 256

// Forerunner does before a document's turn the work that needs no state: it finds the candidates, and matches them.
// It changes nothing but speed. It belongs to one goroutine, which need not be the engine's.
type Forerunner struct {
	finder  *fsm.Finder
	found   []*fsm.Found
	sources []event.Source
	// now follows the engine's arrival clock.
	now interval.Time
	// An engine that watches misses needs to meet each kind once for each block. missed has those already left to it.
	missed map[blockMiss]bool
	// When the engine has to match a block again, the next candidates of its shape are not tried. resting counts them down.
	resting map[*fsm.Shape]int

	arena   event.Arena
	xpath   xpaths.Evaluator
	eval    eval.Context
	matcher match.Matcher
	hander  event.Hander
	litter  litter

	// These are of the document at hand. Its matches are nil once they have grown too large.
	source  event.Source
	matches Matches
	// needsTree says that the engine will read more of it than its matches.
	needsTree bool
	// These are of the last block that it has tried.
	hasFault, isInVain bool
}

// Forerunner returns one for this engine, whose limits must then stay the same. If the subscriptions change
// before a document's turn, the engine ignores the work that was done for it.
func (e *Engine) Forerunner() *Forerunner {
	f := &Forerunner{finder: e.index.Finder(), now: e.now, resting: map[*fsm.Shape]int{}}
	if e.misses != nil {
		f.missed = map[blockMiss]bool{}
	}
	f.resetStages()
	f.setLimits(&e.config.Limits)
	return f
}

func (f *Forerunner) resetStages() {
	was := f.matcher
	f.matcher = match.Matcher{Arena: &f.arena, Eval: &f.eval, Tables: was.Tables, MaxRows: was.MaxRows, Scanning: was.Scanning}
	f.eval = eval.Context{Arena: &f.arena, XPath: &f.xpath, Budget: f.matcher.Budget()}
	f.eval.OnFault = func(*plan.Expr, string, string) { f.hasFault = true }
}

func (f *Forerunner) setLimits(limits *Limits) {
	f.matcher.MaxRows, f.matcher.Scanning = min(limits.Rows, mostRowsAhead), limits.forScanner()
}

// Find looks scanned documents up in the index.
func (f *Forerunner) Find(all []*Scanned) {
	f.found, f.sources = f.found[:0], f.sources[:0]
	for _, s := range all {
		if !s.isUnread && len(s.tree.Elements) > 0 {
			f.found, f.sources = append(f.found, &s.found), append(f.sources, event.Source{})
			source := &f.sources[len(f.sources)-1]
			source.Subject, source.Bytes, source.Tree = s.document.Subject, s.document.XML, &s.tree
		}
	}
	f.finder.FindAhead(f.found, f.sources)
}

// Advance tells of the finish of a document that goes to the engine some other way.
func (f *Forerunner) Advance(finish time.Time) { f.now = max(f.now, instant(finish)) }

// Match follows Find, and sets the Matches of each document. They must come in the order in which they will be published.
func (f *Forerunner) Match(all []*Scanned) {
	for i, s := range all {
		if i+2 < len(all) {
			all[i+2].prefetchConstants()
		}
		d := &s.document
		if len(s.tree.Elements) == 0 || d.Finish.IsZero() {
			continue
		}
		if f.now = max(f.now, instant(d.Finish)); len(d.XML) > mostBytesAhead || len(d.Header[wire.RetryFor]) > 0 {
			continue
		}
		f.begin(s, f.now, s.matches)
		candidates := s.found.Listed()
		for i := 0; i < len(candidates) && f.matches != nil; i++ {
			f.tryIfWorthIt(&candidates[i])
		}
		s.matches, s.needsTree = f.end(), f.needsTree
	}
}

// tryIfWorthIt keeps small the share of matches that are made twice.
func (f *Forerunner) tryIfWorthIt(c *fsm.Candidate) {
	const rest = 32
	shape := c.Block.Shape
	if left := f.resting[shape]; left > 1 {
		f.resting[shape]--
	} else if left == 1 {
		delete(f.resting, shape)
	} else if !shape.Block.ReadsTables {
		if f.try(c); f.isInVain {
			f.resting[shape] = rest
		}
		return
	}
	f.leave(c)
}

// begin starts the matches of a document, and writes over room.
func (f *Forerunner) begin(s *Scanned, now interval.Time, room Matches) {
	d, source := &s.document, &f.source
	source.Subject, source.Header, source.Bytes, source.Charset = d.Subject, d.Header, d.XML, s.charset
	source.Span, source.Sequence, source.Tree = d.spanUpTo(now), d.Sequence, &s.tree
	f.matches, f.needsTree = room.withHead(source.Span, len(s.tree.Elements)), false
}

func (f *Forerunner) end() Matches {
	f.matcher.Forget()
	f.xpath.Reset()
	f.arena.ReleaseTrees()
	if f.litter.add(len(f.source.Bytes)) {
		f.matcher.Reset()
		f.arena.Reset()
	}
	return f.matches
}

// try matches a candidate, and records what the engine must know of it. It is not plain if the block meets a fault or a limit.
func (f *Forerunner) try(c *fsm.Candidate) (found []*event.Occurrence, isPlain bool) {
	var result match.Result
	isPlain = f.match(c, &result)
	f.isInVain = !isPlain
	switch {
	case !isPlain, c.Block.Shape.Block.ReadsTables: // An engine may have entries that subscriptions have set.
		f.leave(c)
	case len(result.Occurrences) > 0:
		f.hand(c, result.Occurrences)
	case f.missed != nil && result.Miss != match.Miss{}:
		if miss := (blockMiss{c.Block, result.Miss}); !f.missed[miss] {
			f.missed[miss] = true
			f.leave(c)
		}
	}
	return result.Occurrences, isPlain
}

func (f *Forerunner) match(c *fsm.Candidate, result *match.Result) (isPlain bool) {
	defer func() {
		if recover() != nil { // The engine will meet the same, and report it.
			f.resetStages()
		}
	}()
	f.eval.Params, f.hasFault = c.Block.Params, false
	f.matcher.MatchInto(result, c.Block.Shape.Block, &f.source, c.Elements)
	return !f.hasFault && result.Err == nil && len(result.BadTimes) == 0
}

// mostBytes bounds the matches of the document at hand.
func (f *Forerunner) mostBytes() int { return 2*len(f.source.Bytes) + 1<<10 }

// hand records a block's occurrences if it can.
func (f *Forerunner) hand(c *fsm.Candidate, found []*event.Occurrence) {
	shape, start, ok := c.Block.Shape, len(f.matches), false
	if f.matches != nil && shape.Block.BindsOnlyNodes {
		f.matches, ok = f.hander.Append(f.recordHead(c, 0), found, shape.Owner.(*kind).Vars, &f.source, f.mostBytes())
	}
	if ok {
		little.PutUint32(f.matches[start+8:], uint32(len(f.matches)-start-recordHeadBytes))
		f.needsTree = f.needsTree || f.hander.NeedsTree()
	} else {
		f.matches, f.isInVain = f.matches[:start], true
		f.leave(c)
	}
}

// leave records a candidate for the engine to match.
func (f *Forerunner) leave(c *fsm.Candidate) {
	length := 4 * len(c.Elements)
	if f.matches == nil || len(f.matches)+length > f.mostBytes() {
		f.matches = nil
		return
	}
	f.matches, f.needsTree = f.recordHead(c, unmatched|uint32(length)), true
	for _, element := range c.Elements {
		f.matches = little.AppendUint32(f.matches, uint32(element))
	}
}

func (f *Forerunner) recordHead(c *fsm.Candidate, length uint32) Matches {
	return little.AppendUint32(little.AppendUint64(f.matches, c.Block.ID()), length)
}
