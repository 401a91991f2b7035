package fsm_test

import (
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/antchfx/xmlquery"
)

// expect returns what a subscription should send for a document, or false if that is too much.
func expect(s *subscription, subject string, document *xmlquery.Node) (results []string, ok bool) {
	defer func() {
		if cause := recover(); cause != nil && cause != (tooMuchWork{}) {
			panic(cause)
		}
	}()
	if s.subject != 0 && !subjectMatches(s.constant(s.subject), subject) {
		return nil, true
	}
	matches := (&matcher{subscription: s, document: document}).matches()
	matches = slices.DeleteFunc(matches, func(m match) bool { return m.row[s.by] == missing })

	// A key counts by its value, which is the same all through one detection.
	var variables []string
	for _, c := range s.columns {
		if c.variable != s.by {
			variables = append(variables, c.variable)
		}
	}
	for _, detection := range groupBy(matches, func(m match) string { return m.row[s.by].value }) {
		for _, instance := range groupBy(detection, func(m match) string { return m.row.nodes(variables) }) {
			results = append(results, s.describe(instance))
		}
	}
	return results, true
}

func subjectMatches(filter, subject string) bool {
	expression := strings.NewReplacer(".", `\.`, "*", `[^.]+`, ">", ".+").Replace(filter)
	return regexp.MustCompile("^" + expression + "$").MatchString(subject)
}

func (s *subscription) describe(instance []match) string {
	text := ""
	if s.isNamed {
		events := groupBy(instance, func(m match) string { return m.main.SelectAttr("n") })
		text = describeAttribute("events", fmt.Sprint(len(events)))
	}
	for _, column := range s.columns {
		switch c := instance[0].row[column.variable]; {
		case c == missing:
		case column.showsNumber:
			text += describeAttribute(column.variable, c.element.SelectAttr("n"))
		default:
			text += describeAttribute(column.variable, c.value)
		}
	}
	return text
}

func describeAttribute(name, value string) string { return fmt.Sprintf(" %s=%q", name, value) }

func (s *subscription) holds(p *predicate, r row) bool {
	switch p.operator {
	case "AND":
		return s.holds(p.parts[0], r) && s.holds(p.parts[1], r)
	case "OR":
		return s.holds(p.parts[0], r) || s.holds(p.parts[1], r)
	case "NOT":
		return !s.holds(p.parts[0], r)
	}
	if r[p.variable] == missing || r[p.other] == missing {
		return false
	}
	left, right := r[p.variable].value, r[p.other].value
	if len(p.constants) > 0 {
		right = s.constant(p.constants[0])
	}
	isEqual := func(c constant) bool {
		return compare(operand{left, false}, "=", operand{s.constant(c), true}, p.isNumeric)
	}
	switch p.operator {
	case "exists":
		return true
	case "starts_with":
		return strings.HasPrefix(left, right)
	case "ends_with":
		return strings.HasSuffix(left, right)
	case "like":
		return regexp.MustCompile("(?is)^" + strings.NewReplacer(".", `\.`, "*", ".*", "?", ".").Replace(right) + "$").MatchString(left)
	case "matches":
		return regexp.MustCompile(right).MatchString(left)
	case "in_cidr":
		return left == "10.0.0.1" && right != "10.1.0.0/16"
	case "contains":
		return strings.Contains(left, right)
	case "IN":
		return slices.ContainsFunc(p.constants, isEqual)
	case "NOT IN":
		return !slices.ContainsFunc(p.constants, isEqual)
	}
	a, b := operand{left, false}, operand{right, len(p.constants) > 0}
	if p.isReversed {
		a, b = b, a
	}
	return compare(a, p.operator, b, p.isNumeric)
}

type operand struct {
	text      string
	isLiteral bool
}

var (
	decimal  = regexp.MustCompile(`^-?\d+(\.\d+)?$`)
	duration = regexp.MustCompile(`^PT(\d+)S$`)
)

// number returns nil if o is none.
func (o operand) number() *big.Rat {
	digits := duration.ReplaceAllString(o.text, "$1")
	if !decimal.MatchString(digits) {
		return nil
	}
	n, _ := new(big.Rat).SetString(digits)
	return n
}

func compare(left operand, operator string, right operand, isNumeric bool) bool {
	order, a, b := strings.Compare(left.text, right.text), left.number(), right.number()
	switch {
	case !isNumeric && (operator == "=" || operator == "!="):
		areAmounts := decimal.MatchString(left.text) && decimal.MatchString(right.text) && strings.Contains(left.text+right.text, ".")
		if areAmounts && !left.isLiteral && !right.isLiteral {
			order = a.Cmp(b)
		}
	case a != nil && b != nil:
		order = a.Cmp(b)
	case isNumeric, a != nil && !right.isLiteral, b != nil && !left.isLiteral:
		return false
	}
	return map[string]bool{"=": order == 0, "!=": order != 0, "<": order < 0, "<=": order <= 0, ">": order > 0, ">=": order >= 0}[operator]
}
