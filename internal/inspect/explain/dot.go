package explain

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/internal/base/words"
)

// WriteDot draws plans as one Graphviz graph. Events flow from the blocks on the left to the outputs on the right.
func WriteDot(w io.Writer, plans []*Plan) {
	line(w, 0, "digraph exmlql {")
	line(w, 1, `rankdir=LR; fontname="sans-serif"; node [shape=box, fontname="sans-serif"]; edge [fontname="sans-serif"];`)
	for i, p := range plans {
		line(w, 1, fmt.Sprintf("subgraph cluster_%d {", i))
		line(w, 2, "label="+label(p.Subscription)+";")
		p.draw(w, fmt.Sprint("s", i))
		line(w, 1, "}")
	}
	line(w, 0, "}")
}

func (p *Plan) draw(w io.Writer, prefix string) {
	id := func(node int) string {
		if block := p.Nodes[node].Block; block >= 0 {
			return fmt.Sprint(prefix, "_block", block)
		}
		return fmt.Sprint(prefix, "_node", node)
	}
	out := prefix + "_out"
	for i, b := range p.Blocks {
		lines := slices.Concat([]string{b.Name, b.Pattern, labelled("IN ", b.Subject)}, b.Steps, []string{labelled("AT ", b.At)})
		line(w, 2, fmt.Sprintf("%s_block%d [label=%s];", prefix, i, label(lines...)))
		if !slices.ContainsFunc(p.Nodes, func(n Node) bool { return n.Block == i }) {
			line(w, 2, fmt.Sprintf(`%s_block%d -> %s [style=dotted, label="target"];`, prefix, i, out))
		}
	}
	for i, n := range p.Nodes {
		if n.Block >= 0 {
			continue
		}
		lines := append([]string{n.Text, n.modifiers(), labelled("by ", strings.Join(n.Keys, ", "))}, n.Predicates...)
		for _, kept := range n.Stores {
			lines = append(lines, "stores "+kept)
		}
		line(w, 2, fmt.Sprintf("%s [style=rounded, label=%s];", id(i), label(lines...)))
		for _, edge := range n.Operands {
			style := ""
			if edge.Guard != "" {
				style = " [style=dashed, label=" + label(edge.Guard) + "]"
			}
			line(w, 2, fmt.Sprintf("%s -> %s%s;", id(edge.Node), id(i), style))
		}
	}
	line(w, 2, fmt.Sprintf("%s [shape=note, label=%s];", out, label(slices.Concat(p.Then, p.Outputs)...)))
	line(w, 2, fmt.Sprintf("%s -> %s;", id(0), out))
}

func labelled(name, text string) string {
	if text == "" {
		return ""
	}
	return name + text
}

var dotEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")

// label quotes the lines that are not empty, flush left.
func label(lines ...string) string {
	var text strings.Builder
	for _, l := range lines {
		if l != "" {
			text.WriteString(dotEscaper.Replace(words.Printable(brief(l, longestCode))) + `\l`)
		}
	}
	return `"` + text.String() + `"`
}
