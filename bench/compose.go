package main

import (
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/exmlql/exmlqld/bench/internal/race"
	"github.com/exmlql/exmlqld/compose"
	"github.com/exmlql/exmlqld/exmlql"
)

// measureComposition repeats the three experiments of the paper on composition. Its rates are in patterns a second.
func measureComposition(t *table) error {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	if err := measureReduction(t); err != nil {
		return err
	}
	for _, size := range []int{10, 25, 70} {
		if err := measureForest(t, size); err != nil {
			return err
		}
	}
	for _, x := range []compositionTrial{{25, 10, 0}, {25, 14, 0}, {25, 25, 0}, {25, 70, 0}, {14, 14, 0.1}, {14, 14, 0.5}, {14, 14, 0.9}} {
		if err := x.measure(t, 1000, 100); err != nil {
			return err
		}
	}
	return nil
}

func compilePatterns(patterns []randomPattern) (queries []*exmlql.Subscription, err error) {
	for _, p := range patterns {
		query, err := new(exmlql.Compiler).ParseOne("query", p.query())
		if err != nil {
			return nil, err
		}
		queries = append(queries, query)
	}
	return queries, nil
}

func measureReduction(t *table) error {
	g, patterns, nodes := newPatternGenerator(5, 5), make([]randomPattern, 5000), 0
	for i := range patterns {
		patterns[i] = g.pattern()
		nodes += patterns[i].nodes
	}
	queries, err := compilePatterns(patterns)
	if err != nil {
		return err
	}
	var total time.Duration
	times := make([]time.Duration, len(queries))
	for i, query := range queries {
		// The best of three leaves out the pauses that are not the pattern's.
		times[i] = min(timeReduction(query), timeReduction(query), timeReduction(query))
		total += times[i]
	}
	slices.Sort(times)
	quick, _ := slices.BinarySearch(times, time.Millisecond)
	largest := slices.MaxFunc(patterns, func(a, b randomPattern) int { return a.nodes - b.nodes })
	t.plain(fmt.Sprintf("compose: reduce 5,000 patterns of %d nodes, at most %d", nodes/len(patterns), largest.nodes), float64(len(times))/total.Seconds(),
		fmt.Sprintf("median %v, slowest %v, %s under 1 ms", times[len(times)/2].Round(time.Microsecond), times[len(times)-1].Round(time.Microsecond), grouped(quick)))
	return nil
}

func timeReduction(query *exmlql.Subscription) time.Duration {
	began := time.Now()
	compose.Reduced(query)
	return time.Since(began)
}

func catalogOf(patterns []randomPattern) (*compose.Catalog, error) {
	catalog := compose.NewCatalog(nil)
	for i, p := range patterns {
		if err := catalog.Put(compose.Service{Name: fmt.Sprint("p", i), Query: p.query()}); err != nil {
			return nil, err
		}
	}
	return catalog, nil
}

// measureForest plans every pattern, which reduces it and finds all its edges in the exact forest and in the paper's.
func measureForest(t *table, size int) error {
	const count = 1500
	catalog, err := catalogOf(newPatternGenerator(0, 0).sized(count, size))
	if err != nil {
		return err
	}
	began, exact, advised := race.ProcessorTime(), 0, 0
	for _, name := range catalog.Names() {
		p, _ := catalog.Plan(name, compose.ByIndex)
		exact += len(p.Reuses)
		advised += len(slices.DeleteFunc(p.Advice, func(a compose.Advice) bool { return a.Kind != "reuse" }))
	}
	spent := race.ProcessorTime() - began
	t.plain(fmt.Sprintf("compose: forest of 1,500 patterns of %d nodes", size), count/spent.Seconds(),
		fmt.Sprintf("%v; %s exact reuses, %s more as advice", spent.Round(time.Millisecond), grouped(exact), grouped(advised)))
	return nil
}

type compositionTrial struct {
	candidateSize, querySize int
	reuse                    float64
}

// measure composes with the paper's forms, and checks that the index loses nothing against the search of everything.
func (x compositionTrial) measure(t *table, candidates, count int) error {
	g := newPatternGenerator(0, 0)
	g.reuse = x.reuse
	catalog, err := catalogOf(g.sized(candidates, x.candidateSize))
	if err != nil {
		return err
	}
	queries, err := compilePatterns(g.sized(count, x.querySize))
	if err != nil {
		return err
	}
	catalog.Compose(queries[0], compose.ByIndex) // builds the forest
	indexed, withIndex := composeAll(catalog, queries, compose.ByIndex)
	searched, without := composeAll(catalog, queries, compose.BySubstitution)
	reusing := 0
	for i := range queries {
		if indexed[i].Traffic.PerSecond > searched[i].Traffic.PerSecond+1e-9 {
			return fmt.Errorf("the index gives %+v, but substitution %+v", indexed[i], searched[i])
		}
		reusing += min(len(indexed[i].Uses), 1)
	}
	t.plain(fmt.Sprintf("compose: %d queries of %d nodes, %s candidates of %d, reuse %.0f%%", count, x.querySize, grouped(candidates), x.candidateSize, 100*x.reuse),
		float64(count)/withIndex.Seconds(), fmt.Sprintf("%v with the index, %v without; %d reuse something",
			withIndex.Round(100*time.Microsecond), without.Round(100*time.Microsecond), reusing))
	return nil
}

func composeAll(catalog *compose.Catalog, queries []*exmlql.Subscription, method compose.Method) (all []compose.Composition, spent time.Duration) {
	began := race.ProcessorTime()
	for _, query := range queries {
		all = append(all, catalog.ComposeReduced(query, method))
	}
	return all, race.ProcessorTime() - began
}
