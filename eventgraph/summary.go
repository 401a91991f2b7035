package eventgraph

import (
	"github.com/exmlql/exmlqld/internal/base/slab"
	"github.com/exmlql/exmlqld/internal/data/eval"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/interval"
)

// fewEvents is as many as x* OVER d reads again at each x. Beyond that it keeps a summary, if its outputs allow.
const fewEvents = 8

// A summary holds the running aggregates of one key's window. It is only a cache:
// it follows the stored entries when it is next used, and is rebuilt if it cannot.
type summary struct {
	running []eval.Running
	known   []event.Known
	events  slab.Queue[summarized]
	members slab.Queue[event.Member]
	// starts are the events that start, or may yet come to start, earliest.
	starts slab.Queue[summarized]
	// uses counts the events that have each node, and repeats those beyond the first.
	uses       map[uint64]int32
	identities slab.Queue[uint64]
	repeats    int
}

type summarized struct {
	order      uint64
	start      interval.Time
	identities int
}

// summarize returns the detection at the newest entry with only its first row, and with its aggregates known. It may return nil.
func (v *Evaluator) summarize(n *node, newest *state.Entry) *event.Occurrence {
	b := newest.Bucket()
	if n.digest == nil || b.Len() <= fewEvents || v.Trace != nil {
		return nil
	}
	s, _ := b.Cache().(*summary)
	for s != nil && s.events.Len() > 0 && s.events.Front().order < b.Oldest().Order() {
		s.pop()
	}
	if s == nil || s.events.Len() != b.Len()-1 || s.events.Back().order != newest.Previous().Order() {
		s = v.rebuild(n.digest, newest)
	}
	// If this is cut short, the summary is not used again.
	b.SetCache(nil)
	s.push(v.Eval, n.digest, newest)
	for i := range s.running {
		var ok bool
		if s.known[i].Value, ok = s.running[i].Value(); !ok {
			return nil
		}
		s.known[i].Skipped = s.running[i].AppendSkipped(s.known[i].Skipped[:0])
	}
	if b.SetCache(s); s.repeats > 0 {
		return nil
	}
	all := b.Oldest().Occurrence()
	all.Span, all.Last = interval.Interval{Start: s.starts.Front().start, Finish: newest.Span.Finish}, newest.Last
	all.Rows, all.Members, all.Known = all.Rows[:1], s.members.Items(), &s.known
	return all
}

// rebuild summarizes the entries before the newest. It counts no faults and no work, so that a restart does not show.
func (v *Evaluator) rebuild(d *digest, newest *state.Entry) *summary {
	s := &summary{uses: map[uint64]int32{}}
	for _, e := range d.aggregates {
		s.running, s.known = append(s.running, eval.Running{Expr: e}), append(s.known, event.Known{Expr: e})
	}
	onFault, budget := v.Eval.OnFault, v.Eval.Budget
	v.Eval.OnFault, v.Eval.Budget = nil, nil
	for e := newest.Bucket().Oldest(); e != newest; e = e.Next() {
		s.push(v.Eval, d, e)
	}
	v.Eval.OnFault, v.Eval.Budget = onFault, budget
	return s
}

func (s *summary) push(ctx *eval.Context, d *digest, e *state.Entry) {
	o := e.Occurrence()
	for i := range s.running {
		s.running[i].Push(ctx, o.Rows)
	}
	added := summarized{order: e.Order(), start: e.Span.Start}
	for i, aggregate := range d.checked {
		ctx.EachIdentity(aggregate, o.Rows, func(hash uint64) {
			hash += uint64(i)
			if s.uses[hash]++; s.uses[hash] > 1 {
				s.repeats++
			}
			s.identities.Push(hash)
			added.identities++
		})
	}
	for s.starts.Len() > 0 && s.starts.Back().start >= added.start {
		s.starts.PopBack()
	}
	s.starts.Push(added)
	s.events.Push(added)
	s.members.Push(o.Members[0])
}

func (s *summary) pop() {
	for i := range s.running {
		s.running[i].Pop()
	}
	gone := s.events.PopFront()
	if s.members.PopFront(); s.starts.Front().order == gone.order {
		s.starts.PopFront()
	}
	for range gone.identities {
		if hash := s.identities.PopFront(); s.uses[hash] > 1 {
			s.uses[hash]--
			s.repeats--
		} else {
			delete(s.uses, hash)
		}
	}
}
