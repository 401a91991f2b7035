package compose

import (
	"fmt"
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/compose/internal/form"
	"github.com/exmlql/exmlqld/internal/base/apitype"
)

// Advice is a rewrite or a reuse that is right only if windows, keys and the using up of events are ignored.
// It has Kind, Rule, Service and Difference.
type Advice = apitype.Advice

// rules has the rewrites that can change detections. The special lift only follows from the others.
var rules = []struct {
	rule             form.Rule
	name, difference string
}{
	{form.LeadingLift, "sequential lift", "in (a ; b) ; c the inner window, context and predicates decide which a and b are paired, and in a ; b ; c those of the whole do"},
	{form.SequentialLift, "sequential lift", "a ; (b ; c) pairs b with c first, in its own window, and so can use up a b that came before a, which a ; b ; c never takes"},
	{form.SequentialMerge, "sequential merge", "a{n} takes each occurrence once and needs all its keys to agree, while in a ; … ; a one event can be stored in several places"},
	{form.ParallelLift, "parallel lift", "an inner node has a window, keys and stored events of its own, so its grouping decides which events are paired and used up"},
	{form.ParallelMerge, "parallel merge", "a AND a needs two events, and a | a detects each one twice"},
	{form.Covering, "covering", "AND needs an event for each operand, and | detects once for each operand that matches, even where one operand covers another"},
	{form.RepetitionalLift, "repetitional lift", "(a{m}){n} expires and slides in groups of m, and a{m×n} one by one"},
	{form.RepetitionalMerge, "repetitional merge", "a repetition of a ; … ; a can store one event in several places, and a{n} cannot"},
}

const (
	chainRule       = "completion"
	chainDifference = "a result is one step, after the others of its document, and a detection can give several results or none"
	partDifference  = "it pairs and uses up its operands without regard to the rest of this pattern"
	widerDifference = "it also pairs events that this pattern's filters leave out, which uses up their partners"
	keyDifference   = "this pattern joins or tells apart its events by more keys"
	clockDifference = "under AT, each subscription's clock follows all its own blocks, so other events are late"
	orderDifference = "one element can match several parallel operands, and then their order decides"
)

func (c *Catalog) advise(e *entry, exact *Plan) []Advice {
	advice := []Advice{}
	if !slices.Equal(e.exact.Completed, e.loose.Completed) {
		advice = append(advice, Advice{Kind: "rewrite", Rule: chainRule, Difference: chainDifference})
	}
	for _, r := range rules {
		if e.loose.Rules&r.rule != 0 {
			advice = append(advice, Advice{Kind: "rewrite", Rule: r.name, Difference: r.difference})
		}
	}
	others := map[string]Advice{}
	note := func(kind string, names []string, m *form.Match) {
		for _, name := range c.usableBy(e, names) {
			_, isEquivalent := slices.BinarySearch(exact.Equivalents, name)
			if _, isReused := slices.BinarySearch(exact.Reuses, name); !isReused && !isEquivalent {
				others[name] = Advice{Kind: kind, Service: name, Difference: difference(e, c.entries[name], m)}
			}
		}
	}
	note("equivalent", c.loose.Find(e.loose).Names, nil)
	for _, edge := range c.loose.Above(e.loose) {
		note("reuse", edge.Names, &edge.Matches[0])
	}
	return append(advice, sortedValues(others)...)
}

// difference says why e cannot take the results of another service as they are. The match is nil if their reduced forms are equal.
func difference(e, other *entry, m *form.Match) string {
	var causes []string
	add := func(holds bool, cause string) {
		if holds {
			causes = append(causes, cause)
		}
	}
	own, its := e.exact, other.exact
	add(own.Windows != its.Windows, fmt.Sprintf("it has %s, and this has %s", its.Windows, own.Windows))
	add(own.Contexts != its.Contexts, fmt.Sprintf("it has %s, and this has %s", its.Contexts, own.Contexts))
	if m != nil {
		add(m.Filtered, widerDifference)
		add(m.Rekeyed, keyDifference)
		add(its.DocumentTime, clockDifference)
		add(!m.Filtered && !m.IsDirect(), partDifference)
	}
	add(!slices.Equal(own.Completed, e.loose.Completed) || !slices.Equal(its.Completed, other.loose.Completed), chainDifference)
	for _, r := range rules {
		add(len(causes) == 0 && (e.loose.Rules|other.loose.Rules)&r.rule != 0, r.difference)
	}
	add(len(causes) == 0 && (own.Ordered || its.Ordered), orderDifference)
	add(len(causes) == 0, "its nodes are grouped otherwise, or have their windows and contexts in other places")
	return strings.Join(causes, "; and ")
}
