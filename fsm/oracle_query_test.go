package fsm_test

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// The oracle's picture of a query, and its text.

// A shape is a query with numbered holes for its constants, written @0, @1….
type shape struct {
	main       *pattern
	subject    constant // none for any subject
	isNamed    bool
	extensions []extension
	predicates []*predicate
	by         string
	columns    []column

	choices [][]string // what each constant may be
}

// A constant is the number of a hole, from 1.
type constant int

func (c constant) String() string { return fmt.Sprintf("@%d", c) }

type subscription struct {
	*shape
	name      string
	constants []string
}

func (s *subscription) constant(c constant) string { return s.constants[c-1] }

const namespaceP, namespaceQ, namespaceXSI = "urn:p", "urn:q", "http://www.w3.org/2001/XMLSchema-instance"

// A name with a prefix is in namespaceP.
type name struct{ prefix, local string }

func (n name) String() string { return strings.TrimPrefix(n.prefix+":"+n.local, ":") }

type path struct {
	operator string // "" for a name; run $ . / // | * + ?
	name     name
	run      []name // names joined by dots
	parts    []*path
}

// A slot is a constant, a variable or nothing.
type slot struct {
	constant constant
	variable string
}

type attribute struct {
	name name
	slot
	isOptional bool
}

type pattern struct {
	isRoot      bool
	path        *path
	tagVariable string
	index       slot
	attributes  []attribute
	content     slot
	children    []*pattern

	elementAs, contentAs  string
	isOptional, isNegated bool
}

// An extension is a pattern or a LET.
type extension struct {
	pattern        *pattern
	in             string
	repeatsSubject bool

	let, function, argument string
}

type predicate struct {
	operator   string
	variable   string
	other      string // a second variable, in place of constants
	constants  []constant
	isNumeric  bool
	isReversed bool
	parts      []*predicate // of AND, OR and NOT
}

// A column shows a variable's value, or the number of the element that bound it.
type column struct {
	variable    string
	showsNumber bool
}

func (p *path) String() string {
	switch p.operator {
	case "":
		return p.name.String()
	case "run":
		return strings.Join(flatMap(p.run, func(n name) []string { return []string{n.String()} }), ".")
	case "$":
		return "$"
	case "*", "+", "?":
		return p.parts[0].operand() + p.operator
	}
	return p.parts[0].operand() + p.operator + p.parts[1].operand()
}

func (p *path) operand() string {
	if len(p.parts)+len(p.run) == 0 {
		return p.String()
	}
	return "(" + p.String() + ")"
}

func (s slot) quoted() string {
	if s.variable != "" {
		return "$" + s.variable
	}
	if s.constant != 0 {
		return `"` + s.constant.String() + `"`
	}
	return ""
}

func (p *pattern) String() string {
	text := "<" + when(p.isRoot, "^")
	if p.tagVariable != "" {
		text += "$" + p.tagVariable
	} else {
		text += p.path.String()
	}
	if p.index != (slot{}) {
		text += "[" + strings.Trim(p.index.quoted(), `"`) + "]"
	}
	for _, a := range p.attributes {
		text += " " + a.name.String() + "=" + a.quoted() + when(a.isOptional, "?")
	}
	content := p.content.quoted()
	for _, child := range p.children {
		content += when(child.isNegated, " !") + child.String()
	}
	if content == "" {
		text += "/>"
	} else {
		text += ">" + content + "</>"
	}
	text += when(p.elementAs != "", " ELEMENT_AS $"+p.elementAs+" ") + when(p.contentAs != "", " CONTENT_AS $"+p.contentAs+" ")
	return text + when(p.isOptional, "?")
}

func (p *predicate) String() string {
	switch p.operator {
	case "AND", "OR":
		return fmt.Sprintf("(%s %s %s)", p.parts[0], p.operator, p.parts[1])
	case "NOT":
		return fmt.Sprintf("NOT (%s)", p.parts[0])
	case "exists":
		return "exists($" + p.variable + ")"
	}
	var operands []string
	for _, c := range p.constants {
		quote := when(!p.isNumeric, `"`)
		operands = append(operands, quote+c.String()+quote)
	}
	left, right := "$"+p.variable, strings.Join(operands, ", ")+when(p.other != "", "$"+p.other)
	switch {
	case strings.HasSuffix(p.operator, "_with") || p.operator == "contains" || literals[p.operator] != nil:
		return p.operator + "(" + left + ", " + right + ")"
	case p.operator == "IN" || p.operator == "NOT IN":
		right = "(" + right + ")"
	case p.isReversed:
		left, right = right, left
	}
	return left + " " + p.operator + " " + right
}

func (x extension) text(inSubject string) string {
	switch x.function {
	case "split":
		return fmt.Sprintf("LET $%s IN split($%s)", x.let, x.argument)
	case "concat":
		return fmt.Sprintf(`LET $%s = concat($%s, "1")`, x.let, x.argument)
	case "lower":
		return fmt.Sprintf("LET $%s = lower($%s)", x.let, x.argument)
	}
	return when(x.pattern.isNegated, "NOT ") + x.pattern.String() + when(x.in != "", " IN $"+x.in) + when(x.repeatsSubject, inSubject)
}

var hole = regexp.MustCompile(`@\d+`)

func (s *subscription) String() string {
	inSubject := when(s.subject != 0, ` IN "`+s.subject.String()+`"`)
	conditions := []string{s.main.String() + inSubject + when(s.isNamed, " #M")}
	for _, x := range s.extensions {
		conditions = append(conditions, x.text(inSubject))
	}
	for _, p := range s.predicates {
		conditions = append(conditions, p.String())
	}
	text := fmt.Sprintf("NAMESPACE p = %q\nWHERE %s", namespaceP, strings.Join(conditions, ",\n      "))
	text += when(s.by != "", "\nBY $"+s.by) + "\nCONSTRUCT <row" + when(s.isNamed, " events={count(#M)}")
	for _, c := range s.columns {
		if c.showsNumber {
			text += fmt.Sprintf(` %s={xpath($%[1]s, "@n")}`, c.variable)
		} else {
			text += fmt.Sprintf(" %s=$%[1]s", c.variable)
		}
	}
	return hole.ReplaceAllStringFunc(text+"/>", func(match string) string {
		number, _ := strconv.Atoi(match[1:])
		return s.constant(constant(number))
	})
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}
