package form

import "github.com/exmlql/exmlqld/internal/lang/value"

// A bound is a comparison with a constant.
type bound struct {
	comparison value.Comparison
	value      value.Value
}

var comparisons = map[string]value.Comparison{
	"<": value.Less, "<=": value.LessOrEqual, "=": value.Equal, "!=": value.NotEqual, ">": value.Greater, ">=": value.GreaterOrEqual,
}

// boundIn returns what a test compares with a constant, and how.
func boundIn(test *term) (subject *term, b bound, ok bool) {
	if test.kind != infixTerm && test.kind != commutativeTerm {
		return nil, b, false
	}
	if b.comparison, ok = comparisons[test.text]; !ok {
		return nil, b, false
	}
	subject, limit := test.args[0], test.args[1]
	if subject.kind == constantTerm && test.kind == commutativeTerm {
		subject, limit = limit, subject
	}
	b.value = limit.value
	return subject, b, limit.kind == constantTerm
}

// against returns how a value within b can compare with another number.
func (b bound) against(number value.Value) value.Comparison {
	switch order := value.Order(b.value, number); {
	case order == 0:
		return b.comparison
	case order < 0 && b.comparison&value.Greater == 0:
		return value.Less
	case order > 0 && b.comparison&value.Less == 0:
		return value.Greater
	}
	return value.Less | value.Equal | value.Greater
}

// areNumbers is asked because texts have no one order: each pair compares as numbers, as times or by its letters.
func areNumbers(a, b bound) bool {
	return a.value.Kind() == value.Number && b.value.Kind() == value.Number
}

// within reports whether all that b lets through passes wide too.
func (b bound) within(wide bound) bool {
	return b == wide || areNumbers(b, wide) && b.against(wide.value)&^wide.comparison == 0
}

func (b bound) isExactText() bool { return b.comparison == value.Equal && b.value.Kind() == value.Text }

// excludes reports whether no text passes both bounds.
func (b bound) excludes(other bound) bool {
	switch {
	case b.isExactText():
		return !other.comparison.Test(b.value, other.value.Quoted()).True()
	case other.isExactText():
		return other.excludes(b)
	}
	return areNumbers(b, other) && b.against(other.value)&other.comparison == 0
}
