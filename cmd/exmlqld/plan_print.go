package main

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/exmlql/exmlqld/compose"
	"github.com/exmlql/exmlqld/internal/base/words"
)

// printField writes one line of a description, unless its value is empty.
func printField(w io.Writer, name, value string) {
	if value != "" {
		fmt.Fprintf(w, "  %-12s %s\n", name, words.Printable(value))
	}
}

func printPlan(w io.Writer, p placedPlan, isFirst bool) {
	if !isFirst {
		fmt.Fprintln(w)
	}
	fmt.Fprintln(w, p.Subscription)
	printField(w, "canonical", p.Canonical)
	printField(w, "equivalent", strings.Join(p.Equivalents, ", "))
	var reuses []string
	for _, r := range p.Reuse {
		reuses = append(reuses, r.Service+" ("+r.Kind+")")
	}
	printField(w, "reuses", strings.Join(reuses, ", "))
	traffic := printRate(p.Traffic.PerSecond)
	if len(p.Composition.Uses) > 0 {
		printField(w, "composition", p.Composition.Pattern)
		traffic += " alone, " + printRate(p.Composition.Traffic.PerSecond) + " composed"
	}
	if p.Traffic.Assumed || p.Composition.Traffic.Assumed {
		traffic += " (1/s assumed for each block with no known rate)"
	}
	printField(w, "traffic", traffic)
	printField(w, "placement", p.Placement)
	printAdvice(w, p.Plan)
}

func printAdvice(w io.Writer, p compose.Plan) {
	for i, a := range p.Advice {
		if i == 0 && a.Kind == "rewrite" {
			printField(w, "reduced", p.Reduced)
		}
		what := "reuse of " + a.Service
		switch a.Kind {
		case "rewrite":
			what = a.Rule
		case "equivalent":
			what = "replacement by " + a.Service
		}
		printField(w, "advice", what+" is not exact: "+a.Difference)
	}
}

// printRate keeps three digits, and never uses an exponent.
func printRate(perSecond float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(perSecond, 'g', 3, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64) + "/s"
}
