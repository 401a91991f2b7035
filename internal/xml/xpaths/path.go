package xpaths

import (
	"slices"
	"strings"
)

// nodeTypes gives the kind of node for each test of type.
var nodeTypes = map[string]nodeKind{"node": anyNode, "text": textNode, "comment": commentNode, "processing-instruction": instructionNode}

// path parses a location path, or a primary expression and the steps after it.
func (p *parser) path() term {
	start, steps := contextNode, []*step(nil)
	switch t := p.peek(0); {
	case p.atPrimary():
		start = p.filtered()
	case t.is("/") && !startsStep(p.peek(1)):
		p.take()
		return root
	case t.is("/") || t.is("//"):
		start = root
	default:
		steps = append(steps, p.step())
	}
	for p.peek(0).is("/") || p.peek(0).is("//") {
		isDeep := p.take().is("//")
		next := p.step()
		switch {
		case isDeep && next.axis == child && len(next.counted) == 0:
			next.axis = descendant
		case isDeep:
			steps = append(steps, &step{axis: descendantOrSelf, kind: anyNode})
		}
		steps = append(steps, next)
	}
	if len(steps) == 0 {
		return start
	}
	at, need := follow(start, steps)
	return term{at: at, need: need, nodes: func(c context, anyOne bool) []int32 {
		nodes := start.nodes(c, false)
		for i, s := range steps {
			nodes = s.from(c.walk, nodes, anyOne && i == len(steps)-1)
		}
		return nodes
	}}
}

func (p *parser) atPrimary() bool {
	t := p.peek(0)
	if t.kind == nameToken {
		_, isType := nodeTypes[t.text]
		return p.peek(1).is("(") && !isType
	}
	return t.kind == numberToken || t.kind == stringToken || t.is("(") || t.is("$")
}

func startsStep(t token) bool {
	return t.kind == nameToken || t.is("*") || t.is("@") || t.is(".") || t.is("..")
}

func (p *parser) step() *step {
	s := &step{kind: anyNode}
	switch {
	case p.accept("."):
		s.axis = self
	case p.accept(".."):
		s.axis = parent
	default:
		s.axis = p.axis()
		p.nodeTest(s)
	}
	s.tests = p.predicates()
	if i := slices.IndexFunc(s.tests, func(test predicate) bool { return test.counts }); i >= 0 {
		s.tests, s.counted = s.tests[:i], s.tests[i:]
	}
	return s
}

func (p *parser) axis() axis {
	if p.accept("@") {
		return attribute
	}
	if p.peek(0).kind != nameToken || !p.peek(1).is("::") {
		return child
	}
	name := p.take()
	p.take()
	found, known := axes[name.text]
	switch {
	case name.text == "namespace":
		p.fail(name, "namespace-uri() must stand in for the namespace axis")
	case !known:
		p.fail(name, "unknown axis %q", name.text)
	}
	return found
}

func (p *parser) nodeTest(s *step) {
	s.kind = elementNode
	if s.axis == attribute {
		s.kind = attributeNode
	}
	if p.accept("*") {
		return
	}
	if p.peek(0).kind != nameToken {
		p.want("a name or an expression")
		return
	}
	name := p.take()
	if kind, isType := nodeTypes[name.text]; isType && p.accept("(") {
		s.kind = kind
		if kind == instructionNode && p.peek(0).kind == stringToken {
			s.local, s.hasLocal = p.take().unquoted(), true
		}
		p.expect(")")
		return
	}
	prefix, local, isPrefixed := strings.Cut(name.text, ":")
	if !isPrefixed {
		s.local, s.hasLocal = name.text, true
		return
	}
	s.local, s.hasLocal = local, local != "*"
	s.uri, s.hasURI = p.namespaces[prefix]
	if !s.hasURI {
		p.fail(name, "no NAMESPACE declares the prefix %q", prefix)
	}
}
