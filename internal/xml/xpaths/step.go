package xpaths

import (
	"math"
	"slices"
)

type axis uint8

const (
	child axis = iota
	attribute
	self
	parent
	descendant
	descendantOrSelf
	following
	followingSibling
	ancestor
	ancestorOrSelf
	preceding
	precedingSibling
)

var axes = map[string]axis{
	"child": child, "attribute": attribute, "self": self, "parent": parent,
	"descendant": descendant, "descendant-or-self": descendantOrSelf, "following": following, "following-sibling": followingSibling,
	"ancestor": ancestor, "ancestor-or-self": ancestorOrSelf, "preceding": preceding, "preceding-sibling": precedingSibling,
}

// first returns the first node of an axis, or none.
func (w *walk) first(a axis, origin int32) int32 {
	switch a {
	case child:
		return w.nodes[origin].child
	case parent:
		return w.nodes[origin].parent
	case self, descendantOrSelf, ancestorOrSelf:
		return origin
	case following:
		return w.next(a, origin, w.nodes[origin].end-1)
	}
	return w.next(a, origin, origin)
}

// next returns the node that follows at in the order of an axis, or none.
func (w *walk) next(a axis, origin, at int32) int32 {
	w.spend(moveCost)
	switch a {
	case child, followingSibling:
		return w.nodes[at].next
	case precedingSibling:
		return w.nodes[at].previous
	case ancestor, ancestorOrSelf:
		return w.nodes[at].parent
	case attribute:
		if at+1 < w.nodes[origin].end && w.nodes[at+1].kind == attributeNode {
			return at + 1
		}
	case descendant, descendantOrSelf:
		return w.nextBefore(w.nodes[origin].end, at)
	case following:
		return w.nextBefore(w.nodes[0].end, at)
	case preceding:
		for at--; at > 0; at-- {
			if w.nodes[at].kind != attributeNode && w.nodes[at].end <= origin {
				return at
			}
			w.spend(1)
		}
	}
	return none
}

// nextBefore returns the next node in document order that is no attribute.
func (w *walk) nextBefore(end, at int32) int32 {
	for at++; at < end; at++ {
		if w.nodes[at].kind != attributeNode {
			return at
		}
		w.spend(1)
	}
	return none
}

// A predicate is what stands in brackets.
type predicate struct {
	holds func(context) bool
	// counts is set if it depends on the position or the size.
	counts bool
	// furthest is the last position at which it can hold.
	furthest float64
	need     *Need
}

func newPredicate(test term, counts bool, tokens int) predicate {
	holds, furthest := test.asBoolean(), math.Inf(1)
	if test.number != nil {
		holds, counts = func(c context) bool { return test.number(c) == float64(c.position) }, true
		if test.isLiteral {
			furthest = test.number(context{})
		}
	}
	return predicate{counts: counts, furthest: furthest, need: test.need, holds: func(c context) bool {
		c.spend(tokens)
		return holds(c)
	}}
}

// filter keeps, in place, the nodes that pass each predicate in turn.
func (w *walk) filter(nodes []int32, predicates []predicate) []int32 {
	for _, p := range predicates {
		kept := nodes[:0]
		for i, at := range nodes {
			if p.holds(context{w, at, i + 1, len(nodes)}) {
				kept = append(kept, at)
			}
		}
		nodes = kept
	}
	return nodes
}

// A step is one part of a location path.
type step struct {
	axis             axis
	kind             nodeKind
	local, uri       string
	hasLocal, hasURI bool
	// tests are the predicates before the first that counts, and counted are the rest.
	tests, counted []predicate
}

// from returns the nodes that s leads to, in document order. With anyOne it may stop at one.
func (s *step) from(w *walk, origins []int32, anyOne bool) (found []int32) {
	enough := math.Inf(1)
	if len(s.counted) > 0 {
		enough = s.counted[0].furthest
	} else if anyOne {
		enough = 1
	}
	for _, origin := range s.withoutCovered(w, origins) {
		start := len(found)
		for at := w.first(s.axis, origin); at != none && float64(len(found)-start) < enough; at = w.next(s.axis, origin, at) {
			if s.passes(w, at) {
				found = append(found, at)
			}
		}
		found = found[:start+len(w.filter(found[start:], s.counted))]
		if anyOne && len(found) > 0 {
			break
		}
		if len(found) > 2*len(w.nodes) {
			found = w.inOrder(found)
		}
	}
	return w.inOrder(found)
}

// withoutCovered drops, in place, origins from which s leads to nothing that another does not give.
func (s *step) withoutCovered(w *walk, origins []int32) []int32 {
	if len(origins) < 2 || len(s.counted) > 0 {
		return origins
	}
	switch s.axis {
	case preceding:
		return origins[len(origins)-1:]
	case following:
		return []int32{slices.MinFunc(origins, func(a, b int32) int { return int(w.nodes[a].end - w.nodes[b].end) })}
	case descendant:
		end := int32(0)
		return slices.DeleteFunc(origins, func(at int32) bool {
			isInside := at < end
			end = max(end, w.nodes[at].end)
			return isInside
		})
	}
	return origins
}

func (s *step) passes(w *walk, at int32) bool {
	if s.kind != anyNode && w.nodes[at].kind != s.kind || s.hasLocal && w.local(at) != s.local || s.hasURI && w.uri(at) != s.uri {
		return false
	}
	for _, test := range s.tests {
		if !test.holds(context{walk: w, at: at}) {
			return false
		}
	}
	return true
}

func (w *walk) inOrder(nodes []int32) []int32 {
	w.spend(len(nodes))
	slices.Sort(nodes)
	return slices.Compact(nodes)
}
