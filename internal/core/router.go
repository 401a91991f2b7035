package core

import (
	"math"
	"math/bits"
	"slices"
	"time"
	"unsafe"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/fsm"
	"github.com/exmlql/exmlqld/internal/base/hashed"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// Route says which partitions a document concerns. The zero value stands for all.
type Route struct {
	// spared has a bit for each of the others.
	spared uint32
}

// Spares reports whether a partition would make nothing of the document, apart from the subscriptions that are tied.
func (r Route) Spares(partition int) bool { return r.spared>>partition&1 != 0 }

// Bits returns the route as it is sent to other nodes.
func (r Route) Bits() uint32 { return r.spared }

// RouteOf reads Bits.
func RouteOf(bits uint32) Route { return Route{bits} }

// Router matches each document once for all of a system's partitions, and says which of them it concerns. Those take its
// Matches, so none need read it. The router has every subscription, and detects nothing.
type Router struct {
	engine *Engine
	runner *Forerunner
	// room is where the matches of a document are made, and memory where they then stay.
	room   Matches
	memory chunk[byte]
	// shares is any of them.
	shares Share
	// targets are by the addresses of their blocks.
	targets hashed.Table[target]
}

// A target says where a block's matches go: to the partitions of whole subscriptions, and to the share of each key that splits one.
// It may say more than is still true, which costs only time.
type target struct {
	partitions uint32
	// keys has a bit for each, from subjectKey up.
	keys uint64
}

func (t *target) addKey(key plan.Var) {
	if bit := key - subjectKey; bit < 64 {
		t.keys |= 1 << bit
	} else {
		t.partitions = math.MaxUint32
	}
}

// addressOf spreads a block's address over all the bits of a number. No two blocks have the same.
func addressOf(b *fsm.Block) uint64 {
	spread := uint64(uintptr(unsafe.Pointer(b))) * 0x9e3779b97f4a7c15
	return spread ^ spread>>32
}

// NewRouter returns a router with no subscriptions, for up to 32 partitions.
func NewRouter(shares Share) *Router {
	r := &Router{engine: New(Config{}), shares: shares}
	r.runner = r.engine.Forerunner()
	r.runner.matcher.Tables = r.engine.tables
	return r
}

// Tables returns the engine in which the caller keeps the limits, and the tables that users load.
func (r *Router) Tables() *Engine { return r.engine }

// Put adds or replaces a subscription or, with nil, removes it.
func (r *Router) Put(name string, compiled *exmlql.Subscription) {
	e := r.engine
	if old := e.find(name); old != nil {
		uses := slices.Clone(old.uses)
		e.Remove(name)
		for _, u := range uses {
			if address := addressOf(&u.block.Block); u.block.users == 0 && r.targets.Get(address) != (target{}) {
				r.targets.Delete(address)
			}
		}
	}
	if compiled == nil {
		return
	}
	s := e.install((*plan.Handle)(compiled).Subscription(), noStem)
	home, isWhole := r.shares.Rendezvous(&s.Subscription)
	s.isBySubject = r.shares.SplitsBySubject(s.Plan)
	if !isWhole && !s.isBySubject && s.program.splitKey == plan.NoVar {
		home, isWhole = Spread(name, r.shares.Count), true
	}
	for number, u := range s.uses {
		t := r.targets.Get(addressOf(&u.block.Block))
		if isWhole {
			t.partitions |= 1 << home
		} else {
			t.addKey(s.splitColumn(number))
		}
		r.targets.Set(addressOf(&u.block.Block), t)
	}
}

// Preview is as for an engine.
func (r *Router) Preview(documents []Coming) {
	r.engine.lookAt(documents)
	for _, s := range r.engine.preview.coming {
		s.prefetchConstants()
		for _, c := range s.firstCandidates() {
			r.targets.Prefetch(addressOf(c.Block))
		}
	}
}

// Route takes a document at its arrival clock. Anything but plain matches and misses concerns all partitions.
func (r *Router) Route(d *Document, now time.Time) (Route, Matches) {
	if len(d.XML) > mostBytesAhead {
		return Route{}, nil
	}
	e, f := r.engine, r.runner
	s := e.scan(d, nil)
	if s.err != nil || s.Controls() > 0 {
		return Route{}, nil
	}
	f.setLimits(&e.config.Limits)
	f.begin(s, instant(now), r.room)
	candidates, isFound := s.found.Candidates(e.index)
	if !isFound {
		candidates = e.index.Find(&f.source, false)
	}
	var concerned uint32
	for i := range candidates {
		found, isPlain := f.try(&candidates[i])
		if !isPlain {
			f.end()
			return Route{}, nil
		}
		concerned |= r.partitionsFor(candidates[i].Block, found)
	}
	matches := f.end()
	if matches == nil || !e.index.HasDistinctIDs() {
		return Route{^concerned}, nil
	}
	r.room = matches
	return Route{^concerned}, append(r.memory.take(len(matches)), matches...)
}

func (r *Router) partitionsFor(b *fsm.Block, found []*event.Occurrence) (partitions uint32) {
	if len(found) == 0 {
		return 0
	}
	t := r.targets.Get(addressOf(b))
	for _, o := range found {
		for keys := t.keys; keys != 0; keys &= keys - 1 {
			key := subjectKey + plan.Var(bits.TrailingZeros64(keys))
			partitions |= 1 << Spread(splitValue(o, key, &r.runner.source), r.shares.Count)
		}
	}
	return partitions | t.partitions
}
