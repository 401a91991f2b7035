package syntax

import (
	"cmp"
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

// contextWords is indexed by plan.Context.
var contextWords = []string{
	plan.Chronicle: "CHRONICLE", plan.Recent: "RECENT", plan.Continuous: "CONTINUOUS",
	plan.Cumulative: "CUMULATIVE", plan.Globe: "GLOBE", plan.Exclusive: "EXCLUSIVE",
}

// seesComposite reports whether, after any ( and NOT, a block variable or ANY comes next.
func (p *Parser) seesComposite() bool {
	for ahead := p.scanner; ; {
		switch {
		case ahead.skip() == '(':
			ahead.at++
		case ahead.seesKeyword("NOT"):
			ahead.at += len("NOT")
		default:
			return ahead.byteAt(0) == '#' || ahead.seesKeyword("ANY")
		}
	}
}

func (p *Parser) composite() *Composite { return p.modifiers(p.either()) }

// modifiers reads the WITHIN, LAST and context that end c. Those that it has inside parentheses stand.
func (p *Parser) modifiers(c *Composite) *Composite {
	var own Composite
	for {
		word, at := p.peekKeyword(), p.at
		var twice bool
		switch {
		case p.keyword("WITHIN", 0):
			twice, own.Within = own.Within != nil, p.duration(word)
		case p.keyword("LAST", 0):
			twice, own.Last = own.Last != 0, p.integer(word, 1, 0)
		case word == "CONTEXT" || slices.Contains(contextWords, word):
			word, twice, own.Context = "a context", own.Context != nil, p.context()
		default:
			c.Within, c.Last, c.Context = cmp.Or(c.Within, own.Within), cmp.Or(c.Last, own.Last), cmp.Or(c.Context, own.Context)
			p.wantEndOfComposite(&own)
			return c
		}
		if twice {
			Fail(at, "%s is given twice; to give an inner expression its own, put that in parentheses", word)
		}
	}
}

func (p *Parser) wantEndOfComposite(own *Composite) {
	switch word := p.peekKeyword(); {
	case word == "FOR" || word == "UNTIL":
		Fail(p.at, "%s follows a guard, as in #A ; NOT #B FOR 5m or #A ; #B* FOR 5m; to bound a whole composite, write WITHIN", word)
	case word == "EVERY" || word == "OVER" || word == "GAP":
		Fail(p.at, "%s follows a collection, as in #A* %[1]s 1m", word)
	case word == "WHILE":
		Fail(p.at, "WHILE follows a collection, as in #A+ WHILE $x > previous($x)")
	case (own.Within != nil || own.Last != 0 || own.Context != nil) && (p.sees(";") || p.sees("->") || p.sees("|") || word == "AND" || word == "OR"):
		Fail(p.at, "WITHIN, LAST and a context end an expression; to go on after them write parentheses, as in (#A ; #B WITHIN 5m) ; #C")
	case p.sees("*") || p.sees("+") || p.sees("{"):
		Fail(p.at, "a term takes only one of NOT, *, + and {n}; write parentheses, as in NOT (#A{3})")
	}
}

// context reads a parameter context, if one comes next.
func (p *Parser) context() *Context {
	announced := p.keyword("CONTEXT", 0)
	word := p.peekKeyword()
	kind := slices.Index(contextWords, word)
	if kind >= 0 {
		return &Context{Word{p.take(len(p.peekWord()), keyword, 0).At, word}, plan.Context(kind)}
	}
	if announced {
		p.expected("RECENT, EXCLUSIVE, GLOBE, CHRONICLE, CONTINUOUS or CUMULATIVE after CONTEXT")
	}
	return nil
}

func (p *Parser) either() *Composite {
	c := p.both()
	for p.punct("|", 0) || p.punct("∇", 0) || p.keyword("OR", 0) {
		c = &Composite{Word: p.lastWord(), Op: plan.Either, Operands: []*Composite{c, p.both()}}
	}
	return c
}

func (p *Parser) both() *Composite {
	c := p.chain()
	for {
		switch {
		case p.punct("||", 0):
			c = &Composite{Word: p.lastWord(), Op: plan.Parallel, Operands: []*Composite{c, p.chain()}}
		case p.keyword("AND", 0):
			c = &Composite{Word: Word{p.lastWord().At, "AND"}, Op: plan.Any, Count: 2, Operands: []*Composite{c, p.chain()}}
		default:
			return c
		}
	}
}

func (p *Parser) chain() *Composite {
	links := []*Link{p.link(Word{})}
	for p.punct(";", 0) || p.punct(":", 0) || p.punct("->", 0) {
		links = append(links, p.link(p.lastWord()))
	}
	if len(links) == 1 && !links[0].IsGuard {
		return links[0].Operand
	}
	return &Composite{Word: Word{At: links[0].At}, Op: plan.Sequence, Links: links}
}

func (p *Parser) link(joint Word) *Link {
	p.skip()
	l := &Link{At: p.at, Joint: joint, IsGuard: true}
	negated := p.keyword("NOT", 0)
	switch l.Operand = p.primary(); {
	case negated:
		l.Guard = plan.None
	case p.punct("*", tightBefore):
		l.Guard = plan.Collect
	case p.punct("+", tightBefore):
		l.Guard = plan.Some
	case p.punct("{", tight):
		p.repetition(l)
	default:
		l.IsGuard = false
	}
	if l.Text = p.text[l.At:p.lastEnd()]; l.IsGuard {
		p.guardLimit(l)
	}
	return l
}

// repetition reads the rest of {n}, or of {n,m}, which is a collection.
func (p *Parser) repetition(l *Link) {
	brace, least := p.lastWord(), 1
	p.skip()
	if strings.HasPrefix(value.Trim(p.rest()[quantityLength(p.rest()):]), ",") {
		least = 0
	}
	l.Least = p.integer("a repetition", least, 0)
	l.IsCounted = p.punct(",", tight)
	switch {
	case !l.IsCounted:
		l.IsGuard, l.Operand = false, &Composite{Word: brace, Op: plan.Repeat, Operands: []*Composite{l.Operand}, Count: l.Least}
	case p.skip() != '}':
		l.Most = p.integer("the most repetitions", max(l.Least, 1), 0)
	}
	if l.Guard = plan.Some; l.Least == 0 {
		l.Guard = plan.Collect
	}
	p.wantPunct("}", tightBefore, "after the number of repetitions")
}

// guardLimit reads where a guard ends, and its WHILE, in either order.
func (p *Parser) guardLimit(l *Link) {
	for {
		word, at := p.peekKeyword(), p.at
		switch {
		case l.Guard == plan.None && slices.Contains([]string{"EVERY", "OVER", "GAP", "WHILE"}, word):
			Fail(at, "NOT cannot have %s; write %s FOR and a duration", word, Brief(l.Text))
		case l.While == nil && p.keyword("WHILE", 0):
			l.While = p.expr()
		case l.Limit.Text == "OVER" && l.Hop == nil && p.keyword("EVERY", 0):
			l.Hop = p.duration(word)
		case l.Limit.Text == "EVERY" && word == "OVER":
			Fail(at, "OVER comes before EVERY, as in %s OVER 3m EVERY 1m", Brief(l.Text))
		case l.Limit.Text != "" || !slices.Contains([]string{"FOR", "UNTIL", "EVERY", "OVER", "GAP"}, word):
			return
		default:
			p.keyword(word, 0)
			l.Limit = Word{at, word}
			p.limit(l)
		}
	}
}

func (p *Parser) limit(l *Link) {
	switch word := l.Limit.Text; {
	case word == "UNTIL":
		l.Until = p.sum()
	case word == "EVERY" && p.seesKeyword("SCHEDULE"):
		l.Schedule = p.schedule()
	default:
		l.Length = p.duration(word)
	}
}

// schedule reads SCHEDULE and its text, if that comes next.
func (p *Parser) schedule() *Word {
	if !p.keyword("SCHEDULE", 0) {
		return nil
	}
	text := p.quoted(`a schedule such as "0 9 * * *"`)
	return &text
}

// maxTerms bounds the places where a composite names a block, and so the size of its graph.
const maxTerms = 256

func (p *Parser) primary() *Composite {
	if p.skip() == '#' {
		if p.terms++; p.terms > maxTerms {
			Fail(p.at, "a composite can have at most %d terms", maxTerms)
		}
		return &Composite{Word: p.block("in the composite"), Op: plan.Leaf}
	}
	p.enter()
	defer p.leave()
	if p.keyword("ANY", 0) {
		return p.anyOf()
	}
	if !p.punct("(", tightAfter) {
		if p.seesVariable('$') {
			Fail(p.at, "a composite holds only blocks; write a test of values as a condition of its own, after a comma")
		}
		p.expected("a block such as #A")
	}
	c := p.either()
	if p.punct("⊥", 0) || p.punct("_|_", 0) {
		c = &Composite{Word: p.lastWord(), Op: plan.Timing, Operands: []*Composite{c, p.either()}}
		p.wantPunct(")", tightBefore, "and a third operand, as in (#A ⊥ #B) #C")
		c.Operands = append(c.Operands, p.primary())
		return c
	}
	p.modifiers(c).Grouped = true
	p.wantPunct(")", tightBefore, "or an operator in the composite")
	return c
}

func (p *Parser) anyOf() *Composite {
	c := &Composite{Word: Word{p.lastWord().At, "ANY"}, Op: plan.Any}
	p.wantPunct("(", tight, "after ANY, as in ANY(2, #A, #B, #C)")
	c.Count = p.integer("ANY", 1, 0)
	count := p.lastWord()
	for p.comma() {
		c.Operands = append(c.Operands, p.composite())
	}
	p.wantPunct(")", tightBefore, "or a comma in ANY")
	if c.Count > len(c.Operands) {
		Fail(count.At, "ANY wants %d of its operands, but has only %d", c.Count, len(c.Operands))
	}
	return c
}
