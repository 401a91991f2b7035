// Package syntax reads EXML-QL into trees, and prints it again.
//
// What a character means depends on where it stands (in a pattern, a template, an expression),
// so there is no lexer apart from the parser. The parser records each token as it takes it,
// and both the shape of a query and its formatted text are made from that record.
package syntax

import (
	"time"

	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

// Unit is what a declaration and a query have in common. Offsets are into the Source.
type Unit struct {
	// Start and End take in the comments before the unit and on its last line.
	Start, End int
	Tokens     []Token
	Constants  []*Constant
	// Prefixes and Calls name the namespaces and functions, in lower case, that it may need.
	Prefixes, Calls []string
	// Builds names, in lower case, the functions that it calls for their XML.
	Builds []string
	// Inlined are its calls of functions that give a value, each after those in its arguments.
	Inlined []*Expr
	// ComparesSubjects is set where equal subjects decide whether a pattern starts a block.
	ComparesSubjects bool
	// Refusal is its first mistake of a kind that an earlier release accepted, and so may have stored.
	Refusal *Mistake
}

// Word is a name and its offset. That of a variable has its $ or #. Text is empty if it is absent.
type Word struct {
	At   int
	Text string
}

// Constant is a value written in a query.
type Constant struct {
	// Start and End are of its text, without quotes.
	Start, End int
	Value      value.Value
	Use        Use
	// Literal is set if the checker looks at the value, which makes it part of the shape.
	Literal bool
}

// Use says where a constant stands, and so how it is read.
type Use uint8

// The uses of constants.
const (
	UseString Use = iota
	UseNumber
	UseWord
	UsePatternText
	UseTemplateText
	UseSubject
	UseRoute
)

// Namespace is a NAMESPACE declaration.
type Namespace struct {
	Unit
	Prefix Word
	URI    string
}

// Function is a FUNCTION declaration. It has either a Body that builds XML, or a Value.
type Function struct {
	Unit
	Name   Word
	Params []Word
	Body   *Subquery
	Value  *Expr
}

// Query is one subscription.
type Query struct {
	Unit
	// Name is absent without SUBSCRIPTION. At is that of WHERE.
	Name Word
	At   int
	Where
	By            []Word
	Late, OncePer *Duration
	Zone          Word
	Having        *Expr
	Priority      int
	Order
	Outputs []*Output
}

// Where is a list of conditions.
type Where struct {
	// Bindings are the sources and LETs, as written.
	Bindings   []*Binding
	Predicates []*Expr
	Composites []*Composite
}

// Subquery is a query inside a template or a FUNCTION.
type Subquery struct {
	Where
	Order
	// Items are what follows CONSTRUCT: an item, and its sub-blocks.
	Items []*Item
}

// Duration is a length of time and how it was written.
type Duration struct {
	Word
	Length time.Duration
}

// Order is an ORDER-BY and its LIMIT, which is zero if it is absent.
type Order struct {
	Keys  []OrderKey
	Limit int
}

// OrderKey is one term of ORDER-BY.
type OrderKey struct {
	Expr       *Expr
	Descending bool
}

// Binding is a source or a LET. One of Pattern, XPath, Schedule and Let is set.
type Binding struct {
	At      int
	Not     bool
	Pattern *Pattern
	// XPath's Text is the expression, and As its ELEMENT_AS.
	XPath, Schedule *Word
	As              Word
	// At most one of Subject, In, Table and View is set. Viewed is the argument of View.
	Subject   *Constant
	In, Table Word
	View      plan.View
	Viewed    *Expr
	Block     Word
	From, To  *Expr
	// Let gives Var a value or, with Each, each part of one.
	Let  *Expr
	Var  Word
	Each bool
}

// Name is an XML name.
type Name struct {
	At int
	plan.QName
}

// Pattern is an element with holes.
type Pattern struct {
	At                      int
	Path                    *Path
	Root, Optional, Negated bool
	Tag, IndexVar           Word
	// Index is -1 if it is absent.
	Index                       int
	Attrs                       []AttrPattern
	Equals                      *Constant
	Children                    []*Pattern
	Content, ContentAs, Element []Word
}

// AttrPattern tests an attribute or binds it.
type AttrPattern struct {
	AttrName
	Equals   *Constant
	Var      Word
	Optional bool
}

// Path is a regular expression over element names.
type Path struct {
	Op    plan.PathOp
	Name  Name
	Parts []*Path
	// Dotted is as in plan.Path.
	Dotted bool
}

// Expr is an expression. Its Op is Constant, Read (of either kind of variable), Call or an operator.
type Expr struct {
	// Word is the variable, the function or the operator.
	Word
	Op       plan.ExprOp
	Args     []*Expr
	Constant *Constant
	Distinct bool
}

// Composite is a part of a composite. Its Op is Leaf, Parallel, Any, Either, Timing, Repeat,
// or else Sequence, which stands for a whole chain.
type Composite struct {
	// Word is the block or the operator.
	Word
	Op       plan.Op
	Operands []*Composite
	Count    int
	Links    []*Link
	// Grouped is set if it stands in parentheses.
	Grouped bool
	Within  *Duration
	Last    int
	Context *Context
}

// Context is a parameter context and its keyword.
type Context struct {
	Word
	Kind plan.Context
}

// Link is one term of a chain.
type Link struct {
	At int
	// Joint is the operator before it, which is absent from the first.
	Joint   Word
	Operand *Composite
	// Text is the link as written, without any Limit.
	Text    string
	IsGuard bool
	Guard   plan.GuardKind
	// Limit is FOR, EVERY, OVER or GAP with Length, EVERY with Schedule, UNTIL with Until, or absent. Hop is the EVERY after an OVER.
	Limit        Word
	Length, Hop  *Duration
	Schedule     *Word
	Until, While *Expr
	// Least and Most are those of {n,m}, if IsCounted. Most is zero if it is left out.
	IsCounted   bool
	Least, Most int
}

// Output is an output clause. Its Word is the keyword, in upper case.
type Output struct {
	Word
	Kind      plan.OutputKind
	Item      *Item
	SubBlocks []*Item
	Blocks    []Word
	Context   *Context
	For       *Duration
	Into      Name
	To        []*Item
	Table     Word
	Key       *Expr
	Edits     []Edit
}

// Edit is a REPLACE or, if With is nil, one variable of a REMOVE.
type Edit struct {
	Var      Word
	With, If *Expr
}

// Item is a part of a template. A Query has a Subquery, or else its Expr is the call of a FUNCTION.
type Item struct {
	At   int
	Kind plan.ItemKind
	Name Name
	// Expr is a Value's, or an Element's tag.
	Expr  *Expr
	Attrs []Attr
	Items []*Item
	Text  *Constant
	// By, Having and Order are those of an EACH.
	By     []Word
	Having *Expr
	Order
	Subquery *Subquery
}

// Attr is an attribute of a template.
type Attr struct {
	AttrName
	Parts []*Item
}

// AttrName is the name of an attribute, or a variable in its place.
type AttrName struct {
	Name    Name
	NameVar Word
}
