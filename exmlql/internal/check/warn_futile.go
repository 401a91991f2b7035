package check

import (
	"regexp"
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/exmlql/internal/syntax"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// This file warns of what can never do as its author meant, on any server.

var startsAsURL = regexp.MustCompile(`(?i)^\s*([a-z][a-z0-9+.-]*://|mailto:)`)

func (c *checker) warnOfSubject(written *syntax.Constant) {
	if written == nil {
		return
	}
	switch subject := written.Value.String(); {
	case startsAsURL.MatchString(subject):
		c.warn(written.Start, "IN takes a NATS subject and not a URL, so this block can never match")
	case strings.HasPrefix(subject, wire.AsidePrefix):
		c.warn(written.Start, "what is set aside does not come back as a document, so this block can never match; read %s with a NATS client", subject)
	case strings.HasPrefix(subject, wire.Root) && !strings.HasPrefix(subject, wire.OutPrefix):
		c.warn(written.Start, "of the server's own subjects a block can read only those that start with %s, so this one can never match", wire.OutPrefix)
	}
}

func (c *checker) warnOfRoute(to []*syntax.Item) {
	if len(to) > 0 && to[0].Text != nil && startsAsURL.MatchString(to[0].Text.Value.String()) {
		c.warn(to[0].Text.Start, "TO only adds tokens to the subject %s<subscription>, so nothing will be sent to this URL", wire.OutPrefix)
	}
}

// warnOfSearchInText is for a variable that is written as content, and elsewhere as what can only be text.
func (c *checker) warnOfSearchInText(name syntax.Word, col *column) {
	if col.forms&asElement == 0 && col.forms&(asName|asAttribute|asComputed) != 0 {
		c.warn(name.At, "%s is also an attribute, a name or a LET's value, so it is text, and a pattern IN it finds nothing", name.Text)
	}
}

// warnOfBareTime looks for a duration that is added to a document's text, or taken from it.
func (c *checker) warnOfBareTime(e *syntax.Expr, s site) {
	if e.Op != plan.Add && e.Op != plan.Subtract {
		return
	}
	for i, operand := range e.Args {
		if name, isText := c.documentText(operand, s); isText && c.isDuration(e.Args[1-i]) && (i == 0 || e.Op == plan.Add) {
			c.warn(startOf(operand), "%s is read as a number if it can be, which is wrong for a time such as 20260302 or Unix milliseconds; "+
				"write time(%[1]s), or number(%[1]s) if it is one", name)
		}
	}
}

// documentText returns the variable whose text e is, if that comes straight from a document.
func (c *checker) documentText(e *syntax.Expr, s site) (string, bool) {
	if e.Op == plan.Call && len(e.Args) > 0 && slices.Contains([]string{"coalesce", "first", "last", "min", "max"}, e.Text) {
		return c.documentText(e.Args[0], s)
	}
	if e.Op != plan.Read || isBlock(e) {
		return "", false
	}
	v := c.find(e.Text, s.scope)
	return e.Text, v != plan.NoVar && c.columns[v].forms&asComputed == 0
}

func (c *checker) isDuration(e *syntax.Expr) bool {
	switch e.Op {
	case plan.Constant:
		return e.Constant.Use == syntax.UseNumber && hasUnit(c.source, e.Constant)
	case plan.Multiply, plan.Negate:
		return slices.ContainsFunc(e.Args, c.isDuration)
	case plan.Add, plan.Subtract:
		return c.isDuration(e.Args[0]) && c.isDuration(e.Args[1])
	}
	return false
}

func hasUnit(source *syntax.Source, number *syntax.Constant) bool {
	text := strings.ToLower(source.Text[number.Start:number.End])
	return !strings.HasPrefix(text, "0x") && strings.ContainsAny(text[len(text)-1:], "smhd")
}

func (c *checker) warnOfKeylessOnce() {
	if c.query.OncePer == nil || len(c.Plan.OnceBy) > 0 {
		return
	}
	var names []syntax.Word
	for _, out := range c.query.Outputs {
		if out.Key != nil {
			names = namesIn(names, out.Key, false)
		}
		for _, item := range append([]*syntax.Item{out.Item}, out.To...) {
			if item != nil {
				names = variablesOf(names, item)
			}
		}
	}
	if i := slices.IndexFunc(names, func(name syntax.Word) bool { return name.Text[0] == '$' }); i >= 0 {
		c.warn(c.query.OncePer.At, "ONCE PER has no key, so a result for one %s holds back those for all others; for one of each, write BY %[1]s", names[i].Text)
	}
}
