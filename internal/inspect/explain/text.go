package explain

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/exmlql/exmlqld/internal/base/words"
)

// line writes one line, on which a document's text cannot steer a terminal. A failure shows when w is flushed.
func line(w io.Writer, depth int, text string) {
	_, _ = io.WriteString(w, strings.Repeat("  ", depth)+words.Printable(text)+"\n")
}

func (p Place) suffix() string {
	if p.Line == 0 {
		return ""
	}
	return "  (" + p.String() + ")"
}

// WriteText writes an input for people, and then an empty line.
func (in *Input) WriteText(w io.Writer) {
	head := in.Subscription + ": " + in.Title
	if !in.Time.IsZero() {
		head += " at " + in.Time.Format(time.RFC3339Nano)
	}
	if in.Subject != "" {
		head += " on " + in.Subject
	}
	if in.Origin != "" {
		head += "  (" + in.Origin + ")"
	}
	line(w, 0, head)
	for _, o := range in.Occurrences {
		o.writeText(w, in)
	}
	if in.Omitted > 0 {
		line(w, 1, fmt.Sprintf("%d more are left out; pick some by their key", in.Omitted))
	}
	for _, n := range in.Notes {
		line(w, 1, n.Text+n.Place.suffix())
	}
	line(w, 0, "")
}

func (o *Occurrence) writeText(w io.Writer, in *Input) {
	head := o.Title
	switch {
	case o.Earlier && o.MemberCount > 0:
		head += ", from earlier,"
	case o.Element != "":
		head = strings.TrimSuffix(head, " of "+in.Title) + " matches " + o.Element
	}
	head = strings.TrimSuffix(head+o.Key.with(), ",")
	if !o.Start.Equal(o.Finish) {
		head += fmt.Sprintf(", from %s to %s", clockTime(o.Start, in.Time), clockTime(o.Finish, in.Time))
	} else if !o.Finish.Equal(in.Time) {
		head += ", at " + clockTime(o.Finish, in.Time)
	}
	line(w, 1, head)
	at := o.Finish
	for _, n := range o.Fate {
		text := n.Text + n.Place.suffix()
		if !n.Time.IsZero() && !n.Time.Equal(at) {
			text, at = "at "+clockTime(n.Time, at)+" it "+text, n.Time
		}
		if line(w, 2, text); n.XML != "" {
			line(w, 3, brief(strings.Join(strings.Fields(n.XML), " "), longestKey))
		}
	}
	if o.Waiting {
		line(w, 2, "is still stored at the end")
	}
}

// WriteText writes the inputs for people, and then what is still waiting.
func (x *Explanation) WriteText(w io.Writer) {
	for _, in := range x.Inputs {
		in.WriteText(w)
	}
	if x.Pending != nil {
		x.Pending.WriteHead(w)
		x.Pending.WriteText(w)
		if x.Pending.Next != "" {
			line(w, 1, fmt.Sprintf("and more, of %d in all; pick some by their key", x.Pending.Stored))
		}
	}
}

// WriteHead writes the line that goes before the first page.
func (p *Page) WriteHead(w io.Writer) {
	head := p.Subscription + ": still waiting"
	if len(p.Waiting) == 0 && p.Next == "" {
		head = p.Subscription + ": nothing is waiting"
	}
	if !p.Time.IsZero() {
		if head += " at " + p.Time.Format(time.RFC3339Nano); p.DocumentTime {
			head += " on the document clock"
		}
	}
	line(w, 0, head)
}

// WriteText writes a line for each thing that waits.
func (p *Page) WriteText(w io.Writer) {
	for _, waiting := range p.Waiting {
		line(w, 1, waiting.Text)
	}
}

// WriteText writes a plan for people.
func (p *Plan) WriteText(w io.Writer) {
	line(w, 0, "subscription "+p.Subscription)
	field(w, 1, "time", p.Time)
	field(w, 1, "keys", strings.Join(p.Keys, ", "))
	field(w, 1, "history", p.History)
	for _, b := range p.Blocks {
		line(w, 1, strings.TrimSuffix("block "+b.Name, " "+words.Block(""))+b.Place.suffix())
		field(w, 2, "matches", b.Pattern)
		field(w, 2, "on", b.Subject)
		field(w, 2, "then", b.Steps...)
		field(w, 2, "at", b.At)
		field(w, 2, "keys", strings.Join(b.Keys, ", "))
		field(w, 2, "keeps", strings.Join(b.Keeps, ", "))
	}
	p.writeNode(w, 1, 0)
	field(w, 1, "then", p.Then...)
	field(w, 1, "output", p.Outputs...)
}

func field(w io.Writer, depth int, name string, values ...string) {
	for _, value := range values {
		if value != "" {
			line(w, depth, fmt.Sprintf("%-9s%s", name, value))
		}
	}
}

func (p *Plan) writeNode(w io.Writer, depth, number int) {
	n := p.Nodes[number]
	if n.Block >= 0 && n.Window == "" && len(n.Predicates) == 0 {
		return
	}
	line(w, depth, n.Operator+" "+n.Text+n.Place.suffix())
	field(w, depth+1, "by", strings.Join(n.Keys, ", "))
	field(w, depth+1, "context", n.modifiers())
	field(w, depth+1, "where", n.Predicates...)
	field(w, depth+1, "stores", n.Stores...)
	for _, edge := range n.Operands {
		p.writeNode(w, depth+1, edge.Node)
	}
}

func (n *Node) modifiers() string {
	text := n.Context
	if n.Window != "" {
		text += " WITHIN " + n.Window
	}
	if n.Last > 0 {
		text += fmt.Sprint(" LAST ", n.Last)
	}
	return strings.TrimSpace(text)
}
