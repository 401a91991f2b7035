package xpaths

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// The generator keeps clear of where libxml2 departs from the standard: following:: from an attribute, the digits
// of a fraction, and the order of text among elements. It has no namespaces, for which our rule differs on purpose.
func TestAgainstXmllint(t *testing.T) {
	if _, err := exec.LookPath("xmllint"); err != nil {
		t.Skip("xmllint is not installed")
	}
	const documents, perDocument = 25, 200
	g, telling := generator{Rand: rand.New(rand.NewPCG(14, 1))}, 0
	for range documents {
		g.elements = 0
		document := g.element(3)
		sources := make([]string, perDocument)
		for i := range sources {
			sources[i] = g.question()
		}
		var v Evaluator
		d := scan(t, document)
		for i, want := range askXmllint(t, document, sources) {
			if got, err := v.String(mustCompile(t, sources[i]), d, 0); got != want || err != nil {
				t.Fatalf("in %s\n%s is %q, %v; want %q", document, sources[i], got, err, want)
			}
			if !strings.HasPrefix(want, "0 ") {
				telling++
			}
		}
	}
	if telling < documents*perDocument/2 {
		t.Errorf("only %d questions found anything", telling)
	}
}

// askXmllint returns the string value of each expression.
func askXmllint(t *testing.T, document string, sources []string) []string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "in.xml")
	if err := os.WriteFile(file, []byte(document), 0o600); err != nil {
		t.Fatal(err)
	}
	output, err := exec.CommandContext(t.Context(), "xmllint", "--xpath", "concat("+strings.Join(sources, ",'~',")+",'~')", file).CombinedOutput()
	answers := strings.Split(string(output), "~")
	if err != nil || len(answers) != len(sources)+1 {
		t.Fatalf("%v: %s", err, output)
	}
	return answers[:len(sources)]
}

type generator struct {
	*rand.Rand
	elements int
}

func (g *generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

// element numbers the elements in the attribute n.
func (g *generator) element(depth int) string {
	g.elements++
	name := g.pick("a", "b")
	text := fmt.Sprintf(`<%s n="%d"%s>`, name, g.elements, g.pick("", ` k="1"`, ` k="2"`, ` k=" x y" xml:lang="en-GB"`))
	for range 1 + g.IntN(4) {
		if depth > 0 && g.IntN(4) > 0 {
			text += g.element(depth - 1)
		} else {
			text += g.pick("1", "2", " ", "é", "<!--c-->", "<?p 3?>")
		}
	}
	return text + "</" + name + ">"
}

// question is an expression that does not depend on where it starts.
func (g *generator) question() string {
	path := g.pick("//", "//", "/*/", "/descendant::*/") + g.path(2)
	switch g.IntN(6) {
	case 0:
		path = "(" + path + " | //" + g.path(1) + ")" + g.predicates(1)
	case 1:
		path = "(" + path + ")" + g.predicates(1) + "/" + g.path(1)
	case 2:
		return "string(" + strings.ReplaceAll(g.value(), "#", path) + ")"
	}
	return strings.ReplaceAll("concat(count(#), ' ', sum(#/@n), ' ', #/@n, ' ', (#)[last()]/@n, ' ', name(#), ' ', #/@k)", "#", path)
}

func (g *generator) path(depth int) string {
	path := g.step(depth)
	for range g.IntN(3) {
		path += g.pick("/", "/", "//") + g.step(depth)
	}
	return path
}

func (g *generator) step(depth int) string {
	axis := g.pick("", "", "", "", "descendant::", "descendant::", "descendant-or-self::", "self::", "parent::", "ancestor::",
		"ancestor-or-self::", "following::", "following-sibling::", "preceding::", "preceding-sibling::")
	return axis + g.pick("a", "b", "*", "*") + g.predicates(depth)
}

func (g *generator) predicates(depth int) (all string) {
	for depth > 0 && g.IntN(3) == 0 {
		test := g.pick("1", "2", "last()", "last() - 1", "position() > 1", "position() mod 2 = 0", "@k", "@k = 1", "@n > 3", "lang('en')",
			"text()", "comment()", "node()[2][self::*]", "processing-instruction('p')", "count(@*) = 2", "..", "#", "not(#)", g.value())
		all += "[" + strings.ReplaceAll(test, "#", g.path(depth-1)) + "]"
	}
	return all
}

// value is an expression with # for a path.
func (g *generator) value() string {
	operand := func() string {
		return g.pick("#", "#/@k", "#/@n", "#/@n", "count(#)", "string(#/@k)", "not(#)", "2", "'1'", "''", "0 div 0")
	}
	if g.IntN(2) == 0 {
		return operand() + " " + g.pick("=", "=", "!=", "<", "<=", ">", ">=", "and", "or") + " " + operand()
	}
	return g.pick("#/@n + 1", "#/@n * -#/@k", "#/@n mod 3", "round(-#/@n div 2)", "floor(#/@n div 3)", "ceiling(#/@n div 3)", "#/@n div 0",
		"string-length(#)", "normalize-space(#)", "substring(#, 2)", "substring(#, 1.5, #/@k)", "substring-before(#, '2')",
		"substring-after(#, 1)", "translate(#, '1é1 ', 'xy')", "contains(#, #/@k)", "starts-with(#, 1)", "local-name(#/@*[last()])")
}
