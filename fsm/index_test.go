package fsm

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/data/eval"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/match"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/testkit/proptest"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
	"github.com/exmlql/exmlqld/internal/xml/xpaths"
)

// The index passes over no block that would match if it were tried, nor one that would report a fault.
func TestAgainstTryingEveryBlock(t *testing.T) {
	var tried, matched, faulted, passedOver int
	proptest.Check(t, 120, func(t *rapid.T) {
		f, live := NewFilters(), map[string]rule{}
		for range 6 {
			for _, r := range proptest.Draw(t, "rules", generateRules) {
				f.Remove(r.name)
				delete(live, r.name)
				if r.text == "" {
					continue
				}
				if err := f.Add(r.name, r.text); err != nil {
					t.Fatalf("%s: %v", r.text, err)
				}
				live[r.name] = r
			}
			document := proptest.Draw(t, "document", generateRecord)
			source := scanned(t, document)
			candidates := f.index.Find(source, false)
			for _, name := range slices.Sorted(maps.Keys(live)) {
				b := f.byName[name]
				matches, faults := try(b, source)
				faults = faults && live[name].keepsFaults
				isCandidate := slices.ContainsFunc(candidates, func(c Candidate) bool { return c.Block == b })
				if (matches || faults) && !isCandidate {
					t.Fatalf("%s\nis passed over on %s\nmatches: %v, faults: %v", live[name].text, document, matches, faults)
				}
				tried, matched, faulted, passedOver = tried+1, matched+oneIf(matches), faulted+oneIf(faults), passedOver+oneIf(!isCandidate)
			}
		}
		for name := range live {
			f.Remove(name)
		}
		if root := &f.index.inputs; root.entry != nil || root.deep != nil {
			t.Fatal("the index keeps something of the blocks that have gone")
		}
	})
	t.Logf("of %d tries, %d matched, %d faulted and %d were passed over", tried, matched, faulted, passedOver)
	if !t.Failed() && (10*matched < tried || 100*faulted < tried || 5*passedOver < tried) {
		t.Error("the generators are out of balance")
	}
}

func TestFindingAheadGivesTheSameCandidates(t *testing.T) {
	describe := func(candidates []Candidate) map[*Block]string {
		elements := map[*Block]string{}
		for _, c := range candidates {
			elements[c.Block] = fmt.Sprint(c.Elements)
		}
		return elements
	}
	proptest.Check(t, 40, func(t *rapid.T) {
		f, ahead := NewFilters(), []*Found{{}, {}, {}, {}, {}}
		for range 3 {
			for _, r := range proptest.Draw(t, "rules", generateRules) {
				f.Remove(r.name)
				if r.text != "" && f.Add(r.name, r.text) != nil {
					t.Fatal(r.text)
				}
			}
			var sources []event.Source
			for range ahead {
				sources = append(sources, *scanned(t, proptest.Draw(t, "document", generateRecord)))
			}
			f.index.Finder().FindAhead(ahead, sources)
			for i := range sources {
				got, ok := ahead[i].Candidates(f.index)
				if want := f.index.Find(&sources[i], false); !ok || !maps.Equal(describe(got), describe(want)) {
					t.Fatalf("%s has the candidates %v ahead of its turn, and %v in it", sources[i].Bytes, got, want)
				}
			}
		}
	})
}

func oneIf(b bool) int {
	if b {
		return 1
	}
	return 0
}

func scanned(t interface{ Fatal(...any) }, document string) *event.Source {
	source := &event.Source{Subject: "xml.in", Bytes: []byte(document), Tree: new(xmlscan.Document), Base: 1}
	if err := source.Tree.Scan(source.Bytes, "", nil); err != nil {
		t.Fatal(err)
	}
	return source
}

func try(b *Block, source *event.Source) (matches, faults bool) {
	arena := new(event.Arena)
	context := &eval.Context{Arena: arena, XPath: new(xpaths.Evaluator), Params: b.Params}
	context.OnFault = func(*plan.Expr, string, string) { faults = true }
	matcher := &match.Matcher{Arena: arena, Eval: context, MaxRows: event.DefaultRows}
	return len(matcher.Match(b.Shape.Block, source, []int32{0}).Occurrences) > 0, faults
}

// A rule with no text removes that of its name.
type rule struct {
	name, text  string
	keepsFaults bool
}

var (
	// These letters fold, compose and change their length in odd ways.
	syllables = []string{"a", "a", "a", "b", "b", "A", "ab", "k", "\u212a", "s", "\u017f", "i", "\u0130", "\u00df", "e", "\u0301", "\u00e9", "\u03a3", "\u03c2", " ",
		"aaaaaaaa", strings.Repeat("ab", 33)}
	amounts   = []string{"1", "2", "3", "4", "2.5", "-1", "0", "-0.001", "64", "9007199254740993"}
	addresses = []string{"10.0.0.1", "10.1.2.3", "::ffff:10.0.0.1", "fd00::1", "fe80::1%eth0", "192.168.0.1", "-"}
	networks  = []string{"10.0.0.0/8", "10.1.9.9/16", "10.0.0.1", "0.0.0.0/0", "::ffff:10.0.0.0/120", "fd00::/8", "::/0", "fe80::/10"}
)

func word(d proptest.Dice, most int, more ...string) (text string) {
	for range d.Between(1, most) {
		text += proptest.Pick(d, slices.Concat(more, syllables)...)
	}
	return text
}

func generateRecord(d proptest.Dice) string {
	amount := func() string { return proptest.Pick(d, append([]string{"n/a", " 1e0 "}, amounts...)...) }
	text := func() string {
		return word(d, 4, "<!---->") + proptest.Pick(d, "", "", "", strings.Repeat("ab", 1100)) + word(d, 3)
	}
	record := fmt.Sprintf(`<r x="%s" ip="%s"><s>%s</s><y>%s</y>`, amount(), proptest.Pick(d, addresses...), text(), amount())
	for range d.Between(0, 2) {
		record += fmt.Sprintf(`<t k="%s">%s</t><y>%s</y>`, word(d, 1), text(), amount())
	}
	return record + "</r>"
}

func generateRules(d proptest.Dice) (rules []rule) {
	for range d.Between(1, 20) {
		r := rule{name: fmt.Sprint("r", d.Between(1, 40))}
		switch {
		case d.OneIn(5):
		case d.OneIn(3):
			r.text = fmt.Sprintf(`WHERE XPATH "%s"`, generateXPath(d))
		default:
			r.text, r.keepsFaults = "WHERE <r x=$x ip=$ip><s>$s</><y>$y</><t>$t</>?</>", d.OneIn(2)
			for range d.Between(1, 3) {
				r.text += ", " + generateTest(d, 2, r.keepsFaults)
			}
			// Long lists are filed apart.
			for range 2 * oneIf(d.OneIn(4)) {
				r.text += fmt.Sprintf(`, like($s, "*%s*"%s)`, proptest.Pick(d, "aaaa", "abab", "baba"), strings.Repeat(`, "*none*"`, 12))
			}
		}
		rules = append(rules, r)
	}
	return rules
}

// generateTest leaves out the tests that may hide a fault, if it is to keep faults.
func generateTest(d proptest.Dice, depth int, keepsFaults bool) string {
	if depth > 0 && d.OneIn(2) {
		form := proptest.Pick(d, "(%s OR %s)", "(%s OR %s)", "(%s AND %s)", "(NOT (%s) AND %s)")
		return fmt.Sprintf(form, generateTest(d, depth-1, keepsFaults), generateTest(d, depth-1, keepsFaults))
	}
	text, number := proptest.Pick(d, "$s", "$s", "$t", "lower($s)", "upper($s)"), proptest.Pick(d, "$x", "$y")
	switch d.Between(0, 5+4*oneIf(!keepsFaults)) {
	case 0:
		return fmt.Sprintf(`contains(%s, "%s")`, text, word(d, 2))
	case 1:
		return fmt.Sprintf(`like(%s, "*%s*", "*%s*")`, text, word(d, 3, "*", "?"), word(d, 2))
	case 2:
		return fmt.Sprintf(`matches(%s, "%s%s")`, text, proptest.Pick(d, "", "(?i)", "(?m)"), generateRegexp(d, 3))
	case 3:
		return fmt.Sprintf(`in_cidr($ip, "%s", "%s")`, proptest.Pick(d, networks...), proptest.Pick(d, networks...))
	case 4:
		return fmt.Sprintf("(%s >= %s AND %[1]s <= %[3]s)", number, proptest.Pick(d, amounts...), proptest.Pick(d, amounts...))
	case 5:
		return fmt.Sprint(number, proptest.Pick(d, " < ", " <= ", " > ", " >= "), proptest.Pick(d, amounts...))
	case 6:
		return fmt.Sprintf(proptest.Pick(d, `starts_with(%s, "%s")`, `ends_with(%s, "%s")`, `%s = "%s"`), text, word(d, 2))
	case 7:
		return fmt.Sprintf(`like(%s, "%s")`, text, word(d, 4, "*", "*", "*", "*", "*", "*", "?"))
	case 8:
		return fmt.Sprint(number, " = ", proptest.Pick(d, amounts...))
	}
	return "$x * $y > 2"
}

func generateRegexp(d proptest.Dice, depth int) string {
	if depth == 0 || d.OneIn(4) {
		return word(d, 1, "^", "$", "^", "$", ".", "[ab]", "[^a]", `\b`, "[k-s]")
	}
	form := proptest.Pick(d, "%s%s", "%s%s", "(%s|%s)", "(%s)?%s", "%s(%s)*", "(%s)+%s", "(%s){0,2}%s", "(%s){2}%s")
	return fmt.Sprintf(form, generateRegexp(d, depth-1), generateRegexp(d, depth-1))
}

func generateXPath(d proptest.Dice) string {
	form := proptest.Pick(d, "/r[%s]", "/r[%s]", "//*[%s]", "r/t[%s]", "/r/s/..[%s]", "//t[1][%s]/@k", "/r/t/text()[%s]", "(//t)[%s]",
		"/r[%s] | //t[@k = 'a']", "/r/t/@k[%s]", "/descendant-or-self::node()[%s]", "%s")
	return fmt.Sprintf(form, generateXPathTest(d, 2))
}

func generateXPathTest(d proptest.Dice, depth int) string {
	if depth > 0 && d.OneIn(3) {
		form := proptest.Pick(d, "(%s or %s)", "(%s and %s)", "(not(%s) and %s)", "(%s) = (%s)", "*[%s][%s]")
		return fmt.Sprintf(form, generateXPathTest(d, depth-1), generateXPathTest(d, depth-1))
	}
	path := proptest.Pick(d, "s", "t", "y", ".", "@x", "@k", "t/@k", "//@k", "/r/y", ".//y", "s/text()", "text()", "./*", "../y", "(/)", "@*", "node()")
	switch d.Between(0, 3) {
	case 0:
		return fmt.Sprintf("%s(%s, '%s')", proptest.Pick(d, "contains", "contains", "starts-with", "ends-with"), path, word(d, 1, ""))
	case 1:
		return fmt.Sprintf(proptest.Pick(d, "%s = '%s'", "%s != '%s'", "'%[2]s' = %[1]s"), path, word(d, 1, amounts...))
	case 2:
		form := proptest.Pick(d, "(%s) %s %s", "%s %s '%s'", "%[3]s %[2]s %[1]s")
		return fmt.Sprintf(form, path, proptest.Pick(d, "=", "<", ">="), proptest.Pick(d, amounts...))
	}
	return "(" + path + ")"
}

// Of many blocks that differ in one test, only the one that matches is a candidate.
func TestCandidatesFollowMatches(t *testing.T) {
	const document = `<r x="7.5" y="500" ip="10.7.0.1"><id>C7</id><s>Leave parcel REF-007-12 here</s></r>`
	const pattern = `WHERE <r x=$x y=$y ip=$ip><s>$s</>?</>, `
	for _, form := range []string{
		pattern + `contains($s, "REF-%03d-")`,
		pattern + `contains(lower($s), "ref-%03d-")`,
		pattern + `like($s, "*parcel*ref-%03d-*", "none")`,
		pattern + `matches($s, "(?i)(ref|no)-%03d-[0-9]+")`,
		pattern + `$y > 5, in_cidr($ip, "10.%d.0.0/16") OR contains($s, "none")`,
		pattern + `$y >= 0, $y < 1000, $x >= %d, $x < %[1]d.9`,
		pattern + `$y >= 500, $y < 501, $x >= %d, $x < %[1]d.9`,
		pattern + `$x >= %d AND $x < %[1]d.9 OR $y < 0`,
		pattern + `like($s, "*here"` + strings.Repeat(`, "*else"`, 20) + `), like($s, "*-%03d-*"` + strings.Repeat(`, "none*"`, 15) + `)`,
		`WHERE XPATH "/r[id='C%d']"`,
		`WHERE XPATH "//s[contains(., 'REF-%03d-')]"`,
		`WHERE XPATH "/r[@x = %d.5]/id"`,
	} {
		x := NewIndex()
		var compiler exmlql.Compiler
		for n := range 100 {
			compiled, err := compiler.ParseOne("s", fmt.Sprintf(form, n))
			if err != nil {
				t.Fatal(err)
			}
			s := (*plan.Handle)(compiled).Subscription()
			x.Add(Compile(s.Plan, 0), s.Params, func() *Block { return &Block{Owner: n} })
		}
		if found := x.Find(scanned(t, document), false); len(found) != 1 || found[0].Block.Owner != 7 {
			t.Errorf("%s: %d candidates, want only number 7", form, len(found))
		}
	}
}

func TestFindersSearchAtOnce(t *testing.T) {
	const filters = 3000
	f := NewFilters()
	for i := range filters {
		if err := f.Add(fmt.Sprint("r", i), fmt.Sprintf(`WHERE <*.a><*.n>$n</></>, $n >= %d`, i)); err != nil {
			t.Fatal(err)
		}
	}
	var searching sync.WaitGroup
	for range 3 {
		var sources []event.Source
		var want []int
		// The run of small ones lets the marks shrink, and the last makes them grow again.
		for _, n := range slices.Concat([]int{filters - 1}, slices.Repeat([]int{0, 7}, 100), []int{filters / 2}) {
			sources, want = append(sources, *scanned(t, fmt.Sprintf("<a><a><n>%d</n><n>%[1]d</n></a></a>", n))), append(want, n+1)
		}
		searching.Go(func() {
			finder, found := f.index.Finder(), new(Found)
			for i := range sources {
				finder.FindAhead([]*Found{found}, sources[i:i+1])
				got := found.Listed()
				if len(got) != want[i] || slices.ContainsFunc(got, func(c Candidate) bool { return !slices.Equal(c.Elements, []int32{0, 1}) }) {
					t.Errorf("document %d: %d candidates, want %d at both <a>", i, len(got), want[i])
				}
			}
		})
	}
	searching.Wait()
}
