package syntax

import (
	"math"
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

var (
	optionWords = []string{"BY", "LATE", "HAVING", "ONCE", "PRIORITY", "ORDER", "ZONE"}
	outputKinds = map[string]plan.OutputKind{
		"CONSTRUCT": plan.Construct, "SPLIT": plan.Construct, "FORWARD": plan.Forward, "TRIGGER": plan.Trigger,
		"MERGE": plan.Merge, "SET": plan.Set, "DELETE": plan.Delete,
	}
)

func (p *Parser) peekKeyword() string { return strings.ToUpper(p.peekWord()) }

func isClause(word string) bool {
	_, isOutput := outputKinds[word]
	return isOutput || slices.Contains(optionWords, word)
}

func endsComposite(word string) bool {
	return word == "WITHIN" || word == "LAST" || word == "CONTEXT" || slices.Contains(contextWords, word)
}

func (p *Parser) query() *Query {
	q := &Query{}
	q.Tokens = p.tokens[:0]
	p.begin(&q.Unit)
	if p.keyword("SUBSCRIPTION", clause) {
		q.Name = p.name("the subscription")
		if strings.EqualFold(q.Name.Text, "WHERE") && !p.seesKeyword("WHERE") && !p.seesKeyword("CONSTRUCT") {
			Fail(q.Name.At, "SUBSCRIPTION needs a name before WHERE")
		}
	}
	if p.seesKeyword("CONSTRUCT") {
		p.wrapped = q
		q.Outputs = append(q.Outputs, p.output())
		if p.wrapped != nil {
			Fail(q.Outputs[0].At, "a query that starts with CONSTRUCT needs its WHERE inside, as in CONSTRUCT <all>{WHERE <a>$x</> CONSTRUCT <b>$x</>}</>")
		}
	} else {
		p.head(q, clause)
	}
	for out := p.output(); out != nil; out = p.output() {
		q.Outputs = append(q.Outputs, out)
	}
	p.wantEnd(q)
	p.end()
	p.tokens = q.Tokens
	return q
}

// head reads the conditions and options of a query.
func (p *Parser) head(q *Query, l layout) {
	p.skip()
	q.At = p.at
	p.wantKeyword("WHERE", l, "to start the query")
	q.Where = p.conditions(l & newLine)
	p.options(q, l)
}

// wantEnd makes sure that nothing follows q but another subscription.
func (p *Parser) wantEnd(q *Query) {
	p.refuseLimit()
	switch word := p.peekKeyword(); {
	case p.at == len(p.text) || word == "SUBSCRIPTION" && q.Name.Text != "":
	case word == "SUBSCRIPTION" || word == "WHERE" && q.Name.Text == "":
		Fail(q.At, "a file with several queries must name each; write SUBSCRIPTION and a name before this WHERE")
	case word == "WHERE":
		Fail(p.at, "a file with several queries must name each; write SUBSCRIPTION and a name before this WHERE")
	case word == "NAMESPACE" || word == "FUNCTION":
		Fail(p.at, "%s must come before the first query of the file", word)
	case slices.Contains(optionWords, word):
		Fail(p.at, "%s must come before %s", word, q.Outputs[0].Text)
	case endsComposite(word):
		Fail(p.at, "%s must end a composite, as in #A ; #B %[1]s%s", word, map[string]string{"WITHIN": " 5m", "LAST": " 3", "CONTEXT": " RECENT"}[word])
	case word == "REPLACE" || word == "REMOVE":
		Fail(p.at, "%s comes after the blocks of a FORWARD and before any TO, as in FORWARD #A REPLACE $x WITH 0 REMOVE $y", word)
	case word == "GROUP":
		Fail(p.at, "there is no GROUP BY; write BY for one detection to each value, or {EACH BY $x …} to group inside a result")
	case len(q.Outputs) > 0:
		p.expected("another output or the end of the query")
	case q.Tokens[len(q.Tokens)-1].indent == 0:
		p.expected("another option, or an output such as CONSTRUCT")
	default:
		p.expected("a comma and another condition, or a clause such as CONSTRUCT")
	}
}

// conditions reads what follows WHERE. Each condition but the first has the layout between.
func (p *Parser) conditions(between layout) (w Where) {
	outer := p.indent
	p.indent += conditionIndent
	for p.next = leads; ; p.next = between | leads {
		wasSource := p.condition(&w)
		if p.comma() {
			continue
		}
		if !wasSource || !p.seesCondition() {
			break
		}
		p.record(p.lastEnd(), p.lastEnd(), comma, tightBefore)
	}
	p.indent = outer
	return w
}

func (p *Parser) seesCondition() bool {
	word := p.peekKeyword()
	if word == "" {
		c := p.byteAt(0)
		return isDigit(c) || strings.IndexByte(`<!$#("'-`, c) >= 0 && !p.sees("</") && !p.sees("->")
	}
	return word == "NOT" || word == "LET" || word == "XPATH" || word == "SCHEDULE" || !isClause(word) && p.afterWord() == '('
}

// afterWord returns the first byte of what follows the next word.
func (p *Parser) afterWord() byte {
	ahead := p.scanner
	ahead.at += wordLength(ahead.rest())
	return ahead.skip()
}

func (p *Parser) condition(w *Where) (wasSource bool) {
	switch c := p.skip(); {
	case c == '<' || p.seesKeyword("NOT") && p.afterWord() == '<' || (p.seesKeyword("XPATH") || p.seesKeyword("SCHEDULE")) && p.afterWord() != '(':
		b := p.source()
		if b.Subject != nil && b.Block.Text == "" && len(w.Bindings) > 0 {
			p.unit.ComparesSubjects = true
		}
		w.Bindings = append(w.Bindings, b)
		return true
	case p.sees("!<"):
		Fail(p.at, "! is for a child inside a pattern; before a whole pattern write NOT")
	case p.seesKeyword("LET"):
		w.Bindings = append(w.Bindings, p.let())
	case p.seesComposite():
		w.Composites = append(w.Composites, p.composite())
	case endsComposite(p.peekKeyword()) && p.afterWord() != '(':
		Fail(p.at, "%s must end a composite, with no comma before it, as in #A ; #B WITHIN 5m RECENT", p.peekKeyword())
	case c == 0 || isClause(p.peekKeyword()) && p.afterWord() != '(':
		p.expected("a condition, such as the pattern <order/>")
	default:
		w.Predicates = append(w.Predicates, p.expr())
	}
	return false
}

func (p *Parser) source() *Binding {
	b := &Binding{At: p.at}
	if p.keyword("XPATH", 0) {
		path := p.quoted("an XPath expression")
		p.unit.Prefixes = append(p.unit.Prefixes, PrefixesIn(path.Text)...)
		if b.XPath = &path; p.keyword("ELEMENT_AS", 0) {
			b.As = p.variable("after ELEMENT_AS")
		}
	} else if b.Schedule = p.schedule(); b.Schedule == nil {
		b.Not = p.keyword("NOT", 0)
		p.skip()
		b.Pattern = p.pattern(true)
	}
	if p.keyword("IN", 0) {
		switch {
		case b.Schedule != nil:
			Fail(p.lastWord().At, "a SCHEDULE reads no documents, so it cannot have IN")
		case p.skip() == '$' && b.XPath == nil:
			b.In = p.variable("after IN")
		case b.XPath == nil && p.keyword("TABLE", 0):
			b.Table = p.name("a table")
		case b.XPath == nil && p.peekWord() != "" && p.afterWord() == '(':
			p.view(b)
		case b.XPath == nil && !isQuote(p.skip()):
			p.expected("a subject in quotes, a variable or TABLE after IN")
		default:
			b.Subject = p.subject()
		}
	}
	if p.skip() == '#' {
		b.Block = p.block("as the pattern's name")
		if p.keyword("AT", 0) {
			if b.From = p.sum(); p.keyword("TO", 0) {
				b.To = p.sum()
			}
		}
	}
	p.wantEndOfSource(b)
	return b
}

func (p *Parser) view(b *Binding) {
	name := p.take(len(p.peekWord()), builtin, 0)
	b.View = plan.View(strings.ToLower(name.Text))
	if !slices.Contains([]plan.View{plan.AsXML, plan.AsRDF, plan.AsNodes, plan.ByID}, b.View) {
		Fail(name.At, "a pattern can be IN xml(…), rdf(…), nodes(…) or id(…); for XML in the text that %s gives, write xml(%[1]s(…))", Brief(name.Text))
	}
	b.View = plan.View(strings.Clone(string(b.View)))
	p.punct("(", tight)
	b.Viewed = p.expr()
	p.wantPunct(")", tightBefore, "after the one argument of "+string(b.View))
}

func (p *Parser) wantEndOfSource(b *Binding) {
	switch word := p.peekKeyword(); {
	case word == "AT" && b.Block.Text == "":
		Fail(p.at, "AT needs the block to have a name; write #A AT …")
	case word == "IN" && b.Block.Text != "":
		Fail(p.at, "IN must come before %s", b.Block.Text)
	case word == "ELEMENT_AS" || word == "CONTENT_AS" && b.XPath == nil:
		Fail(p.at, "%s must come straight after the element, before any ?, IN or block name", word)
	case b.Block.Text != "" && (p.sees(";") || p.sees("->") || p.sees("|") || word == "AND"):
		Fail(p.at, "%[1]s names the pattern before it; the composite is a condition of its own, as in <a/> %[1]s, <b/> #Next, %[1]s ; #Next", b.Block.Text)
	}
}

// PrefixesIn returns each name that stands before a colon in an XPath expression.
func PrefixesIn(xpath string) (prefixes []string) {
	for xpath != "" {
		n := xmlNameLength(xpath, false)
		if n > 0 && strings.HasPrefix(xpath[n:], ":") {
			prefixes = append(prefixes, xpath[:n])
		}
		xpath = xpath[max(n, 1):]
	}
	return prefixes
}

func (p *Parser) let() *Binding {
	b := &Binding{At: p.at}
	p.keyword("LET", 0)
	b.Var = p.variable("after LET")
	if b.Each = p.keyword("IN", 0); !b.Each {
		p.wantPunct("=", 0, "or IN after LET "+b.Var.Text)
	}
	b.Let = p.expr()
	return b
}

func (p *Parser) options(q *Query, l layout) {
	var seen []string
	for word := p.peekKeyword(); slices.Contains(optionWords, word); word = p.peekKeyword() {
		if slices.Contains(seen, word) {
			Fail(p.at, "%s is written twice; a query has at most one", word)
		}
		seen = append(seen, word)
		if word == "ORDER" {
			q.Order = p.order(l)
			continue
		}
		switch p.keyword(word, l); word {
		case "BY":
			q.By = list(&p.scanner, p.variable, "after BY")
		case "LATE":
			q.Late = p.duration(word)
		case "ZONE":
			q.Zone = p.quoted("a time zone")
			p.constant(value.OfText(q.Zone.Text), UseString, 1).Literal = true
		case "HAVING":
			q.Having = p.expr()
		case "ONCE":
			p.wantKeyword("PER", 0, "after ONCE")
			q.OncePer = p.duration("ONCE PER")
		case "PRIORITY":
			q.Priority = p.integer(word, math.MinInt32, 0)
		}
	}
}

func (p *Parser) order(l layout) (o Order) {
	if !p.keyword("ORDER", l) {
		return o
	}
	if p.sees("-") {
		p.take(1, plain, tight)
	}
	p.wantKeyword("BY", 0, "after ORDER")
	for more := true; more; more = p.comma() {
		key := OrderKey{Expr: p.expr()}
		switch word := p.peekKeyword(); word {
		case "DESC", "DESCENDING", "ASC", "ASCENDING":
			p.keyword(word, 0)
			key.Descending = word[0] == 'D'
		}
		o.Keys = append(o.Keys, key)
	}
	if p.keyword("LIMIT", 0) {
		o.Limit = p.integer("LIMIT", 1, 0)
	}
	return o
}

func (p *Parser) refuseLimit() {
	if p.seesKeyword("LIMIT") {
		Fail(p.at, "LIMIT must come straight after ORDER-BY, which says which rows are the first")
	}
}

func (p *Parser) subquery(l layout, isEnclosed bool) *Subquery {
	p.enter()
	defer p.leave()
	p.wantKeyword("WHERE", l, "to start the subquery")
	s := &Subquery{Where: p.conditions(l & newLine)}
	s.Order = p.order(l)
	s.Items = p.construction(l, isEnclosed)
	return s
}

// construction reads the CONSTRUCT of a subquery. One that is not enclosed cannot have sub-blocks, as braces after it are its parent's.
func (p *Parser) construction(l layout, isEnclosed bool) []*Item {
	p.refuseLimit()
	p.wantKeyword("CONSTRUCT", l, "after the conditions of a subquery")
	items := []*Item{p.item("CONSTRUCT")}
	if isEnclosed {
		items = append(items, p.subBlocks()...)
	}
	return items
}

// output reads an output clause, if one comes next.
func (p *Parser) output() *Output {
	word := p.peekKeyword()
	kind, ok := outputKinds[word]
	if !ok {
		return nil
	}
	out := &Output{Word: Word{p.at, word}, Kind: kind}
	switch p.keyword(word, clause); kind {
	case plan.Construct:
		out.Item, out.SubBlocks = p.item(word), p.subBlocks()
	case plan.Forward:
		out.Blocks = list(&p.scanner, p.block, "after FORWARD")
		out.Edits = p.edits()
	case plan.Trigger:
		out.Blocks, out.Context = []Word{p.block("after TRIGGER")}, p.context()
		if p.keyword("FOR", 0) {
			out.For = p.duration("FOR")
		}
		out.Edits = p.edits()
	case plan.Merge:
		if p.skip() == '#' {
			out.Blocks = list(&p.scanner, p.block, "after MERGE")
		}
		if p.keyword("INTO", 0) {
			p.skip()
			out.Into = p.xmlName("an element's name after INTO", 0)
		}
	default:
		p.tableChange(out)
		return out
	}
	if p.keyword("TO", 0) {
		out.To = p.route()
	}
	return out
}

func (p *Parser) edits() (all []Edit) {
	for {
		var names []Word
		var with, test *Expr
		switch {
		case p.keyword("REPLACE", 0):
			names = []Word{p.variable("after REPLACE")}
			p.wantKeyword("WITH", 0, "and the new value after REPLACE "+names[0].Text)
			with = p.expr()
		case p.keyword("REMOVE", 0):
			names = list(&p.scanner, p.variable, "after REMOVE")
		default:
			return all
		}
		if p.keyword("IF", 0) {
			test = p.expr()
		}
		for _, name := range names {
			all = append(all, Edit{name, with, test})
		}
	}
}

func (p *Parser) tableChange(out *Output) {
	out.Table = p.name("a table")
	p.wantPunct("[", tight, "and a key after the table's name")
	out.Key = p.expr()
	p.wantPunct("]", tightBefore, "after the key")
	if out.Kind == plan.Delete {
		return
	}
	p.wantPunct("=", 0, "and an element after the key")
	if p.skip() != '<' {
		p.expected("an element to store, such as <seen id=$id/>")
	}
	if out.Item = p.element(); p.keyword("FOR", 0) {
		out.For = p.duration("FOR")
	}
}
