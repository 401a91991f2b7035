package compose_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/exmlql/exmlqld/compose"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/testkit/proptest"
)

const onceEach = "CONSTRUCT <found/>"

// A trial is some queries by name, and documents to run them on.
type trial struct {
	queries map[string]string
	history []core.Document
}

func (x trial) GoString() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(x.queries)) {
		fmt.Fprintf(&text, "\n%s: %s", name, x.queries[name])
	}
	for _, d := range x.history {
		fmt.Fprintf(&text, "\n%d [%v, %v] %s", d.Sequence, d.Start.Sub(epoch), d.Finish.Sub(epoch), d.XML)
	}
	return text.String()
}

// catalog leaves out the queries that the language refuses.
func (x trial) catalog() *compose.Catalog {
	c := compose.NewCatalog(nil)
	for name, query := range x.queries {
		_ = c.Put(compose.Service{Name: name, Query: query})
	}
	return c
}

// run returns the results of some of the queries, or nil if one of them meets a limit.
func (x trial) run(t *rapid.T, names ...string) map[string][]core.Result {
	results, isCut := map[string][]core.Result{}, false
	e := core.New(core.Config{
		Limits:   core.Limits{Rows: 2000, Stored: 2000},
		OnResult: func(r core.Result) { results[r.Subscription] = append(results[r.Subscription], r) },
		OnAside:  func(core.Aside) { isCut = true },
	})
	for _, name := range names {
		if err := e.Subscribe(name, x.queries[name]); err != nil {
			t.Fatal(err)
		}
	}
	for _, d := range x.history {
		if e.Publish(d); isCut {
			return nil
		}
	}
	if e.Advance(e.Now().Add(time.Minute)); isCut {
		return nil
	}
	return results
}

func detections(results []core.Result, withMembers bool) (all []string) {
	for _, r := range results {
		text := fmt.Sprint(r.Finish.Sub(epoch), " from ", r.Start.Sub(epoch))
		if withMembers {
			text += fmt.Sprint(r.Members)
		}
		all = append(all, text)
	}
	slices.Sort(all)
	return all
}

// checkOften fails if too few cases got as far as comparing anything.
func checkOften(t *testing.T, cases int, property func(*rapid.T) (compared bool)) {
	t.Helper()
	ran, count := 0, 0
	proptest.Check(t, cases, func(t *rapid.T) {
		if ran++; property(t) {
			count++
		}
	})
	if count < ran/10 {
		t.Errorf("only %d of %d cases compared anything", count, ran)
	}
}

func TestSpellingMakesNoDifference(t *testing.T) {
	checkOften(t, 250, func(t *rapid.T) bool {
		c := proptest.Draw(t, "trial", func(d proptest.Dice) trial {
			pattern := randomPattern(d)
			return trial{queries: map[string]string{"one": spell(pattern, nil, onceEach), "two": spell(pattern, &d, onceEach)}}
		}).catalog()
		one, ok := c.Plan("one", compose.ByIndex)
		if two, _ := c.Plan("two", compose.ByIndex); one.Canonical != two.Canonical || one.Reduced != two.Reduced {
			t.Fatalf("%s\n%s\n%s\n%s", one.Canonical, two.Canonical, one.Reduced, two.Reduced)
		}
		return ok
	})
}

// variants returns a pattern, called "first", and others that are near it.
func variants(d proptest.Dice) trial {
	pattern := randomPattern(d)
	x := trial{map[string]string{"first": spell(pattern, nil, onceEach)}, randomHistory(d, true)}
	for i := range 8 {
		variant := pattern.mutated(d)
		for d.OneIn(3) {
			variant = variant.mutated(d)
		}
		if query := spell(variant, nil, onceEach); query != x.queries["first"] {
			x.queries[fmt.Sprint("v", i)] = query
		}
	}
	return x
}

func TestEquivalentsDetectTheSame(t *testing.T) {
	checkOften(t, 400, func(t *rapid.T) bool {
		x := proptest.Draw(t, "trial", variants)
		p, _ := x.catalog().Plan("first", compose.ByIndex)
		if len(p.Equivalents) == 0 {
			return false
		}
		results := x.run(t, append(p.Equivalents, "first")...)
		want := detections(results["first"], true)
		for _, name := range p.Equivalents {
			if got := detections(results[name], true); !slices.Equal(got, want) {
				t.Fatalf("%s is also %s, but detects\n%v and not\n%v", name, p.Canonical, got, want)
			}
		}
		return want != nil
	})
}

// Where a pattern needs all its operands, each of its detections holds one of every service that it can reuse.
func TestWhatIsReusedDetectsItsPart(t *testing.T) {
	checkOften(t, 250, func(t *rapid.T) bool {
		x := proptest.Draw(t, "trial", func(d proptest.Dice) trial {
			pattern := randomPattern(d)
			for _, n := range pattern.nodes() {
				if len(n.operands) > 0 && (strings.ContainsAny(n.op, "|*,+") || strings.Contains(n.op, "NOT")) {
					n.op = strings.Repeat("%s ; ", len(n.operands)-1) + "%s"
				}
			}
			x := trial{map[string]string{"whole": spell(pattern, nil, onceEach)}, randomHistory(d, true)}
			for i := range 8 {
				part := proptest.Pick(d, pattern.mutated(d).nodes()...).mutated(d)
				if part.modes == "" {
					part.modes = pattern.modes
				}
				x.queries[fmt.Sprint("part", i)] = spell(part, nil, onceEach)
			}
			return x
		})
		p, _ := x.catalog().Plan("whole", compose.ByIndex)
		if len(p.Reuses) == 0 {
			return false
		}
		results := x.run(t, append(p.Reuses, "whole")...)
		for _, whole := range results["whole"] {
			isInside := func(part core.Result) bool {
				return !slices.ContainsFunc(part.Members, func(m uint64) bool { return !slices.Contains(whole.Members, m) })
			}
			for _, name := range p.Reuses {
				if !slices.ContainsFunc(results[name], isInside) {
					t.Fatalf("%s detects nothing among %v", name, whole.Members)
				}
			}
		}
		return results["whole"] != nil
	})
}

func TestACompletedChainDetectsTheSame(t *testing.T) {
	checkOften(t, 400, func(t *rapid.T) bool {
		x := proptest.Draw(t, "trial", func(d proptest.Dice) trial {
			key := proptest.Pick(d, "", "k")
			sender, reader := randomTree(d, d.Between(1, 2), key), randomTree(d, d.Between(1, 2), key)
			if d.OneIn(2) {
				reader.op = strings.Repeat("%s ; ", len(reader.operands)-1) + "%s"
			}
			leaves := slices.DeleteFunc(reader.nodes(), func(n *tree) bool { return n.op != "" })
			leaf, template := proptest.Pick(d, leaves[0], proptest.Pick(d, leaves...)), "CONSTRUCT <r/>"
			if key != "" {
				template = "CONSTRUCT <r k=$k/>"
			}
			x := trial{map[string]string{"sender": spell(sender, nil, template)}, randomHistory(d, false)}
			*leaf = tree{block: block{name: "r", key: key}}
			x.queries["chained"] = spell(reader, nil, onceEach)
			*leaf = *sender
			x.queries["whole"] = spell(reader, nil, onceEach)
			return x
		})
		p, _ := x.catalog().Plan("chained", compose.ByIndex)
		if !slices.Contains(p.Equivalents, "whole") {
			return false
		}
		results := x.run(t, "sender", "chained", "whole")
		got, want := detections(results["chained"], false), detections(results["whole"], false)
		if !slices.Equal(got, want) {
			t.Fatalf("both are %s, but the chain detects\n%v and not\n%v", p.Canonical, got, want)
		}
		return want != nil
	})
}

func TestTheForestDoesNotDependOnItsPast(t *testing.T) {
	checkOften(t, 100, func(t *rapid.T) bool {
		var changes []string
		x := proptest.Draw(t, "trial", func(d proptest.Dice) trial {
			x, pattern := trial{queries: map[string]string{}}, randomPattern(d)
			for i := range 8 {
				x.queries[fmt.Sprint(i)] = spell(proptest.Pick(d, pattern.mutated(d).nodes()...), nil, onceEach)
			}
			for range 20 {
				changes = append(changes, fmt.Sprint(d.Between(0, 7)))
			}
			return x
		})
		kept, left := compose.NewCatalog(nil), trial{queries: map[string]string{}}
		for _, name := range changes {
			if delete(left.queries, name); !kept.Remove(name) {
				left.queries[name] = x.queries[name]
				_ = kept.Put(compose.Service{Name: name, Query: x.queries[name]})
			}
			kept.Plan(name, compose.ByIndex)
		}
		fresh, reuses := left.catalog(), false
		for name := range x.queries {
			got, _ := kept.Plan(name, compose.ByIndex)
			want, _ := fresh.Plan(name, compose.ByIndex)
			if reuses = reuses || len(want.Reuses) > 0; fmt.Sprint(got) != fmt.Sprint(want) {
				t.Fatalf("got %+v\nwant %+v", got, want)
			}
		}
		return reuses
	})
}
