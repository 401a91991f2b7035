package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// whyNoElement says why a part's path leads nowhere from some elements, which lie at or under scope.
func (p *probe) whyNoElement(part *plan.Pattern, from []int32, scope int32) cause {
	steps := stepsOf(part.Path)
	step := steps[0]
	for i, ends := range p.page.stages(steps, from, p.work)[1:len(steps)] {
		if len(ends) > 0 {
			step, from = steps[i+1], ends
		}
		if len(ends) == 1 {
			scope = ends[0]
		}
	}
	wanted := "<" + p.path(step) + ">"
	c := cause{kind: MissElement, pos: part.Pos, text: fmt.Sprintf("%s has no %s", p.page.where(scope), wanted)}
	for _, name := range namesIn(step) {
		if kind, instead := p.lookAlike(name, from); instead != "" {
			c.kind, c.text, c.isAlike = kind, c.text+instead, true
			return c
		}
	}
	if len(from) == 1 && from[0] != top {
		c.text += p.inventory(from[0])
	}
	return c
}

func stepsOf(path *plan.Path) (steps []*plan.Path) {
	if path.Op != plan.Concat {
		return []*plan.Path{path}
	}
	for _, part := range path.Parts {
		steps = append(steps, stepsOf(part)...)
	}
	return steps
}

// namesIn returns the names with which a path can begin.
func namesIn(path *plan.Path) (names []plan.Name) {
	if path.Op == plan.Named {
		return []plan.Name{path.Name}
	}
	for _, part := range path.Parts {
		if names = append(names, namesIn(part)...); path.Op == plan.Concat {
			break
		}
	}
	return names
}

// lookAlike searches around some parents for what the author may have meant by the name of a child.
func (p *probe) lookAlike(name plan.Name, parents []int32) (Kind, string) {
	page := p.page
	children := page.follow(&plan.Path{Op: plan.AnyName}, parents, p.work)
	for _, e := range children {
		if page.Local(e) == name.Local && !fits(name, page.Local(e), page.URI(e)) {
			return MissNamespace, fmt.Sprintf(", as %s is in %s, not in %s", page.pathOf(e), namespace(page.URI(e)), namespace(name.URI))
		}
	}
	i := closest(name.Local, len(children), func(i int) string { return page.Local(children[i]) })
	if i < 0 || !strings.EqualFold(page.Local(children[i]), name.Local) {
		if kind, instead := p.elsewhere(name, parents); instead != "" || i < 0 {
			return kind, instead
		}
	}
	return MissName, fmt.Sprintf(", but it has %s; %s", page.pathOf(children[i]), nameDifference(page.Local(children[i]), name.Local))
}

// elsewhere looks for the very name at another level, or on an attribute.
func (p *probe) elsewhere(name plan.Name, parents []int32) (Kind, string) {
	page := p.page
	// A path that may start anywhere has looked at every level.
	if len(parents) > len(page.Elements) {
		return "", ""
	}
	for _, parent := range parents {
		for e := parent + 1; e < page.end(parent); e++ {
			if p.work(); page.Local(e) == name.Local && page.Elements[e].Parent != parent {
				return MissLevel, p.deeper(parent, e)
			}
		}
		if parent != top && slices.Contains(p.attributeNames(parent), name.Local) {
			return MissAttribute, fmt.Sprintf(", but it has an attribute %s; write %[1]s=… in the tag", name.Local)
		}
	}
	for _, parent := range parents {
		if parent == top {
			continue
		}
		for _, e := range page.children(page.Elements[parent].Parent) {
			if p.work(); page.Local(e) == name.Local && e != parent {
				return MissLevel, fmt.Sprintf(", but there is one a level higher, at %s", page.pathOf(e))
			}
		}
	}
	return "", ""
}

func (p *probe) deeper(parent, e int32) string {
	if parent == top {
		return fmt.Sprintf(" as its root, which ^ asks for; there is one at %s", p.page.pathOf(e))
	}
	path := p.page.Local(e)
	for at := p.page.Elements[e].Parent; at != parent && len(path) < longestCode; at = p.page.Elements[at].Parent {
		path = p.page.Local(at) + "/" + path
	}
	return fmt.Sprintf(" as a child, but it has one further down; the pattern leaves out a level: write <%s>", brief(path, longestCode))
}

// closest returns the first of some names that differs from wanted only in case, or else in spelling, or -1.
func closest(wanted string, count int, name func(int) string) int {
	best, seen := -1, map[string]bool{}
	for i := range count {
		if seen[name(i)] {
			continue
		}
		seen[name(i)] = true
		if how := nameDifference(name(i), wanted); how == caseDiffers {
			return i
		} else if how != "" && best < 0 {
			best = i
		}
	}
	return best
}

func namespace(uri string) string {
	if uri == "" {
		return "no namespace"
	}
	return "the namespace " + literal(brief(uri, longestCode))
}

func (p *probe) inventory(parent int32) string {
	var names []string
	seen := map[string]bool{}
	for _, e := range p.page.children(parent) {
		if name := p.page.Local(e); !seen[name] {
			seen[name], names = true, append(names, "<"+brief(name, longestValue)+">")
		}
	}
	return "; it has " + cmp.Or(someOf(names), "no child elements")
}

func (p *probe) attributeNames(e int32) (names []string) {
	for a := p.page.Elements[e].Attr; a < p.page.Elements[e].AttrEnd; a++ {
		names = append(names, brief(p.page.AttrLocal(a), longestValue))
	}
	return names
}

func (p *probe) whyNoAttribute(wanted *plan.AttrPattern, e int32) cause {
	name, names := wanted.Name, p.attributeNames(e)
	c := cause{kind: MissAttribute, pos: wanted.Pos, text: fmt.Sprintf("%s has no attribute %s", p.page.pathOf(e), p.name(name)), isAlike: true}
	same, alike := slices.Index(names, name.Local), closest(name.Local, len(names), func(i int) string { return names[i] })
	switch {
	case same >= 0:
		uri := p.page.AttrURI(p.page.Elements[e].Attr + int32(same))
		c.kind, c.text = MissNamespace, c.text+fmt.Sprintf(", as its %s is in %s, not in %s", name.Local, namespace(uri), namespace(name.URI))
	case alike >= 0:
		c.kind, c.text = MissName, c.text+fmt.Sprintf(", but it has %s; %s", names[alike], nameDifference(names[alike], name.Local))
	case slices.ContainsFunc(p.page.children(e), func(child int32) bool { return p.page.Local(child) == name.Local }):
		c.text += fmt.Sprintf(", but it has a child element <%s>", name.Local)
	default:
		c.text, c.isAlike = c.text+"; it has "+cmp.Or(someOf(names), "none"), false
	}
	return c
}
