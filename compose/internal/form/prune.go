package form

import (
	"slices"

	"github.com/exmlql/exmlqld/internal/lang/value"
)

// prune takes out of a block what does not decide its matches: variables that
// only the outputs read, and parts that other parts make needless.
func prune(block *term) {
	for size := -1; size != block.size(); {
		size = block.size()
		p := pruner{}
		block.eachVariable(func(v *variable) { p[v]++ })
		p.foldEqualities(block)
		p.prune(block)
		tests := slices.DeleteFunc(slices.Clone(block.args), func(t *term) bool { return !t.isExpression() })
		block.args = append(slices.DeleteFunc(block.args, (*term).isExpression), simplify("AND", tests)...)
	}
}

func (t *term) size() int {
	size := 1
	for _, arg := range t.args {
		size += arg.size()
	}
	return size
}

// A pruner counts the mentions of each variable in a block.
type pruner map[*variable]int

func (p pruner) isIdle(t *term) bool {
	return t.variable != nil && !t.variable.shared && p[t.variable] == 1
}

func (p pruner) prune(t *term) {
	if t.isExpression() {
		return
	}
	for _, arg := range t.args {
		p.prune(arg)
	}
	switch t.kind {
	case attributeTerm:
		t.args = slices.DeleteFunc(t.args, p.isIdle)
	case blockTerm, elementTerm, xpathTerm:
		t.args = withoutNeedless(slices.DeleteFunc(t.args, p.decidesNothing), func(kept, other *term) bool {
			return !other.isExpression() && other.kind != sourceTerm && other.kind == kept.kind && other.isGround() && covers(other, kept)
		})
	}
}

func (p pruner) decidesNothing(t *term) bool {
	switch {
	case t.kind == bindingTerm || t.is(letTerm, "="):
		return p.isIdle(t.args[0])
	case t.kind == extensionTerm:
		return p.decidesNothing(t.args[0])
	}
	return t.kind == optionalTerm && t.isGround()
}

// foldEqualities writes <a k=$v/>, $v = "x" as <a k="x"/>.
func (p pruner) foldEqualities(block *term) {
	block.args = slices.DeleteFunc(block.args, func(test *term) bool {
		subject, limit, ok := boundIn(test)
		if !ok || limit.comparison != value.Equal || limit.value.Kind() != value.Text {
			return false
		}
		v, text := subject.variable, limit.value.String()
		return v != nil && !v.shared && p[v] == 2 && text != "" && text == value.Trim(text) &&
			replaceBinding(block.args[0].args[0], v, constant(limit.value))
	})
}

// replaceBinding puts a constant where a required part of a pattern binds v to a value.
func replaceBinding(element *term, v *variable, with *term) bool {
	return element.kind == elementTerm && slices.ContainsFunc(element.args, func(part *term) bool {
		isValue := part.kind == attributeTerm || part.is(bindingTerm, bindsContent)
		if !isValue || len(part.args) == 0 || part.args[0].variable != v {
			return replaceBinding(part, v, with)
		}
		if part.args[0] = with; part.kind == bindingTerm {
			part.kind, part.text = equalsTerm, ""
		}
		return true
	})
}
