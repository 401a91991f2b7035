// Package placement decides what crosses the links in a tree of sites, and where detectors run.
//
// Filters travel toward the sites that advertise what they could match: Forward says which, after
// covering and merging. Detectors that store events move by a spring model: Springs.Relax says
// where to. Each site calls both with what it alone knows. The package does no I/O and reads no
// clock, so a server and a simulation run the same code.
package placement

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/exmlql/exmlqld/internal/base/wire"
)

// Filter describes the documents that one block of a subscription can match.
type Filter struct {
	// Subject may hold wildcards, and Element is the main element's local name. Either is empty for any.
	Subject string `json:"subject,omitempty"`
	Element string `json:"element,omitempty"`
	// Tests must all hold of one main element.
	Tests []Test `json:"tests,omitempty"`
	// Rest, if set, stands for further conditions that only the caller can read. Such a filter covers no other.
	Rest string `json:"rest,omitempty"`
}

// Test wants some value at a path to be a text, or a number in a range. With neither, any value will do.
type Test struct {
	// Path is a child's name, an attribute's after @, or a dot for the element's own value.
	Path   string `json:"path"`
	Equals string `json:"equals,omitempty"`
	Low    *Bound `json:"low,omitempty"`
	High   *Bound `json:"high,omitempty"`
}

// Bound is an end of a range. An Open one is not itself in the range.
type Bound struct {
	Value float64 `json:"value"`
	Open  bool    `json:"open,omitempty"`
}

// String is equal for two filters only if they are the same.
func (f Filter) String() string {
	parts := []string{"<" + f.Element + ">"}
	if f.Element == "" {
		parts[0] = "<$>"
	}
	if f.Subject != "" {
		parts[0] += " IN " + strconv.Quote(f.Subject)
	}
	for _, t := range f.Tests {
		parts = append(parts, t.String())
	}
	if f.Rest != "" {
		parts = append(parts, strconv.Quote(f.Rest))
	}
	return strings.Join(parts, ", ")
}

func (t Test) String() string {
	switch {
	case t.Equals != "":
		return t.Path + " = " + strconv.Quote(t.Equals)
	case t.Low != nil && t.High != nil:
		return t.Low.number() + t.Low.sign("<") + t.Path + t.High.sign("<") + t.High.number()
	case t.Low != nil:
		return t.Path + t.Low.sign(">") + t.Low.number()
	case t.High != nil:
		return t.Path + t.High.sign("<") + t.High.number()
	}
	return t.Path
}

func (b *Bound) number() string { return strconv.FormatFloat(b.Value, 'f', -1, 64) }

func (b *Bound) sign(strict string) string {
	if b.Open {
		return " " + strict + " "
	}
	return " " + strict + "= "
}

// Covers reports whether f is known to pass every document that narrow does.
func (f Filter) Covers(narrow Filter) bool {
	if f.Rest != "" {
		return f.Rest == narrow.Rest && f.String() == narrow.String()
	}
	if f.Element != "" && f.Element != narrow.Element || !subjectCovers(f.Subject, narrow.Subject) {
		return false
	}
	for _, wide := range f.Tests {
		if !slices.ContainsFunc(narrow.Tests, wide.covers) {
			return false
		}
	}
	return true
}

func (t Test) covers(narrow Test) bool {
	return t.Path == narrow.Path && (t.Equals == "" || t.Equals == narrow.Equals) &&
		t.low().compare(narrow.low()) <= 0 && t.high().compare(narrow.high()) >= 0
}

func (t Test) isRange() bool { return t.Low != nil || t.High != nil }

// An edge is a place on the number line: just before a value, or just after it.
type edge struct {
	value float64
	after bool
}

func (t Test) low() edge {
	if t.Low == nil {
		return edge{value: math.Inf(-1)}
	}
	return edge{t.Low.Value, t.Low.Open}
}

func (t Test) high() edge {
	if t.High == nil {
		return edge{value: math.Inf(1)}
	}
	return edge{t.High.Value, !t.High.Open}
}

func (e edge) compare(other edge) int {
	switch {
	case e == other:
		return 0
	case e.value < other.value || e.value == other.value && other.after:
		return -1
	}
	return 1
}

func subjectCovers(wide, narrow string) bool {
	if wide == "" || narrow == "" {
		return wide == ""
	}
	return wire.Covers(wide, narrow)
}
