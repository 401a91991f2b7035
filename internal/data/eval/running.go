package eval

import (
	"strings"

	"github.com/exmlql/exmlqld/internal/base/slab"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

// CanRun reports whether a Running can keep an aggregate.
func CanRun(a *plan.Aggregate) bool {
	return a.Kind != plan.Join && a.Block < 0 && (!a.Distinct || a.Kind == plan.Count)
}

// Running keeps an aggregate up to date over a queue of events, at a cost that does not grow with the queue.
// It takes each event by itself, so it is right only while no two events share a node that the aggregate takes.
type Running struct {
	Expr *plan.Expr

	shares slab.Queue[share]
	count  int64
	sum    value.Value
	// contenders are the values that are, or may yet become, the first, last, least or greatest.
	contenders     slab.Queue[contender]
	pushed, popped uint32
	// values counts the uses of each value under DISTINCT, and texts lists them in order.
	values map[string]int
	texts  slab.Queue[string]
}

// A share is what one event adds.
type share struct {
	count int64
	sum   value.Value
}

type contender struct {
	event      uint32
	value, key value.Value
}

// Push adds an event. The text of its rows must last for as long as the event counts.
func (r *Running) Push(c *Context, rows []event.Row) {
	r.pushed++
	a := r.Expr.Aggregate
	if a.Kind == plan.CountEvents {
		r.add(share{count: c.countEvents(a, rows)})
		return
	}
	base := len(c.stack)
	c.pushOperands(r.Expr, rows)
	switch values := c.stack[base:]; a.Kind {
	case plan.Count:
		r.add(share{count: int64(len(values))})
		for i := 0; a.Distinct && i < len(values); i++ {
			r.use(strings.Clone(values[i].String()))
		}
	case plan.Sum, plan.Avg:
		sum, count := c.sum(r.Expr, values)
		r.add(share{count, sum})
	default:
		if len(values) > 0 {
			r.contend(c.reduce(r.Expr, values, value.Value{}))
		}
	}
	c.popTo(base)
}

func (r *Running) add(s share) {
	if r.shares.Len() == 0 {
		r.sum = value.OfInt(0)
	}
	if r.count += s.count; r.adds() {
		s.sum = s.sum.Owned()
		r.sum = value.Add(r.sum, s.sum)
	}
	r.shares.Push(s)
}

func (r *Running) adds() bool {
	return r.Expr.Aggregate.Kind == plan.Sum || r.Expr.Aggregate.Kind == plan.Avg
}

func (r *Running) use(text string) {
	if r.values == nil {
		r.values = map[string]int{}
	}
	r.values[text]++
	r.texts.Push(text)
}

func (r *Running) contend(v value.Value) {
	next, kind := contender{event: r.pushed, value: v}, r.Expr.Aggregate.Kind
	if kind == plan.Min || kind == plan.Max {
		next.key = v.Sortable()
	}
	for r.contenders.Len() > 0 && kind != plan.First {
		if order := value.Order(next.key, r.contenders.Back().key); kind == plan.Min && order >= 0 || kind == plan.Max && order <= 0 {
			break
		}
		r.contenders.PopBack()
	}
	r.contenders.Push(next)
}

// Pop takes out the oldest event.
func (r *Running) Pop() {
	if r.popped++; r.contenders.Len() > 0 && r.contenders.Front().event == r.popped {
		r.contenders.PopFront()
	}
	if r.shares.Len() == 0 {
		return
	}
	s := r.shares.PopFront()
	if r.count -= s.count; r.adds() {
		r.sum = value.Subtract(r.sum, s.sum)
	}
	for i := int64(0); r.Expr.Aggregate.Distinct && i < s.count; i++ {
		text := r.texts.PopFront()
		if r.values[text]--; r.values[text] == 0 {
			delete(r.values, text)
		}
	}
}

// Value returns the aggregate of a queue that is not empty. It fails once a sum has outgrown what a number can hold.
func (r *Running) Value() (_ value.Value, ok bool) {
	switch a := r.Expr.Aggregate; {
	case a.Distinct:
		return value.OfInt(int64(len(r.values))), true
	case a.Kind == plan.Count || a.Kind == plan.CountEvents:
		return value.OfInt(r.count), true
	case a.Kind == plan.Sum || r.adds() && r.sum.IsMissing():
		return r.sum, !r.sum.IsMissing()
	case a.Kind == plan.Avg && r.count > 0:
		return value.Divide(r.sum, value.OfInt(r.count)), true
	case r.contenders.Len() > 0:
		return r.contenders.Front().value, true
	}
	return value.Value{}, true
}

// EachIdentity visits a hash of each combination of nodes that an aggregate may take from rows.
func (c *Context) EachIdentity(aggregate *plan.Expr, rows []event.Row, visit func(hash uint64)) {
	once := aggregate.Aggregate.Once
	for _, row := range c.distinctRows(rows, once) {
		if len(aggregate.Args) == 0 || aggregate.Args[0].Op != plan.Read || !row[aggregate.Args[0].Var].Missing() {
			visit(hash(row, once))
		}
	}
}
