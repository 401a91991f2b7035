package plan

import (
	"math"
	"time"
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
	// Every is x* EVERY Period.
	Every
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
