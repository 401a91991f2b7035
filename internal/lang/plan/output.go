package plan

import "time"

// OutputKind names an output clause.
type OutputKind uint8

// The output clauses.
const (
	// Construct sends each instance of Item. SPLIT compiles to it too.
	Construct OutputKind = iota
	// Forward sends the documents of the members of Blocks. A TRIGGER of a block in the composite compiles to it too.
	Forward
	// Trigger sends the documents of Blocks[0], which is not in the composite.
	Trigger
	// Merge sends the members of Blocks, or all if that is empty, in an element named Into.
	Merge
	// Set stores the first instance of Item in Table under each value of Key.
	Set
	// Delete removes each value of Key from Table.
	Delete
)

// Output is one thing to do with a detection.
type Output struct {
	Pos  Pos
	Kind OutputKind
	// Implied marks the Forward or Merge that stands in where no output is written.
	// It sends <silence> for a detection that has no members.
	Implied bool
	Item    *Item
	Blocks  []int
	Into    QName
	// IntoURI is the namespace to declare for the prefix of Into, or empty if there is none to declare.
	IntoURI string
	// To is the text of TO, without a dot in front: Text parts are copied, and Value parts escaped.
	To []*Item
	// Context is a Trigger's: Recent, Exclusive or Globe.
	Context Context
	// For is how long a Trigger stays open or a Set's entry lives, or Forever.
	For time.Duration
	// Predicates name a Trigger's target, and are tested on the detection's rows joined with its rows.
	Predicates []*Expr
	Table      string
	Key        *Expr
	// Edits change each document that a Forward or a Trigger sends.
	Edits []Edit
}

// Edit changes the node of Var wherever Block's pattern has one in a document.
type Edit struct {
	Block int
	Var   Var
	// With is the new text, or nil to remove the node. If, unless nil, chooses the nodes.
	// They read Own in the node's row, and all else in the detection.
	With, If *Expr
	Own      []Var
}

// ItemKind names a part of a template.
type ItemKind uint8

// The parts of a template. A FUNCTION call is compiled in place, as a Query with variables of its own.
const (
	// Element is an element, with Attrs and Items.
	Element ItemKind = iota
	// Text is the constant Param, already trimmed and with its references resolved.
	Text
	// Value is Expr. If that is a plain Read in an element's content, it may copy markup.
	Value
	// Each is {EACH Items[0]}. Any further Items are its sub-blocks, as are those of a Query.
	Each
	// Query runs Steps on the given rows, sorts them by Order, and builds Items[0] from them.
	Query
	// Skolem is the term Name.Local(Items…) in an attribute.
	Skolem
	// Series is an element and the sub-blocks after it. Each element that they build is a result.
	Series
	// Invoke is a call of the FUNCTION Name.Local, which calls itself. It builds the function's body from one
	// row, which holds just the Passed cells. The body is Items[0] of the nearest such call that has one.
	Invoke
)

// Pass gives a function's parameter the cell of its argument.
type Pass struct{ Argument, Parameter Var }

// Item is a part of a template.
type Item struct {
	Pos  Pos
	Kind ItemKind
	// By lists the item's variables: it is built once for each distinct combination in the given
	// rows. It is empty for Text, Each and Query, and leaves out what an enclosing item has fixed.
	By    []Identity
	Name  QName
	Tag   *Expr // replaces Name in <$t>
	Attrs []Attr
	Items []*Item
	Param Param
	Expr  *Expr
	Steps []*Step
	// Having, Order and Limit choose among the rows of a Query, or the instances of an Each's item. Limit is zero when absent.
	Having *Expr
	Order  []OrderKey
	Limit  int
	Passed []Pass
	// IsElement is set on a Value that is an ELEMENT_AS variable.
	IsElement bool
}

// Chooses reports whether it has a HAVING, an ORDER-BY or a LIMIT.
func (item *Item) Chooses() bool { return item.Having != nil || len(item.Order) > 0 || item.Limit > 0 }

// QName is a name to write. The compiler adds an xmlns attribute where a prefix comes from NAMESPACE.
type QName struct{ Prefix, Local string }

// String returns the name as it is written in XML.
func (n QName) String() string {
	if n.Prefix == "" {
		return n.Local
	}
	return n.Prefix + ":" + n.Local
}

// Attr is an attribute of a template. Its Parts are Text and Value items, or one Skolem.
type Attr struct {
	Name QName
	// Named replaces Name in $n=….
	Named *Expr
	Parts []*Item
}
