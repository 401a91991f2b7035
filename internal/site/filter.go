package site

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
	"github.com/exmlql/exmlqld/internal/site/placement"
)

// Only names and texts that need no quoting are written into a filter's query.
var (
	plainName = regexp.MustCompile(`^[A-Za-z_][\w-]*$`)
	plainText = regexp.MustCompile(`^[\w.:-]+$`)
)

// compile passes whatever the site that took the query has accepted.
func compile(name, text string) (*plan.Subscription, error) {
	compiled, err := (&exmlql.Compiler{Stored: true}).ParseOne(name, text)
	if err != nil {
		return nil, err
	}
	return (*plan.Handle)(compiled).Subscription(), nil
}

func subjectOf(s *plan.Subscription, b *plan.Block) string {
	if b.Subject == plan.NoParam {
		return ""
	}
	return s.Params[b.Subject].String()
}

// decompose returns a filter for each block that reads documents, and the subjects of those that read results.
func decompose(s *plan.Subscription) (filters []placement.Filter, reads []string) {
	for number, b := range s.Plan.Blocks {
		if b.Schedule != nil {
			continue
		}
		subject := subjectOf(s, b)
		if strings.HasPrefix(subject, wire.OutPrefix) {
			reads = append(reads, subject)
			continue
		}
		m := summary{Subscription: s, filter: placement.Filter{Subject: subject}, places: map[plan.Var]int{}}
		if m.block(b); m.isPartial {
			m.filter.Rest = fmt.Sprintf("%d %s %s", number, s.Name, s.Text)
		}
		slices.SortFunc(m.filter.Tests, func(a, b placement.Test) int { return strings.Compare(a.String(), b.String()) })
		filters = append(filters, m.filter)
	}
	return filters, reads
}

// A summary gathers tests that every match of a block passes.
type summary struct {
	*plan.Subscription
	filter placement.Filter
	// places has the test of each variable.
	places map[plan.Var]int
	// isPartial is set if the block asks for more.
	isPartial bool
}

func (m *summary) require(holds bool) bool {
	m.isPartial = m.isPartial || !holds
	return holds
}

func (m *summary) block(b *plan.Block) {
	main := b.Pattern
	if !m.require(main != nil && main.Path.Op == plan.Named) {
		return
	}
	m.filter.Element = main.Path.Name.Local
	if !m.require(!main.Path.Name.Qualified) {
		return
	}
	m.require(m.name(main.Path.Name) && !main.Root && main.Index < 0 && main.Equals == plan.NoParam)
	if len(main.Content) > 0 {
		m.test(".", plan.NoParam, main.Content)
	}
	for _, a := range main.Attrs {
		if m.require(!a.Optional) && m.name(a.Name) {
			m.test("@"+a.Name.Local, a.Equals, []plan.Var{a.Var})
		}
	}
	for _, child := range main.Children {
		if m.require(!child.Optional && !child.Negated && child.Path.Op == plan.Named) && m.name(child.Path.Name) {
			m.require(len(child.Attrs)+len(child.Children) == 0 && child.Index < 0)
			m.test(child.Path.Name.Local, child.Equals, child.Content)
		}
	}
	for _, step := range b.Steps {
		m.require(step.Kind == plan.Filter && m.bound(step.Expr))
	}
}

// name reports whether a test can stand for n. None does for a prefixed name, which may match a foreign twin.
func (m *summary) name(n plan.Name) bool {
	return m.require(!n.Qualified && plainName.MatchString(n.Local))
}

func (m *summary) test(path string, equals plan.Param, vars []plan.Var) {
	t := placement.Test{Path: path}
	if equals != plan.NoParam {
		if text := m.Params[equals].String(); m.require(plainText.MatchString(text)) {
			t.Equals, vars = text, nil
		}
	}
	for _, v := range vars {
		if _, isJoined := m.places[v]; v != plan.NoVar && m.require(!isJoined) {
			m.places[v] = len(m.filter.Tests)
		}
	}
	m.filter.Tests = append(m.filter.Tests, t)
}

var mirrored = map[plan.ExprOp]plan.ExprOp{
	plan.Less: plan.Greater, plan.LessOrEqual: plan.GreaterOrEqual, plan.Equal: plan.Equal,
	plan.Greater: plan.Less, plan.GreaterOrEqual: plan.LessOrEqual,
}

// bound takes in a comparison of a variable with a number, and reports whether e is one.
func (m *summary) bound(e *plan.Expr) bool {
	if _, compares := mirrored[e.Op]; !compares {
		return false
	}
	op, read, constant := e.Op, e.Args[0], e.Args[1]
	if read.Op != plan.Read {
		op, read, constant = mirrored[op], constant, read
	}
	place, isPlaced := m.places[read.Var]
	number, isNumber := m.number(constant)
	if read.Op != plan.Read || !isPlaced || !isNumber {
		return false
	}
	t, bound := &m.filter.Tests[place], &placement.Bound{Value: number, Open: op == plan.Less || op == plan.Greater}
	setsLow, setsHigh := op != plan.Less && op != plan.LessOrEqual, op != plan.Greater && op != plan.GreaterOrEqual
	if setsLow && t.Low != nil || setsHigh && t.High != nil {
		return false
	}
	if setsLow {
		t.Low = bound
	}
	if setsHigh {
		t.High = bound
	}
	return true
}

// number reads a constant, if a float prints as exactly that.
func (m *summary) number(e *plan.Expr) (float64, bool) {
	if e.Op == plan.Negate {
		n, ok := m.number(e.Args[0])
		return 0 - n, ok
	}
	if e.Op != plan.Constant || m.Params[e.Param].Kind() != value.Number {
		return 0, false
	}
	text := m.Params[e.Param].String()
	n, err := strconv.ParseFloat(text, 64)
	return n, err == nil && formatNumber(n) == text
}

func formatNumber(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }

// readRest undoes what decompose wrote.
func readRest(rest string) (block int, name, text string) {
	digits, rest, _ := strings.Cut(rest, " ")
	name, text, _ = strings.Cut(rest, " ")
	block, _ = strconv.Atoi(digits)
	return block, name, text
}

// compileFilter returns a block that matches what f passes. One that cannot be read passes everything.
func compileFilter(f placement.Filter) (s *plan.Subscription, block int) {
	block, name, text := readRest(f.Rest)
	if f.Rest == "" {
		name, text = "filter", queryFor(f)
	}
	s, err := compile(name, text)
	if err != nil || block < 0 || block >= len(s.Plan.Blocks) {
		s, _ = compile("all", "WHERE <^$/>")
		return s, 0
	}
	return s, block
}

func queryFor(f placement.Filter) string {
	var attributes, children, after, predicates string
	for i, t := range f.Tests {
		content := fmt.Sprint("$v", i)
		predicates += comparison(content, ">", t.Low) + comparison(content, "<", t.High)
		if t.Equals != "" {
			content = `"` + t.Equals + `"`
		}
		switch name, isAttribute := strings.CutPrefix(t.Path, "@"); {
		case isAttribute:
			attributes += " " + name + "=" + content
		case name == ".":
			after += " CONTENT_AS " + content
		case t == placement.Test{Path: name}:
			children += "<" + name + "/>"
		default:
			children += "<" + name + ">" + content + "</>"
		}
	}
	if f.Subject != "" {
		after += ` IN "` + strings.ReplaceAll(f.Subject, `"`, `""`) + `"`
	}
	return "WHERE <" + f.Element + attributes + ">" + children + "</>" + after + predicates
}

func comparison(variable, sign string, b *placement.Bound) string {
	if b == nil {
		return ""
	}
	if !b.Open {
		sign += "="
	}
	return fmt.Sprintf(", %s %s %s", variable, sign, formatNumber(b.Value))
}

// describe returns a filter's text for people.
func describe(f placement.Filter) string {
	if f.Rest == "" {
		return f.String()
	}
	block, name, _ := readRest(f.Rest)
	f.Rest = ""
	return fmt.Sprintf("%v, and the rest of block %d of %s", f, block+1, name)
}

// dividesBySite reports whether every block has the site of its document as a key, and nothing else ties two sites together.
func dividesBySite(s *plan.Subscription) bool {
	for _, key := range s.Plan.Blocks[0].Keys {
		lacksIt := func(b *plan.Block) bool {
			return !slices.Contains(b.Keys, key) || !slices.ContainsFunc(b.Steps, func(step *plan.Step) bool { return letsSite(s, step, key) })
		}
		if !slices.ContainsFunc(s.Plan.Blocks, lacksIt) && (s.Plan.OncePer == 0 || slices.Contains(s.Plan.OnceBy, key)) {
			return true
		}
	}
	return false
}

func letsSite(s *plan.Subscription, step *plan.Step, key plan.Var) bool {
	if step.Kind != plan.Let || step.Var != key || step.Expr.Op != plan.Header {
		return false
	}
	switch name := step.Expr.Args[0]; name.Op {
	case plan.Constant:
		return strings.EqualFold(s.Params[name.Param].String(), wire.Site)
	case plan.Literal:
		return strings.EqualFold(name.Value.String(), wire.Site)
	}
	return false
}
