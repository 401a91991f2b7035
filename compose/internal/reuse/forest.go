// Package reuse finds the patterns that another can be built from, and chooses among them by estimated traffic.
package reuse

import (
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/compose/internal/form"
)

// Forest is the paper's reusability forest: a vertex for each distinct pattern, below those that it can reuse.
//
// It keeps an index of the vertices and works out the edges when asked. Stored edges would
// grow with the square of the patterns, where many differ only in a threshold.
type Forest struct {
	vertices map[string]*Vertex
	// filed has each vertex under one of its needs: the one with the fewest others when it came.
	filed map[form.Feature][]*Vertex
}

// Vertex is a pattern, with the names of the services that have it, in order.
type Vertex struct {
	Pattern *form.Pattern
	Names   []string
	needs   []form.Feature
	filedAs form.Feature
}

// Edge leads to a pattern that another can reuse, in some of its parts.
type Edge struct {
	*Vertex
	Matches []form.Match
}

// NewForest returns an empty forest.
func NewForest() *Forest {
	return &Forest{vertices: map[string]*Vertex{}, filed: map[form.Feature][]*Vertex{}}
}

// Add enters the pattern of a service.
func (f *Forest) Add(name string, p *form.Pattern) {
	v := f.vertices[p.Text]
	if v == nil {
		v = &Vertex{Pattern: p, needs: p.Needs()}
		v.filedAs = slices.MinFunc(v.needs, func(a, b form.Feature) int { return len(f.filed[a]) - len(f.filed[b]) })
		f.vertices[p.Text], f.filed[v.filedAs] = v, append(f.filed[v.filedAs], v)
	}
	at, _ := slices.BinarySearch(v.Names, name)
	v.Names = slices.Insert(v.Names, at, name)
}

// Remove undoes Add. A pattern goes with its last service.
func (f *Forest) Remove(name string, p *form.Pattern) {
	v := f.vertices[p.Text]
	if v.Names = slices.DeleteFunc(v.Names, func(other string) bool { return other == name }); len(v.Names) > 0 {
		return
	}
	delete(f.vertices, p.Text)
	if f.filed[v.filedAs] = slices.DeleteFunc(f.filed[v.filedAs], func(other *Vertex) bool { return other == v }); len(f.filed[v.filedAs]) == 0 {
		delete(f.filed, v.filedAs)
	}
}

// Find returns the vertex of a pattern, or nil.
func (f *Forest) Find(p *form.Pattern) *Vertex { return f.vertices[p.Text] }

// Above returns every other pattern that q can reuse, in the order of their texts. q need not be in the forest.
func (f *Forest) Above(q *form.Pattern) (edges []Edge) {
	for _, v := range f.candidates(q) {
		if matches := reusable(v.Pattern, q); matches != nil {
			edges = append(edges, Edge{v, matches})
		}
	}
	slices.SortFunc(edges, func(a, b Edge) int { return strings.Compare(a.Pattern.Text, b.Pattern.Text) })
	return edges
}

// Covering names the services that send every event of a block.
func (f *Forest) Covering(b *form.Block) (names []string) {
	alone := b.Alone()
	for _, v := range f.candidates(alone) {
		if v.Pattern.MatchesIn(alone) != nil {
			names = append(names, v.Names...)
		}
	}
	return names
}

// candidates returns the vertices whose needs are all features of q.
func (f *Forest) candidates(q *form.Pattern) (found []*Vertex) {
	features := q.Features()
	for _, feature := range features {
		for _, v := range f.filed[feature] {
			if hasAll(features, v.needs) {
				found = append(found, v)
			}
		}
	}
	return found
}

func hasAll(features, needs []form.Feature) bool {
	return !slices.ContainsFunc(needs, func(need form.Feature) bool {
		_, found := slices.BinarySearch(features, need)
		return !found
	})
}

// reusable returns where q can reuse p. Of two patterns that could each reuse the other, the one with the lesser text is above.
func reusable(p, q *form.Pattern) []form.Match {
	if p.Text == q.Text {
		return nil
	}
	matches := p.MatchesIn(q)
	if matches != nil && p.Text > q.Text && q.MatchesIn(p) != nil {
		return nil
	}
	return matches
}

// Parents returns those of the edges that the forest draws: the ones whose pattern none of the others reuses.
func Parents(edges []Edge) (parents []Edge) {
	for _, e := range edges {
		if !slices.ContainsFunc(parents, func(parent Edge) bool { return reusable(e.Pattern, parent.Pattern) != nil }) {
			parents = append(slices.DeleteFunc(parents, func(parent Edge) bool { return reusable(parent.Pattern, e.Pattern) != nil }), e)
		}
	}
	return parents
}
