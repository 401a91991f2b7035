package syntax

import (
	"slices"
	"strings"
)

// Printer lays out the units of a Source. It changes only the white space between tokens and the
// case of keywords, and adds the commas that were left out, so it cannot change what a query means.
type Printer struct {
	Source string
	out    []byte
}

// Bytes returns what has been printed.
func (p *Printer) Bytes() []byte { return p.out }

// Declarations prints them in the order in which they were written.
func (p *Printer) Declarations(d Declarations) {
	var previous *Unit
	for _, u := range d.Units() {
		// Only namespaces may stand together with no blank line.
		if previous != nil && (!p.isNamespace(previous) || !p.isNamespace(u) || hasBlankLine(p.Source[previous.End:u.Start])) {
			p.out = append(p.out, '\n')
		}
		p.unit(u)
		previous = u
	}
}

func (p *Printer) isNamespace(u *Unit) bool { return p.Source[u.Tokens[0].Start]&^0x20 == 'N' }

// Units returns the declarations in the order in which they were written.
func (d *Declarations) Units() []*Unit {
	units := make([]*Unit, 0, len(d.Namespaces)+len(d.Functions))
	for _, n := range d.Namespaces {
		units = append(units, &n.Unit)
	}
	for _, f := range d.Functions {
		units = append(units, &f.Unit)
	}
	slices.SortFunc(units, func(a, b *Unit) int { return a.Start - b.Start })
	return units
}

// Query prints a query, after a blank line if it is not the first unit.
func (p *Printer) Query(q *Query) {
	if len(p.out) > 0 {
		p.out = append(p.out, '\n')
	}
	p.unit(&q.Unit)
}

func (p *Printer) unit(u *Unit) {
	before := &Token{End: u.Start}
	for i := range u.Tokens {
		t := &u.Tokens[i]
		if gap := p.Source[before.End:t.Start]; i > 0 || gap != "" {
			p.gap(gap, before, t)
		}
		p.out, before = t.appendTo(p.out, p.Source), t
	}
	p.comments(p.Source[before.End:u.End], &Token{layout: leads})
	p.out = append(p.out, '\n')
}

// gap prints what stands between two tokens.
func (p *Printer) gap(gap string, before, t *Token) {
	space, afterComment := p.comments(gap, t)
	staysClose := t.layout&tightBefore != 0 && t.layout&leads == 0 && !afterComment
	switch {
	case t.layout&newLine != 0 || strings.Contains(space, "\n") && !staysClose:
		p.breakLine(space, t.column())
	case t.layout&inContent != 0 && space == "":
	case t.layout&inContent != 0 || afterComment || t.layout&tightBefore == 0 && before.layout&tightAfter == 0:
		p.out = append(p.out, ' ')
	}
}

// comments prints the comments in the gap before t, and returns the white space after the last.
func (p *Printer) comments(gap string, t *Token) (space string, found bool) {
	for ; ; found = true {
		rest := strings.TrimLeft(gap, whiteSpace)
		if space = gap[:len(gap)-len(rest)]; rest == "" {
			return space, found
		}
		switch column := t.column(); {
		case strings.Contains(space, "\n"):
			if t.layout&closes != 0 {
				column += levelIndent
			}
			p.breakLine(space, column)
		case len(p.out) > 0 && p.out[len(p.out)-1] != '\n' && (space != "" || t.layout&inContent == 0):
			p.out = append(p.out, ' ')
		}
		length := lineLength(rest)
		if inside, isXML := strings.CutPrefix(rest, "<!--"); isXML {
			length = len("<!--") + strings.Index(inside, "-->") + len("-->")
		}
		p.out, gap = append(p.out, strings.TrimRight(rest[:length], whiteSpace)...), rest[length:]
	}
}

// breakLine starts a new line at a column. Of the blank lines in space it keeps one.
func (p *Printer) breakLine(space string, column int32) {
	if p.out = append(p.out, '\n'); hasBlankLine(space) {
		p.out = append(p.out, '\n')
	}
	for range column {
		p.out = append(p.out, ' ')
	}
}

func hasBlankLine(space string) bool { return strings.Count(space, "\n") > 1 }

// column is where t stands if it starts a line.
func (t *Token) column() int32 {
	if t.layout&leads == 0 {
		return t.indent + levelIndent
	}
	return t.indent
}
