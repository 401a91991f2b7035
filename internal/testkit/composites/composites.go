// Package composites makes up nested composites, and documents for them, to compare two ways of running one.
package composites

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/exmlql/exmlqld/exmlql"
)

// Elements has a letter for each name of an element that a composite may read.
const Elements = "abcdef"

// Document has up to three elements with some of the names.
func Document(random *rand.Rand, names string) string {
	text := "<r>"
	for range 1 + random.IntN(4)/3*random.IntN(3) {
		values := ""
		for range 1 + random.IntN(8)/7*random.IntN(4) {
			values += fmt.Sprintf("<v>%d</v>", random.IntN(10))
		}
		text += fmt.Sprintf(`<%c k="%d">%s</%[1]c>`, names[random.IntN(len(names))], random.IntN(2), values)
	}
	return text + "</r>"
}

// Random returns a query whose windows are a few times a unit.
func Random(random *rand.Rand, unit time.Duration) string {
	for {
		g := generator{Rand: random, unit: unit, hasKey: random.IntN(3) > 0}
		text := g.query()
		if _, err := new(exmlql.Compiler).ParseOne("q", text); err == nil {
			return text
		}
	}
}

// Part returns some blocks, and a composite of them in parentheses that can stand in a larger one.
func Part(random *rand.Rand, unit time.Duration) (blocks, composite string) {
	for {
		g := generator{Rand: random, unit: unit}
		composite = fmt.Sprintf("(%s WITHIN %s %s)", g.operator(1), g.length(), g.context())
		blocks = strings.Join(g.blocks, ", ")
		if _, err := new(exmlql.Compiler).ParseOne("q", fmt.Sprintf("WHERE %s, <z/> #Z, #Z ; %s WITHIN 1h MERGE", blocks, composite)); err == nil {
			return blocks, composite
		}
	}
}

type generator struct {
	*rand.Rand
	unit   time.Duration
	hasKey bool
	blocks []string
}

func (g *generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g *generator) length() string { return fmt.Sprint((1+g.Int64N(4))*g.unit.Milliseconds(), "ms") }

func (g *generator) query() string {
	composite := g.operator(2)
	x, y := g.IntN(len(g.blocks)), g.IntN(len(g.blocks))
	predicate := g.pick("", "", "", fmt.Sprintf("$v%d <= $v%d, ", x, y))
	output := g.pick("MERGE", "MERGE", fmt.Sprintf("FORWARD #B%d", x),
		fmt.Sprintf("CONSTRUCT <r n={count(#B%d)} v={sum($v%d)} at={finish(#B%[1]d)}/>", x, y), fmt.Sprintf("CONSTRUCT <r x=$v%d y=$v%d/>", x, y))
	return fmt.Sprintf("WHERE %s, %s%s WITHIN %dms %s %s", strings.Join(g.blocks, ", "), predicate, composite, 6*g.unit.Milliseconds(), g.context(), output)
}

func (g *generator) context() string {
	return g.pick("", "", "", "RECENT", "CONTINUOUS", "CUMULATIVE", "EXCLUSIVE", "GLOBE LAST 2", "LAST 3")
}

func (g *generator) operand(depth int) string {
	if depth > 0 && g.IntN(4) > 0 && len(g.blocks) < 6 {
		return fmt.Sprintf("(%s %s %s)", g.operator(depth-1), g.pick("", "WITHIN "+g.length()), g.context())
	}
	n, key := len(g.blocks), ""
	if g.hasKey && g.IntN(8) > 0 {
		key = " k=$k"
	}
	name := Elements[n%len(Elements)]
	if g.IntN(6) == 0 {
		name = Elements[g.IntN(len(Elements))]
	}
	g.blocks = append(g.blocks, fmt.Sprintf("<%c%s><v>$v%d</></> #B%[3]d", name, key, n))
	return fmt.Sprint("#B", n)
}

// operator fills a form with an operand for each x, and a length for each d.
func (g *generator) operator(depth int) string {
	form := g.pick("x ; x", "x ; x", "x AND x", "x AND x", "x -> x", "x : x", "x || x", "x | x", "x{2}", "ANY(2, x, x, x)", "(x ⊥ x) x",
		"x ; NOT x ; x", "x ; x* ; x", "x ; x+ ; x", "x ; NOT x FOR d", "NOT x FOR d ; x", "x* EVERY d", "x* OVER d", "x* GAP d", "x ; x ; x")
	var text strings.Builder
	for _, c := range form {
		switch c {
		case 'x':
			text.WriteString(g.operand(depth - g.IntN(2)))
		case 'd':
			text.WriteString(g.length())
		default:
			text.WriteRune(c)
		}
	}
	return text.String()
}
