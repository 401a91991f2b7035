package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

// top is the parent of the root element.
const top int32 = -1

// A page is a document that is being searched and talked about.
type page struct {
	*xmlscan.Document
	// positions numbers each element among its namesakes, from 0. hasTwin is set if it has any.
	positions []int32
	hasTwin   []bool
	// chosen is an element that ELEMENT_AS has picked to search in, and so is no foreign twin. The root is none anyway.
	chosen int32
}

func (p *page) end(parent int32) int32 {
	if parent == top {
		return int32(len(p.Elements))
	}
	return p.Elements[parent].Next
}

func (p *page) children(parent int32) (all []int32) {
	for e := parent + 1; e < p.end(parent); e = p.Elements[e].Next {
		all = append(all, e)
	}
	return all
}

func (p *page) position(e int32) int {
	if p.positions != nil {
		return int(p.positions[e])
	}
	type name struct {
		parent     int32
		uri, local string
	}
	p.positions, p.hasTwin = make([]int32, len(p.Elements)), make([]bool, len(p.Elements))
	last := map[name]int32{}
	for e := range int32(len(p.Elements)) {
		n := name{p.Elements[e].Parent, p.URI(e), p.Local(e)}
		if before, seen := last[n]; seen {
			p.positions[e], p.hasTwin[e], p.hasTwin[before] = p.positions[before]+1, true, true
		}
		last[n] = e
	}
	return int(p.positions[e])
}

// pathOf gives /batch/order[2], which as in XPath counts from 1.
func (p *page) pathOf(e int32) string {
	const deepest = 12
	var steps []string
	for ; e != top && len(steps) < deepest; e = p.Elements[e].Parent {
		step := brief(p.Local(e), longestValue)
		if position := p.position(e); p.hasTwin[e] {
			step += fmt.Sprintf("[%d]", position+1)
		}
		steps = append(steps, step)
	}
	if e != top {
		steps = append(steps, "…")
	}
	slices.Reverse(steps)
	return "/" + strings.Join(steps, "/")
}

// where names an element, or the whole document.
func (p *page) where(e int32) string {
	if e == top {
		return "the document"
	}
	return p.pathOf(e)
}

func fits(wanted plan.Name, local, uri string) bool {
	return local == wanted.Local && (!wanted.Qualified || uri == wanted.URI)
}

func (p *page) isNamed(e int32, wanted plan.Name) bool {
	return fits(wanted, p.Local(e), p.URI(e)) && (wanted.Qualified || e == p.chosen || !p.IsForeignTwin(e))
}

// follow returns the ends of a path from some elements, in document order. It calls work for each element that it looks at.
func (p *page) follow(path *plan.Path, from []int32, work func()) (ends []int32) {
	switch path.Op {
	case plan.Named, plan.AnyName:
		for _, parent := range from {
			for e := parent + 1; e < p.end(parent); e = p.Elements[e].Next {
				if work(); path.Op == plan.AnyName || p.isNamed(e, path.Name) {
					ends = append(ends, e)
				}
			}
		}
	case plan.Concat:
		ends = p.stages(path.Parts, from, work)[len(path.Parts)]
	case plan.Choice:
		for _, part := range path.Parts {
			ends = append(ends, p.follow(part, from, work)...)
		}
	default:
		ends = p.repeat(path, from, work)
	}
	slices.Sort(ends)
	return slices.Compact(ends)
}

// stages returns where none, one, two… of the steps lead. An element with a dotted name takes several at once.
func (p *page) stages(steps []*plan.Path, from []int32, work func()) [][]int32 {
	stages := [][]int32{from}
	for i, step := range steps {
		ends, run := p.follow(step, stages[i], work), step.Name.Local
		for first := i; steps[first].Dotted; first-- {
			whole := plan.Path{Op: plan.Named, Name: steps[first-1].Name}
			run = whole.Name.Local + "." + run
			whole.Name.Local = run
			ends = append(ends, p.follow(&whole, stages[first-1], work)...)
		}
		stages = append(stages, ends)
	}
	return stages
}

func (p *page) repeat(path *plan.Path, from []int32, work func()) (ends []int32) {
	if path.Op != plan.OneOrMore {
		ends = slices.Clone(from)
	}
	seen := map[int32]bool{}
	for len(from) > 0 {
		from = slices.DeleteFunc(p.follow(path.Parts[0], from, work), func(e int32) bool { return seen[e] })
		for _, e := range from {
			seen[e], ends = true, append(ends, e)
		}
		if path.Op == plan.ZeroOrOne {
			break
		}
	}
	return ends
}

// everywhere returns the places from which a main element's path may start.
func (p *page) everywhere() []int32 {
	all := make([]int32, len(p.Elements)+1)
	for i := range all {
		all[i] = int32(i) - 1
	}
	return all
}
