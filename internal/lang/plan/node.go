package plan

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/exmlql/exmlqld/internal/lang/value"
	"github.com/exmlql/exmlqld/interval"
)

// Forever is the window of a node that has none, and the length of a FOR that is left out.
const Forever time.Duration = math.MaxInt64

// Op is what a node of the event graph does.
type Op uint8

// The nodes. Unless it says otherwise, a node has the operands a and b.
const (
	// Leaf passes on the occurrences of Block. Its Window is Forever unless a WITHIN stands directly on it.
	Leaf Op = iota
	// FollowedBy is a -> b, with any Guards between them.
	FollowedBy
	// Sequence is a ; b, with any Guards between them.
	Sequence
	// Concatenation is a : b.
	Concatenation
	// Parallel is a || b.
	Parallel
	// Any is Count of its operands; a AND b is two of two.
	Any
	// Either is a | b.
	Either
	// Timing is (a ⊥ b) c, with three operands.
	Timing
	// Repeat is its one operand, Count times.
	Repeat
	// Deadline is its one operand, followed by Guards that each have an end.
	Deadline
	// Lookback is its one operand, preceded by Guards that each reach back For.
	Lookback
	// Silence is NOT x FOR Period, alone. Its one operand is x.
	Silence
	// Every is x* EVERY Period, x* OVER Period EVERY Hop, or x* EVERY Schedule, whose periods last at most Period.
	Every
	// Session is x* GAP Period, alone, or a Run that stands alone. Period is Forever with no GAP.
	Session
	// Over is x* OVER Period.
	Over
)

// Context is a parameter context: which stored occurrences a node uses, and uses up.
type Context uint8

// The parameter contexts.
const (
	Chronicle Context = iota
	Recent
	Continuous
	Cumulative
	Globe
	Exclusive
)

// Node is one operator of a composite. Window, Last and Context are its own, after inheritance.
type Node struct {
	Pos      Pos
	Op       Op
	Block    int
	Operands []*Node
	Guards   []*Guard
	Count    int
	Period   time.Duration
	Hop      time.Duration
	Schedule *value.Schedule
	Run      *Run
	Window   time.Duration
	// Last is zero when absent.
	Last    int
	Context Context
	// Keys have one value in each occurrence of the node, ascending. Under Either and Any some
	// may be missing. A key that only a guard binds is not among them.
	Keys []Var
	// Vars are the columns that its occurrences carry, ascending: the Keep of the blocks
	// under it, other than under NOT. A Silence carries only its Keys.
	Vars []Var
	// Predicates are tested on the joined rows of the operands (for Timing, of a and b).
	Predicates []*Expr
	// After are tested on rows that also hold Timing's c, or what several guards collected.
	After []*Expr
	// Lifetimes are what the predicates imply of how long a stored operand can pair.
	Lifetimes []Lifetime
}

// Run narrows what a collection takes.
type Run struct {
	// Least and Most are those of {n,m}. Most is zero if there is no limit.
	Least, Most int
	// While are the parts of WHILE that every event must pass, and Follows those with previous(), which the first need not.
	While, Follows []*Expr
}

// Tests returns all the parts of WHILE.
func (r *Run) Tests() []*Expr { return slices.Concat(r.While, r.Follows) }

// Sign returns what stands after the operand.
func (r *Run) Sign() string {
	switch {
	case r.Most > 0:
		return fmt.Sprintf("{%d,%d}", r.Least, r.Most)
	case r.Least > 1:
		return fmt.Sprintf("{%d,}", r.Least)
	case r.Least == 1:
		return "+"
	}
	return "*"
}

// A Lifetime says that the operand at Side can pair only until From, with some constants added and others taken off.
type Lifetime struct {
	Side int
	// From is the start or finish of one of its blocks.
	From        *Expr
	Plus, Minus []*Expr
}

// Length returns how long after From it ends.
func (l *Lifetime) Length(params []value.Value) time.Duration {
	seconds := value.OfInt(0)
	for _, k := range l.Plus {
		seconds = value.Add(seconds, params[k.Param])
	}
	for _, k := range l.Minus {
		seconds = value.Subtract(seconds, params[k.Param])
	}
	length, ok := value.Add(value.OfTime(0), seconds).AsTime()
	if !ok {
		return Forever
	}
	return time.Duration(length)
}

// HasLifetimes reports whether all that n stores has one.
func (n *Node) HasLifetimes() bool {
	has := func(side int) bool {
		return slices.ContainsFunc(n.Lifetimes, func(l Lifetime) bool { return l.Side == side })
	}
	return has(0) && (n.Op != Any && n.Op != Parallel || has(1))
}

// PeriodEnd returns when the first period of an Every ends that holds a time.
func (n *Node) PeriodEnd(t interval.Time) interval.Time {
	if n.Schedule != nil {
		return n.Schedule.After(t)
	}
	step := cmp.Or(n.Hop, n.Period)
	length := interval.Time(step)
	return (t - (t%length+length)%length).Add(step)
}

// LastPeriodEnd returns when the last one ends.
func (n *Node) LastPeriodEnd(t interval.Time) interval.Time {
	if n.Hop == 0 {
		return n.PeriodEnd(t)
	}
	return n.PeriodEnd(t.Add(n.Period - n.Hop))
}

// WaitsForTimer reports whether n detects only when a timer of its own rings.
func (n *Node) WaitsForTimer() bool {
	return n.Op == Deadline || n.Op == Silence || n.Op == Every || n.Op == Session && n.Run.Most == 0 && n.Run.Tests() == nil
}

// GuardKind says what a guard wants of its gap.
type GuardKind uint8

// The kinds of guard.
const (
	// None is NOT x.
	None GuardKind = iota
	// Collect is x*.
	Collect
	// Some is x+.
	Some
)

// Guard looks at the occurrences of Operand that fall in a gap.
type Guard struct {
	Pos     Pos
	Kind    GuardKind
	Operand *Node
	// Run is set if a collection has {n,m} or WHILE.
	Run *Run
	// For is the gap's length. On a Lookback the window is filled in. On a Deadline the gap ends
	// at Until if that is set, at a.s plus the window if ByWindow is, and else at a.f plus For.
	For      time.Duration
	Until    *Expr
	ByWindow bool
	// Early marks y in "a ; NOT x FOR d ; NOT y ; b": the left operand is a Deadline node
	// of the same chain, and the gap starts at a rather than at the deadline.
	Early bool
	// Predicates name the guard. They are tested on the rows around the gap joined with its
	// operand's, whose cells win where one block stands in both places.
	Predicates []*Expr
}
