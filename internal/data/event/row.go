// Package event holds what flows through the engine: cells, rows and occurrences.
//
// All of it is transient. Text may point into the document being handled, and slices
// come from an Arena that is reset after each input. What must last is put in a Packed.
package event

import (
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
	"github.com/exmlql/exmlqld/interval"
)

// Cell is what one variable is bound to. The zero Cell is missing.
type Cell struct {
	// Text is the value as it prints. It may be left empty if the variable lacks plan.NeedValue and has a Ref.
	Text string
	// Node tells source nodes apart, across documents.
	Node uint64
	// Ref is set only where the variable's needs go beyond its text.
	Ref  *Ref
	Kind value.Kind
}

// Missing reports whether the variable is unbound.
func (c *Cell) Missing() bool { return c.Kind == value.Missing }

// Row has a cell for every variable of a plan, indexed by plan.Var.
type Row []Cell

// Form says what a Ref stands for when it is written as content.
type Form uint8

// The forms of a Ref.
const (
	// AsValue writes the cell's text; the element is only where the value was found.
	AsValue Form = iota
	// AsContent copies the element's content if it has child elements, and else writes the text.
	AsContent
	// AsElement copies the element.
	AsElement
)

// Ref points at an element of a document. Arena.Tree gives the tree that Element indexes.
type Ref struct {
	Source *Source
	// Span is the interval of the event, on the Ref of a member or block variable.
	Span    interval.Interval
	Element int32
	Form    Form
	Needs   plan.Need
	lasting bool
}

// Attribute returns the place, among those of its element, of the attribute that a pattern bound the cell to, or else -1.
func (c *Cell) Attribute() int32 { return int32(c.Node&(1<<attributeBits-1)) - 1 }
