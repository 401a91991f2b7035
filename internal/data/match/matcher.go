// Package match binds the variables of a block: it matches patterns against a scanned document,
// runs the steps that extend and filter the rows, and groups them into occurrences.
//
// A pattern that gives one row is matched in a single walk. Any other is matched as a join
// of its parts, by hashing, so the cost follows the document and the rows that come out.
package match

import (
	"github.com/exmlql/exmlqld/internal/base/slab"
	"github.com/exmlql/exmlqld/internal/data/eval"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/table"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

// Matcher matches one block after another. Work past MaxRows ends in an event.Overrun panic.
type Matcher struct {
	Arena *event.Arena
	// Eval has the constants of the subscription at hand.
	Eval   *eval.Context
	Tables map[string]*table.Table
	// OnEmptySearch is told of each search of a table that has found nothing. It may be nil.
	OnEmptySearch func(EmptySearch)
	MaxRows       int
	// Scanning bounds the XML that a view reads from text.
	Scanning xmlscan.Limits

	budget event.Budget
	// miss is what the last step that ran would be to blame for.
	miss Miss
	// isEditing is set during Rows.
	isEditing bool
	// The pattern being matched, and the document that it is matched against.
	pattern   *pattern
	source    *event.Source
	tree      *xmlscan.Document
	searches  []search
	positions map[int32]int
	// given holds the values of asGiven nodes.
	given []string
	// pins are the elements, in order, that a table's index has found.
	pins []int32
	key  []byte
	// findings last for one piece of work, in which the constants do not change.
	findings map[*step]finding
	views    map[viewKey]*event.Source
	ids      map[*event.Source]map[string]int32

	nodes    slab.Slab[node]
	rows     slab.Slab[[]node]
	elements slab.Slab[int32]
}

// Begin starts a piece of work with a new allowance of rows.
func (m *Matcher) Begin() {
	m.budget.Renew(m.MaxRows)
	m.findings, m.views, m.ids = nil, nil, nil
}

// Budget returns the allowance of the piece of work at hand.
func (m *Matcher) Budget() *event.Budget { return &m.budget }

// Reset is Forget, and also takes back the memory that inputs have used. It goes with the arena's Reset.
func (m *Matcher) Reset() {
	m.nodes.Reset()
	m.rows.Reset()
	m.elements.Reset()
	m.Forget()
}

// Forget forgets the input.
func (m *Matcher) Forget() {
	m.source, m.tree, m.positions, m.given, m.pins, m.findings = nil, nil, nil, nil, nil, nil
	m.views, m.ids = nil, nil
}

func (m *Matcher) focus(p *pattern, source *event.Source) {
	if source != m.source {
		m.source, m.tree, m.positions = source, m.Arena.Tree(source), nil
	}
	if m.pattern = p; p.searches > len(m.searches) {
		m.searches = make([]search, p.searches)
	}
	clear(m.searches[:p.searches])
}
