package plan

import (
	"slices"

	"github.com/exmlql/exmlqld/internal/lang/value"
	"github.com/exmlql/exmlqld/internal/xml/xpaths"
	"github.com/exmlql/exmlqld/interval"
)

// ExprOp is what an Expr computes from its Args.
type ExprOp uint8

// The operators of expressions.
const (
	// Constant is the subscription's constant Param.
	Constant ExprOp = iota
	// Literal is Value: a constant that the compiler had to look at, such as a regular expression.
	Literal
	// Read is the value of Var.
	Read
	Or
	And
	Not
	Equal
	NotEqual
	Less
	LessOrEqual
	Greater
	GreaterOrEqual
	// In and NotIn compare the first argument with each of the others.
	In
	NotIn
	Add
	Subtract
	Multiply
	Divide
	Remainder
	Negate
	// Call is the function Name, which Func computes.
	Call
	Exists
	Coalesce
	If
	// XPath is the string value of Path at the element that bound Var.
	XPath
	// Raw is the text of the node that bound Var, as its document has it.
	Raw
	// Position is how many elements start before the one that bound Var.
	Position
	// Start and Finish are of the block variable Var or, with NoVar, of the detection.
	Start
	Finish
	// Received, Subject and Header (whose argument is the name) are of the block variable Var.
	Received
	Subject
	Header
	// Allen tests Relation on four times: the start and finish of one interval, then of the other.
	Allen
	// Previous is its argument in the event before the one that a WHILE tests.
	Previous
	// Aggregated is Aggregate over its first argument. Only join and percentile have a second.
	Aggregated
)

// Expr is an expression.
type Expr struct {
	Pos       Pos
	Op        ExprOp
	Args      []*Expr
	Var       Var
	Param     Param
	Value     value.Value
	Name      string
	Func      value.Func
	Path      *xpaths.Expr
	Relation  interval.Relation
	Aggregate *Aggregate
	// Zone is that of the query's ZONE.
	Zone value.Zone
	// Quoted marks a Read of a variable that only ever holds what IsQuoted.
	Quoted bool
}

// AggregateKind names an aggregate function.
type AggregateKind uint8

// The aggregate functions.
const (
	Count AggregateKind = iota
	Sum
	Avg
	Min
	Max
	First
	Last
	Join
	Percentile
	Deviation
	// CountEvents is count(#A), and has no argument.
	CountEvents
)

// Aggregate says how an aggregate takes the rows of a group.
type Aggregate struct {
	Kind     AggregateKind
	Distinct bool
	// Once tells the rows apart: each combination counts once. For a variable from
	// a table it also holds the event's variables that the table is joined on, by node.
	Once []Identity
	// Block is set for a CountEvents of a block that stands on both sides of a node, which rows
	// cannot count: it counts the detection's members of that block. Otherwise it is -1.
	Block int
}

// Identity tells rows apart by one variable: by its node, or by its value.
type Identity struct {
	Var     Var
	ByValue bool
}

// IsQuoted reports whether text that e gives counts as a quoted literal.
func (e *Expr) IsQuoted() bool {
	switch e.Op {
	case If:
		return e.Args[1].IsQuoted() && e.Args[2].IsQuoted()
	case Coalesce:
		return !slices.ContainsFunc(e.Args, func(arg *Expr) bool { return !arg.IsQuoted() })
	}
	return e.Quoted || e.Op == Constant || e.Op == Literal || e.Op == Call && e.Name == "text"
}

// Visit calls f for e and every expression inside it.
func (e *Expr) Visit(f func(*Expr)) {
	f(e)
	for _, arg := range e.Args {
		arg.Visit(f)
	}
}
