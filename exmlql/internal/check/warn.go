package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/exmlql/exmlqld/exmlql/internal/syntax"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

func (c *checker) warn(at int, format string, args ...any) {
	c.Warnings = append(c.Warnings, &syntax.Mistake{At: at, Message: fmt.Sprintf(format, args...)})
}

// warnOfDoubts adds the warnings that need the whole plan, and puts all of them in order.
func (c *checker) warnOfDoubts() {
	c.warnOfVariables()
	c.warnOfWindow()
	c.warnOfKeylessOnce()
	c.root.walk(c.warnOfNode)
	if late := c.query.Late; late != nil && !c.Plan.DocumentTime {
		c.warn(late.At, "LATE has no effect without AT; to take a block's time from its document, write #A AT $time")
	}
	// A function that is called twice gives its warnings twice.
	slices.SortFunc(c.Warnings, func(a, b *syntax.Mistake) int { return cmp.Or(a.At-b.At, cmp.Compare(a.Message, b.Message)) })
	c.Warnings = slices.CompactFunc(c.Warnings, func(a, b *syntax.Mistake) bool { return *a == *b })
}

func (c *checker) warnOfVariables() {
	spellings := map[string]string{}
	for _, col := range c.columns {
		if !strings.HasPrefix(col.Name, "$") {
			continue
		}
		other := cmp.Or(spellings[foldName(col.Name)], col.Name)
		switch spellings[foldName(col.Name)] = other; {
		case other != col.Name:
			c.warn(col.at, "%s differs from %s only in case, so they are two variables", col.Name, other)
		case !col.repeated && !strings.HasPrefix(col.Name, "$_"):
			c.warn(col.at, "%s is used only once; if that is meant, call it $_%s", col.Name, col.Name[1:])
		}
	}
}

// warnOfCurlyQuotes looks at a pattern's text, where they are no mistake of syntax and only keep it from matching.
func (c *checker) warnOfCurlyQuotes(text *syntax.Constant) {
	if text == nil {
		return
	}
	written := text.Value.String()
	first, size := utf8.DecodeRuneInString(written)
	last, _ := utf8.DecodeLastRuneInString(written[size:])
	if strings.ContainsRune(syntax.CurlyQuotes, first) && strings.ContainsRune(syntax.CurlyQuotes, last) {
		c.warn(text.Start, `%c is a curly quote, so it is part of the text to match; to quote a text, write the straight quote "`, first)
	}
}

func (c *checker) warnOfWindow() {
	var first *node
	c.root.walk(func(n *node) {
		if first == nil && n.Window == plan.Forever && (n.pairs() && !n.HasLifetimes() || n.Op == plan.Repeat || n.Op == plan.Session && n.Period == plan.Forever) {
			first = n
		}
	})
	switch {
	case first == nil:
	case len(c.query.Composites) == 0:
		c.warn(first.word.At, "there is no window, so an event can be stored for ever; write a composite such as #A AND #B WITHIN 5m")
	default:
		c.warn(first.word.At, "there is no window, so an event can be stored for ever; end the composite with WITHIN and a duration")
	}
}

func (c *checker) warnOfNode(n *node) {
	// A SCHEDULE needs no key.
	kinds := len(n.blocks.where(func(b int) bool { return c.blocks[b].Schedule == nil }))
	if n.pairs() && kinds > 1 && !n.sharesKey() {
		c.warn(n.word.At, "these blocks share no key, so any event of one pairs with any of another; to correlate them, write one variable in each")
	}
	for _, g := range n.guards {
		if len(varSet(g.operand.Keys).intersection(n.Keys)) == 0 && len(g.Predicates) == 0 && kinds > 1 {
			c.warn(g.link.At, "%s shares no key with the events around it, so every one of its events counts", syntax.Brief(g.link.Text))
		}
	}
	if (n.Op == plan.Concatenation || n.Op == plan.Parallel) && !c.givesIntervals(n) {
		instead := map[plan.Op]string{plan.Concatenation: "->", plan.Parallel: "AND"}[n.Op]
		c.warn(n.word.At, "%s needs intervals that overlap, and an event is an instant unless it is published with a start or has AT … TO; %s does not care", n.word.Text, instead)
	}
	if n.Op == plan.Repeat && n.Last != 0 && n.Last < n.Count {
		c.warn(n.word.At, "LAST %d keeps too few to ever make {%d}", n.Last, n.Count)
	}
}

func (n *node) sharesKey() bool {
	var seen varSet
	for _, operand := range n.operands {
		if len(seen.intersection(operand.Keys)) > 0 {
			return true
		}
		seen = seen.union(operand.Keys)
	}
	return false
}

// givesIntervals reports whether the query itself gives some operand of n a length.
func (c *checker) givesIntervals(n *node) bool {
	return slices.ContainsFunc(n.operands, func(o *node) bool {
		return o.Op != plan.Leaf && o.Op != plan.Either || o.Op == plan.Leaf && c.blocks[o.Block].To != nil || c.givesIntervals(o)
	})
}

// warnOfRepeats looks for a CONSTRUCT that sends a message for each of the rows which the query gathers.
func (c *checker) warnOfRepeats(written *syntax.Output, item *plan.Item) {
	if written.Text != "CONSTRUCT" || skolemID(written.Item) != nil {
		return
	}
	gathered, aggregated := c.gatheredBlocks(), aggregatedIn(nil, item)
	for _, name := range variablesOf(nil, written.Item) {
		col := c.columns[c.lookUp(name, c.top)]
		if !col.Key && (slices.ContainsFunc(col.binders, gathered.has) || slices.Contains(aggregated, col.id)) {
			c.warn(name.At, "the result is built once for each %s; for one result, put that part in {EACH …} or an aggregate, and for several write SPLIT", name.Text)
			return
		}
	}
}

// gatheredBlocks returns those of which one detection can hold several events.
func (c *checker) gatheredBlocks() (gathered set[int]) {
	c.root.walk(func(n *node) {
		switch cumulative := n.pairs() && n.Context == plan.Cumulative; {
		case n.Op == plan.Repeat || n.Op == plan.Every || n.Op == plan.Session || n.Op == plan.Over || cumulative && (n.Op == plan.Any || n.Op == plan.Parallel):
			gathered = gathered.union(n.blocks)
		case cumulative:
			gathered = gathered.union(n.operands[0].blocks)
		}
		for _, g := range n.guards {
			if g.Kind != plan.None {
				gathered = gathered.union(g.operand.blocks)
			}
		}
	})
	return gathered
}

// aggregatedIn appends each variable that is the whole operand of an aggregate in an item.
func aggregatedIn(vars []plan.Var, item *plan.Item) []plan.Var {
	if item.Expr != nil {
		item.Expr.Visit(func(e *plan.Expr) {
			if e.Op == plan.Aggregated && len(e.Args) > 0 && e.Args[0].Op == plan.Read {
				vars = append(vars, e.Args[0].Var)
			}
		})
	}
	for _, a := range item.Attrs {
		for _, part := range a.Parts {
			vars = aggregatedIn(vars, part)
		}
	}
	for _, inner := range item.Items {
		vars = aggregatedIn(vars, inner)
	}
	return vars
}

// MayWarnOfConstants reports whether q may have a warning that another query of its shape has not.
// It must cover every warning that looks at an ordinary constant.
func (n Needed) MayWarnOfConstants(source *syntax.Source, q *syntax.Query) (may bool) {
	n.eachParam(&q.Unit, func(k *syntax.Constant) {
		switch k.Use {
		case syntax.UseNumber:
			may = may || hasUnit(source, k)
		case syntax.UseSubject, syntax.UseRoute:
			may = may || strings.Contains(k.Value.String(), ":") || strings.HasPrefix(k.Value.String(), wire.Root)
		default:
			may = may || strings.ContainsAny(k.Value.String(), syntax.CurlyQuotes)
		}
	})
	return may
}
