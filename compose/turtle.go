package compose

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/exmlql/exmlqld/compose/internal/form"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

const turtlePrefixes = `@prefix ev: <urn:exmlql:vocabulary:> .
@prefix service: <http://www.daml.org/services/owl-s/1.2/Service.owl#> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
`

var patternClasses = map[plan.Op]string{
	plan.Leaf: "PrimitiveEvent", plan.Sequence: "Sequence", plan.FollowedBy: "FollowedBy", plan.Concatenation: "Concatenation",
	plan.Parallel: "Overlap", plan.Any: "Any", plan.Either: "Or", plan.Timing: "Timing", plan.Repeat: "Repetition",
}

// WriteTurtle writes the services that a filter chooses as RDF. As in OWL-S, each
// presents a profile, which has its pattern, and supports a grounding, which says where it is.
func (c *Catalog) WriteTurtle(w io.Writer, f Filter) error {
	t := &turtle{Writer: bufio.NewWriter(w)}
	t.printf("%s", turtlePrefixes)
	for s := range c.Search(f, "") {
		t.service(s, c.entries[s.Name].exact)
	}
	return t.Flush()
}

// turtle writes nested descriptions. A failure to write shows in Flush.
type turtle struct {
	*bufio.Writer
	depth int
}

func (t *turtle) printf(format string, args ...any) { fmt.Fprintf(t, format, args...) }

func (t *turtle) property(name, object string) {
	t.printf(" ;\n%s%s %s", strings.Repeat("  ", t.depth+1), name, object)
}

// blank writes a node with no name, of a class, whose properties describe writes.
func (t *turtle) blank(class string, describe func()) {
	t.printf("[ a ev:%s", class)
	t.depth++
	describe()
	t.depth--
	t.printf(" ]")
}

func (t *turtle) nested(property, class string, describe func()) {
	t.property(property, "")
	t.blank(class, describe)
}

func (t *turtle) service(s Service, p *form.Pattern) {
	class := "ComplexEventService"
	if p.IsPrimitive() {
		class = "PrimitiveEventService"
	}
	t.printf("\n<urn:exmlql:service:%s> a service:Service, ev:%s", url.PathEscape(s.Name), class)
	t.property("ev:name", literal(s.Name))
	t.property("ev:declared", strconv.FormatBool(s.Declared))
	t.nested("service:supports", "EventGrounding", func() {
		t.property("ev:location", literal(s.Location))
		if !s.Declared {
			t.property("ev:protocol", literal("NATS"))
		}
		t.property("ev:format", literal("application/xml"))
	})
	t.nested("service:presents", "EventProfile", func() { t.profile(s, p) })
	t.printf(" .\n")
}

func (t *turtle) profile(s Service, p *form.Pattern) {
	t.property("ev:type", literal(s.Type))
	for _, path := range s.Payload {
		t.property("ev:payload", literal(path))
	}
	if s.Rate != nil {
		t.property("ev:eventsPerSecond", literal(strconv.FormatFloat(*s.Rate, 'g', -1, 64))+"^^xsd:double")
	}
	for _, key := range slices.Sorted(maps.Keys(s.Labels)) {
		t.nested("ev:label", "Label", func() {
			t.property("ev:key", literal(key))
			t.property("ev:value", literal(s.Labels[key]))
		})
	}
	if s.Query != "" {
		t.property("ev:query", literal(s.Query))
		t.property("ev:canonical", literal(p.Text))
		t.property("ev:pattern", "")
		t.pattern(p.Root)
	}
}

func (t *turtle) pattern(n *form.Node) {
	class, known := patternClasses[n.Op]
	if n.IsConjunction() {
		class = "And"
	} else if !known {
		class = "Pattern"
	}
	t.blank(class, func() {
		if !known || n.Op == plan.Leaf {
			t.property("ev:text", literal(n.String()))
		}
		if class == "Repetition" || class == "Any" {
			t.property("ev:cardinality", strconv.Itoa(n.Count))
		}
		t.conditions(n)
		t.patterns("ev:operands", n.Operands)
		t.patterns("ev:guards", n.Guards)
	})
}

func (t *turtle) conditions(n *form.Node) {
	window, last, context := n.Modes()
	if window != plan.Forever {
		t.property("ev:window", `"PT`+strconv.FormatFloat(window.Seconds(), 'f', -1, 64)+`S"^^xsd:duration`)
	}
	if last != 0 {
		t.property("ev:last", strconv.Itoa(last))
	}
	if len(n.Operands) > 1 && n.Op != plan.Either || n.Op == plan.Repeat {
		t.property("ev:context", literal(context))
	}
	for _, test := range n.Tests() {
		t.property("ev:filter", literal(test))
	}
}

func (t *turtle) patterns(property string, all []*form.Node) {
	if len(all) == 0 {
		return
	}
	t.property(property, "(")
	t.depth++
	for _, n := range all {
		t.printf("\n%s", strings.Repeat("  ", t.depth+1))
		t.pattern(n)
	}
	t.depth--
	t.printf(" )")
}

// literal quotes a text. Bytes that are no UTF-8 become U+FFFD, as Turtle holds only characters.
func literal(text string) string {
	var b strings.Builder
	b.WriteByte('"')
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			b.WriteString(`\` + string(r))
		case r == '\n':
			b.WriteString(`\n`)
		case unicode.IsControl(r):
			fmt.Fprintf(&b, `\u%04X`, r)
		default:
			b.WriteRune(r)
		}
	}
	return b.String() + `"`
}
