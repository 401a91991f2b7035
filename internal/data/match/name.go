package match

import (
	"strings"

	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

// A name is one step of a path. With no Local it is a wildcard.
type name struct {
	plan.Name
	// dotted is as in plan.Path.
	dotted bool
}

func nameOf(step *plan.Path) name { return name{step.Name, step.Dotted} }

// admits reports whether e is in a namespace that n allows.
func (n *name) admits(tree *xmlscan.Document, e int32) bool {
	switch {
	case n.Local == "":
		return true
	case n.Qualified:
		return tree.URI(e) == n.URI
	}
	return !tree.IsForeignTwin(e)
}

// spelledFirst returns how many of the first steps a local name stands for. With dots it can be several.
func spelledFirst(steps []name, local string) int {
	if steps[0].Local == "" || steps[0].Local == local {
		return 1
	}
	if len(steps) == 1 || !steps[1].dotted {
		return 0
	}
	rest, found := strings.CutPrefix(local, steps[0].Local)
	if !found || rest[0] != '.' {
		return 0
	}
	if count := spelledFirst(steps[1:], rest[1:]); count > 0 {
		return count + 1
	}
	return 0
}

// spelledLast is spelledFirst from the other end.
func spelledLast(steps []name, local string) int {
	last := &steps[len(steps)-1]
	if last.Local == "" || last.Local == local {
		return 1
	}
	if !last.dotted {
		return 0
	}
	rest, found := strings.CutSuffix(local, last.Local)
	if !found || rest[len(rest)-1] != '.' {
		return 0
	}
	if count := spelledLast(steps[:len(steps)-1], rest[:len(rest)-1]); count > 0 {
		return count + 1
	}
	return 0
}

// ancestorBefore follows steps backwards from e, and returns the element that they start from.
func ancestorBefore(steps []name, tree *xmlscan.Document, e int32) (int32, bool) {
	for len(steps) > 0 {
		if e == document {
			return 0, false
		}
		first := len(steps) - spelledLast(steps, tree.Local(e))
		if first == len(steps) || !steps[first].admits(tree, e) {
			return 0, false
		}
		steps, e = steps[:first], tree.Elements[e].Parent
	}
	return e, true
}

// attributesFor returns the range of e's attributes that may have a name.
func attributesFor(n *plan.Name, tree *xmlscan.Document, e int32) (first, end int32) {
	if n.Qualified || n.Local == "" {
		return tree.Elements[e].Attr, tree.Elements[e].AttrEnd
	}
	return tree.AttrsFor(e, n.Local)
}

func isAttributeNamed(n *plan.Name, tree *xmlscan.Document, a int32) bool {
	return n.Local == "" || tree.AttrLocal(a) == n.Local && (!n.Qualified || tree.AttrURI(a) == n.URI)
}
