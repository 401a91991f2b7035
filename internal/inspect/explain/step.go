package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/internal/base/words"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/table"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// mostEntries bounds the entries of a table that are searched for one that nearly matches.
const mostEntries = 1000

// whyStepFails explains a step that leaves none of some rows. It speaks of the first.
func (q *inquest) whyStepFails(s *plan.Step, rows []event.Row) cause {
	switch s.Kind {
	case plan.Filter:
		return cause{kind: MissFilter, pos: s.Pos, text: q.verdict(s.Expr, rows, nil)}
	case plan.Let, plan.LetEach:
		text := fmt.Sprintf("%s gives no parts, as %s", q.step(s), q.valueOf(s.Expr, rows[0]))
		if len(s.Given) > 0 {
			text = fmt.Sprintf("%s only tests %s, which is already %s, while %s", q.step(s), q.variable(s.Var), q.cell(rows[0], s.Var), q.valueOf(s.Expr, rows[0]))
		}
		return cause{kind: MissFilter, pos: s.Pos, text: text}
	case plan.InTable:
		return q.whyTableFails(s, rows[0])
	}
	p, from, scope := q.probeFor(s, rows[0], q.page), q.page.starts(s.Pattern), top
	var ref *event.Ref
	switch s.Kind {
	case plan.InVariable:
		ref = rows[0][s.Var].Ref
		if ref == nil || ref.Form == event.AsValue {
			return cause{kind: MissElement, pos: s.Pos, text: q.variable(s.Var) + " is missing, so there is nothing to search in"}
		}
	case plan.InView:
		q.matcher.Begin()
		q.faults = nil
		refs := q.matcher.Open(s, rows[0])
		if len(refs) == 0 {
			why := strings.Join(q.faults, "")
			return cause{kind: MissElement, pos: s.Pos, text: q.briefStep(s) + " has nothing to search in: " + cmp.Or(why, q.valueOf(s.Expr, rows[0]))}
		}
		ref = refs[0]
	}
	if ref != nil {
		p.page = &page{Document: q.arena.Tree(ref.Source)}
	}
	if ref != nil && s.View == plan.AsXML {
		from = p.page.starts(s.Pattern)
	} else if ref != nil {
		from, scope = []int32{ref.Element}, ref.Element
	}
	ends := p.page.follow(s.Pattern.Path, from, p.work)
	if ref != nil && ref.Form == event.AsElement {
		// The path may also start with the element itself.
		p.page.chosen = scope
		around := p.page.follow(s.Pattern.Path, []int32{p.page.Elements[scope].Parent}, p.work)
		ends = append(ends, slices.DeleteFunc(around, func(e int32) bool { return e < scope || e >= p.page.end(scope) })...)
	}
	found := p.search(s.Pattern, ends)
	switch {
	case s.Not && found != top:
		return cause{kind: MissForbidden, pos: s.Pos, text: fmt.Sprintf("%s is there, which %s forbids", p.page.pathOf(found), q.briefStep(s))}
	case s.Not || found != top:
		return cause{kind: MissUnknown, pos: s.Pos, text: q.briefStep(s) + " leaves no rows"}
	case p.best == nil:
		c := p.whyNoElement(s.Pattern, from, scope)
		p.best = &c
	}
	p.best.text = q.briefStep(s) + " finds nothing: " + p.best.text
	return *p.best
}

func (q *inquest) briefStep(s *plan.Step) string { return brief(q.step(s), longestCode) }

func (q *inquest) probeFor(s *plan.Step, row event.Row, page *page) *probe {
	p := newProbe(q.query, page, s.Pattern, &q.budget)
	for _, v := range s.Given {
		if p.bound[v] = (finding{text: row[v].Text, isGiven: true}); row[v].Missing() {
			p.bound[v] = finding{text: absent}
		}
	}
	return p
}

// search returns the first of some elements at which a pattern matches, or top.
func (p *probe) search(pattern *plan.Pattern, elements []int32) int32 {
	for _, e := range withoutTop(elements) {
		if p.matches(pattern, e, func() bool { return true }) {
			return e
		}
	}
	return top
}

func (q *inquest) whyTableFails(s *plan.Step, row event.Row) cause {
	t, given := q.in.Tables[s.Table], keyOf(q.Plan, row, s.Given)
	c := cause{kind: MissTable, pos: s.Pos, text: fmt.Sprintf("table %s has no %s%s", s.Table, brief(q.pattern(s.Pattern), longestCode), given.with())}
	if t.Len() == 0 {
		c.text = fmt.Sprintf("table %s is empty, or was never loaded", s.Table)
		if others := slices.Sorted(maps.Keys(q.in.Tables)); len(others) > 0 {
			c.text += "; there is only " + someOf(others)
		}
		return c
	}
	var nearest *probe
	var nearestKey, culprit string
	searched := 0
	t.From("", func(entry *table.Entry) bool {
		p := q.probeFor(s, row, &page{Document: entry.Source.Tree})
		starts := p.page.starts(s.Pattern)
		if found := p.search(s.Pattern, p.page.follow(s.Pattern.Path, starts, p.work)); found != top {
			culprit = fmt.Sprintf("the entry %s of table %s has %s", quote(entry.Key), s.Table, p.page.pathOf(found))
		} else if p.best == nil {
			absent := p.whyNoElement(s.Pattern, starts, top)
			p.best = &absent
		}
		if culprit == "" && (nearest == nil || p.isNearerThan(nearest)) {
			nearest, nearestKey = p, entry.Key
		}
		searched++
		return culprit == "" && searched < mostEntries
	})
	switch {
	case s.Not && culprit == "":
		c.kind, c.text = MissForbidden, fmt.Sprintf("table %s has a match%s, which %s forbids", s.Table, given.with(), q.briefStep(s))
	case s.Not:
		c.kind, c.text = MissForbidden, fmt.Sprintf("%s%s, which %s forbids", culprit, given.with(), q.briefStep(s))
	case nearest != nil && (nearest.best.isAlike || !nearest.best.isJoin):
		c.text += fmt.Sprintf("; in the entry %s, %s", quote(nearestKey), nearest.best.text)
	case len(given) < len(s.Given):
		c.text += ", as a value that it joins on is missing"
	default:
		c.text += "; it holds " + words.Count(t.Len(), "document")
	}
	return c
}

func (p *probe) isNearerThan(other *probe) bool {
	return p.furthest > other.furthest || p.furthest == other.furthest && p.best.isAlike && !other.best.isAlike
}

func (q *inquest) cell(row event.Row, v plan.Var) string {
	if row[v].Missing() {
		return "missing"
	}
	return quote(row[v].Text)
}

// valueOf gives `lower($a) is missing and $a is missing`, with any fault.
func (q *inquest) valueOf(e *plan.Expr, row event.Row) string {
	q.faults = nil
	text := listOf(q.facts(nil, e, row, nil), "and")
	if text == "" {
		text = "it is " + q.expr(e)
	}
	return text + aside(strings.Join(q.faults, ""))
}

// whyNoKey explains rows that have passed every step, and so can only lack a key or a time.
func (q *inquest) whyNoKey(e int32, rows []event.Row) *cause {
	isMissing := func(row event.Row) func(plan.Var) bool { return func(v plan.Var) bool { return row[v].Missing() } }
	if slices.ContainsFunc(rows, func(row event.Row) bool { return !slices.ContainsFunc(q.Keys, isMissing(row)) }) {
		return nil
	}
	v := q.Keys[slices.IndexFunc(q.Keys, isMissing(rows[0]))]
	c := &cause{kind: MissKey, pos: q.Pos, text: fmt.Sprintf("at %s, the key %s is missing, and an event needs all its keys", q.page.pathOf(e), q.variable(v))}
	for _, s := range q.Steps {
		if s.Kind == plan.Let && s.Var == v {
			c.pos, c.text = s.Pos, c.text+": "+q.valueOf(s.Expr, rows[0])
		}
	}
	return c
}
