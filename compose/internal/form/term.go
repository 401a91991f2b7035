package form

import (
	"cmp"
	"slices"

	"github.com/exmlql/exmlqld/internal/lang/value"
)

// A term is a part of a block or an expression. One type serves for all, so that
// sorting, naming and matching are each written once.
type term struct {
	kind     kind
	text     string
	args     []*term
	variable *variable
	value    value.Value
	// rank orders parts whose written order matters. It is zero for all others.
	rank int
}

type kind uint8

// The kinds of term, in the order in which they sort: what binds a variable comes before what reads it.
const (
	// blockTerm has a source, and any extensions, LETs, times, aliases and filters.
	blockTerm kind = iota
	// sourceTerm has a subject as its text, and an element or an XPath.
	sourceTerm
	// extensionTerm has a table as its text, a pattern, and the variable that it searches, if any.
	extensionTerm
	// letTerm has = or IN as its text, a variable, an expression and any separator.
	letTerm
	// atTerm has LATE as its text, and one or two times.
	atTerm
	// attributeTerm has a name, and a constant or a variable unless it need only be present.
	attributeTerm
	// equalsTerm has the constant that an element's value must be.
	equalsTerm
	// bindingTerm has a variable, and as its text what that is bound to.
	bindingTerm
	elementTerm
	xpathTerm
	optionalTerm
	negatedTerm
	variableTerm
	callTerm
	infixTerm
	// commutativeTerm is an infix operator whose operands have no order.
	commutativeTerm
	setTerm
	constantTerm
)

// What a bindingTerm binds.
const (
	bindsContent = "CONTENT_AS"
	bindsElement = "ELEMENT_AS"
	bindsName    = "NAME_AS"
	bindsIndex   = "INDEX_AS"
	bindsEvent   = "EVENT_AS"
)

type variable struct {
	key bool
	// shared is set if it means something outside its block. Keys do.
	shared bool
	// colour sums up how it is used, and name follows from the colours. Neither depends on what the author called it.
	colour uint64
	name   string
}

func newTerm(k kind, text string, args ...*term) *term { return &term{kind: k, text: text, args: args} }

func read(v *variable) *term { return &term{kind: variableTerm, variable: v} }

func constant(v value.Value) *term { return &term{kind: constantTerm, text: printValue(v), value: v} }

func (t *term) is(k kind, text string) bool { return t.kind == k && t.text == text }

func (t *term) isUnordered() bool {
	return t.kind == blockTerm || t.kind == elementTerm || t.kind == commutativeTerm || t.kind == setTerm
}

func (t *term) isExpression() bool { return t.kind >= variableTerm }

func (t *term) eachVariable(visit func(*variable)) {
	if t.variable != nil {
		visit(t.variable)
	}
	for _, arg := range t.args {
		arg.eachVariable(visit)
	}
}

// variables lists those of t once each.
func (t *term) variables() (all []*variable) {
	seen := map[*variable]bool{}
	t.eachVariable(func(v *variable) {
		if !seen[v] {
			seen[v], all = true, append(all, v)
		}
	})
	return all
}

func (t *term) isGround() bool {
	return t.variable == nil && !slices.ContainsFunc(t.args, func(arg *term) bool { return !arg.isGround() })
}

// clone copies t, with a new variable in place of each for which isKept is false.
func (t *term) clone(isKept func(*variable) bool) *term {
	fresh := map[*variable]*variable{}
	var copyOf func(*term) *term
	copyOf = func(t *term) *term {
		c := *t
		if v := t.variable; v != nil && !isKept(v) {
			if fresh[v] == nil {
				fresh[v] = new(variable)
			}
			c.variable = fresh[v]
		}
		c.args = mapped(t.args, copyOf)
		return &c
	}
	return copyOf(t)
}

func (t *term) replaceVariables(with map[*variable]*variable) {
	t.variable = cmp.Or(with[t.variable], t.variable)
	for _, arg := range t.args {
		arg.replaceVariables(with)
	}
}

// sort orders all that has no order of its own.
func (t *term) sort() {
	for _, arg := range t.args {
		arg.sort()
	}
	if t.isUnordered() {
		slices.SortFunc(t.args, compareTerms)
	}
}

func compareTerms(a, b *term) int {
	if c := cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.rank, b.rank), cmp.Compare(a.text, b.text)); c != 0 {
		return c
	}
	if a.variable != nil {
		return cmp.Compare(a.variable.colour, b.variable.colour)
	}
	return slices.CompareFunc(a.args, b.args, compareTerms)
}

func mapped[T, U any](all []T, f func(T) U) []U {
	if len(all) == 0 {
		return nil
	}
	out := make([]U, len(all))
	for i, x := range all {
		out[i] = f(x)
	}
	return out
}
