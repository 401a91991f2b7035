package core

import (
	"math"
	"math/bits"
	"slices"
	"time"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/fsm"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/interval"
)

// A router must keep up with the log. So it gives up on a document that is larger or gives more rows than this,
// and after one that has taken more work, it gives up on as many as keep the mean below that.
const routedBytes, routedRows, routedWork = 64 << 10, 256, 512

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

// Router matches each document once for all of a system's partitions, so that those which it does not concern need not read it.
// It has every subscription, and detects nothing.
type Router struct {
	engine *Engine
	// shares is any of them.
	shares  Share
	targets map[*block]target
	// overwork is what it has yet to make up for.
	overwork int64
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

// NewRouter returns a router with no subscriptions, for up to 32 partitions.
func NewRouter(shares Share) *Router {
	r := &Router{engine: New(Config{}), shares: shares, targets: map[*block]target{}}
	r.engine.ShareNothing()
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
			if u.block.users == 0 {
				delete(r.targets, u.block)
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
		t := r.targets[u.block]
		if isWhole {
			t.partitions |= 1 << home
		} else {
			t.addKey(s.splitColumn(number))
		}
		r.targets[u.block] = t
	}
}

// Preview is as for an engine.
func (r *Router) Preview(documents []Document) { r.engine.Preview(documents) }

// Route takes a document at its arrival clock. Anything but plain matches and misses concerns all partitions.
func (r *Router) Route(d *Document, now time.Time) Route {
	r.overwork = max(r.overwork-routedWork, 0)
	if len(d.XML) > routedBytes || r.overwork > 8*routedWork {
		return Route{}
	}
	e := r.engine
	s := e.scan(d)
	if s.err != nil || s.Controls() > 0 {
		return Route{}
	}
	span := interval.At(instant(now))
	if !d.Start.IsZero() {
		span.Start = min(span.Finish, instant(d.Start))
	}
	e.input.source = event.Source{
		Subject: d.Subject, Header: d.Header, Bytes: d.XML, Charset: s.charset, Span: span, Sequence: d.Sequence, Tree: &s.tree,
	}
	e.matcher.MaxRows = min(e.config.Limits.Rows, routedRows)
	defer e.endInput()
	var concerned uint32
	candidates, isFound := s.found.Candidates(e.index)
	if !isFound {
		candidates = e.index.Find(&e.input.source, false)
	}
	for i := range candidates {
		concerned |= r.partitionsFor(&candidates[i])
		if concerned == math.MaxUint32 {
			break
		}
	}
	return Route{^concerned}
}

func (r *Router) partitionsFor(c *fsm.Candidate) (partitions uint32) {
	e, b := r.engine, c.Block.Owner.(*block)
	e.turn = turn{faults: &b.faults, sharers: 1, isShared: true}
	e.eval.Params = b.Params
	faultsBefore := b.faults.total()
	result, work, failed := e.match(b, c)
	r.overwork += work
	if failed != nil || result.Err != nil || len(result.BadTimes) > 0 || b.faults.total() > faultsBefore {
		e.input.faults = sharedFaults{}
		return math.MaxUint32
	} else if len(result.Occurrences) == 0 {
		return 0
	}
	t := r.targets[b]
	for _, o := range result.Occurrences {
		for keys := t.keys; keys != 0; keys &= keys - 1 {
			key := subjectKey + plan.Var(bits.TrailingZeros64(keys))
			partitions |= 1 << Spread(e.splitValue(o, key), r.shares.Count)
		}
	}
	return partitions | t.partitions
}
