package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

const (
	primitiveEvents = 10
	// mostTerms is the language's limit on the places where a composite names a block.
	mostTerms = 256
	// mostRepetitions and operatorShare are our choices: the paper gives only the height and degree.
	mostRepetitions = 5
	operatorShare   = 0.7
)

// A patternGenerator makes random patterns of sequences, conjunctions, alternatives and
// repetitions over ten primitive events, as the paper on composition does.
type patternGenerator struct {
	*rand.Rand
	height, degree int
	// reuse is the chance that a pattern takes in one of the earlier ones.
	reuse   float64
	earlier []randomPattern
}

type randomPattern struct {
	composite string
	nodes     int
}

// patternShapes gives the height and degree that come nearest to a mean number of nodes.
var patternShapes = map[int][2]int{10: {3, 3}, 14: {3, 4}, 25: {4, 4}, 70: {5, 5}}

func newPatternGenerator(height, degree int) *patternGenerator {
	return &patternGenerator{Rand: rand.New(rand.NewPCG(1, 2)), height: height, degree: degree}
}

// sized returns n patterns whose mean number of nodes is size, by dropping those that would lead away from it.
func (g *patternGenerator) sized(n, size int) (all []randomPattern) {
	g.height, g.degree = patternShapes[size][0], patternShapes[size][1]
	for excess := 0; len(all) < n; {
		p := g.pattern()
		if next := excess + p.nodes - size; -2*size <= next && next <= 2*size {
			all, excess = append(all, p), next
			g.earlier = append(g.earlier, p)
		}
	}
	return all
}

func (g *patternGenerator) pattern() randomPattern {
	if len(g.earlier) > 0 && g.Float64() < g.reuse {
		return g.combine(g.earlier[g.IntN(len(g.earlier))], g.operand(1))
	}
	for {
		if p := g.operator(g.height); strings.Count(p.composite, "#") <= mostTerms {
			return p
		}
	}
}

func (g *patternGenerator) operand(height int) randomPattern {
	if height == 0 || g.Float64() >= operatorShare {
		return randomPattern{fmt.Sprint("#E", g.IntN(primitiveEvents)), 1}
	}
	return g.operator(height)
}

func (g *patternGenerator) operator(height int) randomPattern {
	operands := make([]randomPattern, 2+g.IntN(g.degree-1))
	for i := range operands {
		operands[i] = g.operand(height - 1)
	}
	return g.combine(operands...)
}

// combine counts a repetition as the paper does: one node over a sequence of operands.
func (g *patternGenerator) combine(operands ...randomPattern) randomPattern {
	texts, nodes := make([]string, len(operands)), 1
	for i, operand := range operands {
		texts[i], nodes = operand.composite, nodes+operand.nodes
	}
	joints := []string{" ; ", " AND ", " | "}
	if kind := g.IntN(len(joints) + 1); kind < len(joints) {
		return randomPattern{"(" + strings.Join(texts, joints[kind]) + ")", nodes}
	}
	return randomPattern{fmt.Sprintf("((%s){%d})", strings.Join(texts, " ; "), 2+g.IntN(mostRepetitions-1)), nodes}
}

func (p randomPattern) query() string {
	var text strings.Builder
	text.WriteString("WHERE ")
	for i := range primitiveEvents {
		if strings.Contains(p.composite, fmt.Sprint("#E", i)) {
			fmt.Fprintf(&text, "<e%d/> #E%[1]d, ", i)
		}
	}
	return text.String() + p.composite
}
