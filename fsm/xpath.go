package fsm

import (
	"math"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/exmlql/exmlqld/internal/lang/value"
	"github.com/exmlql/exmlqld/internal/xml/xpaths"
)

// needOfXPath leaves out the places that must merely exist, if it knows of anything better.
func needOfXPath(source *xpaths.Need) need {
	n := translate(source)
	if valued := slices.DeleteFunc(slices.Clone(n.flat()), asksNoValue); len(valued) > 0 {
		return all(valued...)
	}
	return n
}

func asksNoValue(n need) bool { return n.place != nil && n.kind == present }

func translate(n *xpaths.Need) need {
	switch {
	case n == nil:
		return need{}
	case n.Op == "and":
		return all(translate(n.Parts[0]), translate(n.Parts[1]))
	case n.Op == "or":
		return anyOf(translate(n.Parts[0]), translate(n.Parts[1]))
	}
	at := placeOf(n.Location)
	if at == nil {
		return need{}
	}
	switch n.Op {
	case "exists":
		return at.has(present)
	case "is":
		return at.is(value.Normalized(value.Trim(n.Text)).String())
	case "contains", "starts-with", "ends-with":
		// XPath reads text as it is written, and the index reads it trimmed and composed.
		part := strings.TrimFunc(norm.NFD.String(n.Text), func(r rune) bool { return unicode.IsSpace(r) || unicode.IsMark(r) })
		return operand{at, decomposed}.holds(fold(part))
	}
	// XPath, unlike the index, reads a number that is too large as infinite.
	limit := max(-math.MaxFloat64, min(n.Number, math.MaxFloat64))
	switch {
	case math.IsNaN(limit):
		return need{}
	case n.Op == "=":
		return at.between(limit, limit)
	}
	return at.beyond(limit, n.Op[0] == '<')
}

// placeOf returns nil for a location that may hold nodes other than elements and attributes.
func placeOf(l xpaths.Location) *place {
	at := &place{attribute: l.Attribute}
	for _, name := range l.Steps {
		switch name {
		case xpaths.AnyDepth:
			at.route = at.route.deeper()
		case xpaths.AnyElement:
			at.route = append(at.route, step{label: anyElement})
		default:
			at.route = append(at.route, step{label: name})
		}
	}
	switch {
	case len(l.Steps) == 0 || l.Attribute == "" && l.Steps[len(l.Steps)-1] == xpaths.AnyDepth:
		return nil
	case l.Attribute != "":
		at.source = fromAttribute
	}
	return at
}
