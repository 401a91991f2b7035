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
	return a.Kind != plan.Join && a.Kind != plan.Percentile && a.Kind != plan.Deviation && a.Block < 0 && (!a.Distinct || a.Kind == plan.Count)
}

// Running keeps an aggregate up to date over a queue of events, at a cost that does not grow with the queue.
// It takes each event by itself, so it is right only while no two events share a node that the aggregate takes.
type Running struct {
	Expr *plan.Expr

	shares slab.Queue[share]
	count  int64
	sum    value.Value
	// contenders are the values that are, or may yet become, the first, last, least or greatest. Only min and max tell classes apart.
	contenders [unreadable]slab.Queue[contender]
	// doubts are the values of each class that are skipped, or would be beside one of an earlier class. Numbers never are.
	doubts         [unreadable + 1]slab.Queue[doubt]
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

type doubt struct {
	event    uint32
	identity uint64
	value    value.Value
}

// Push adds an event. The text of its rows must last for as long as the event counts.
func (r *Running) Push(c *Context, rows []event.Row) {
	r.pushed++
	a := r.Expr.Aggregate
	if a.Kind == plan.CountEvents {
		r.add(share{count: c.countEvents(a, rows)})
		return
	}
	base, skips := len(c.stack.Items), c.Skips()
	switch all := c.pushOperands(r.Expr, rows); a.Kind {
	case plan.Count:
		r.add(share{count: int64(len(all.values))})
		for i := 0; a.Distinct && i < len(all.values); i++ {
			r.use(strings.Clone(all.values[i].String()))
		}
	case plan.Sum, plan.Avg:
		sum, count := c.sum(r.Expr, all)
		r.add(share{count, sum})
	case plan.Min, plan.Max:
		r.rank(c, all)
	default:
		if len(all.values) > 0 {
			r.contend(0, c.reduce(r.Expr, all, value.Value{}), value.Value{})
		}
	}
	for _, identity := range c.skipped.Items[skips:] {
		r.doubts[unreadable].Push(doubt{event: r.pushed, identity: identity})
	}
	c.ForgetSkips(skips)
	c.popTo(base)
}

// rank files each value under its class. It reports a value when that first comes to be skipped.
func (r *Running) rank(c *Context, all operands) {
	for i, v := range all.values {
		if v.IsBlank() {
			continue
		}
		key, taken := v.Sortable(), r.taken()
		k := classOf(key)
		switch {
		case k == unreadable:
			c.skip(r.Expr, all.rows[i], key)
			continue
		case k > taken:
			c.checked(r.Expr, all.rows[i], taken.fault(v, key))
		case k < taken && taken != unreadable:
			for _, d := range r.doubts[taken].Items() {
				c.checked(r.Expr, nil, k.fault(d.value, key))
			}
		}
		if k != numbers {
			r.doubts[k].Push(doubt{r.pushed, hash(all.rows[i], r.Expr.Aggregate.Once), v})
		}
		r.contend(k, v, key)
	}
}

// taken returns the first class that has a value.
func (r *Running) taken() class {
	k := numbers
	for k < unreadable && r.contenders[k].Len() == 0 {
		k++
	}
	return k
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

func (r *Running) contend(k class, v, key value.Value) {
	queue, kind := &r.contenders[k], r.Expr.Aggregate.Kind
	for queue.Len() > 0 && kind != plan.First && (kind == plan.Last || beats(kind, key, queue.Back().key)) {
		queue.PopBack()
	}
	queue.Push(contender{r.pushed, v, key})
}

// Pop takes out the oldest event.
func (r *Running) Pop() {
	r.popped++
	for k := range r.contenders {
		for queue := &r.contenders[k]; queue.Len() > 0 && queue.Front().event == r.popped; {
			queue.PopFront()
		}
	}
	for k := range r.doubts {
		for queue := &r.doubts[k]; queue.Len() > 0 && queue.Front().event == r.popped; {
			queue.PopFront()
		}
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
	case r.taken() != unreadable:
		return r.contenders[r.taken()].Front().value, true
	}
	return value.Value{}, true
}

// AppendSkipped appends the identities of the unreadable values that the aggregate skips.
func (r *Running) AppendSkipped(identities []uint64) []uint64 {
	for k := min(r.taken()+1, unreadable); k <= unreadable; k++ {
		for _, d := range r.doubts[k].Items() {
			identities = append(identities, d.identity)
		}
	}
	return identities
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
