package main

import (
	"strings"

	"github.com/exmlql/exmlqld/bench/internal/workload"
)

func steadily(ofSize func(n int) workload.Steady) func(int, int) workload.Replay {
	return func(size, documents int) workload.Replay { return ofSize(size).Replay(documents) }
}

// slowCases are those of "What is slow" in docs/performance.md.
var slowCases = []replayCase{
	{"10,000 tests of a computed value", 10_000, 100, filtering(`floor($z) = {n}`)},
	{"10,000 tests under NOT", 10_000, 100, filtering(`NOT ($z < {n} OR $z >= {next})`)},
	{"10,000 substrings after arithmetic", 10_000, 100, filtering(`$f * 2 > 0, contains($r, "acct/{code}/")`)},
	{"10,000 extending patterns", 10_000, 100, filtering(`<sender><id>K{n}</></>`)},
	{"10,000 XPaths that test a function's value", 10_000, 100, differing(`WHERE XPATH "/shipment[floor(@zone) = {n}]" CONSTRUCT <hit/>`)},
	{"a table of 100,000 globs", 100_000, 20, lookups(`like($h, concat($p, "*"))`)},
	{"a table of 100,000 substrings", 100_000, 20, lookups(`contains(concat(" ", $h), concat(" ", $p))`)},
	{"10,000 ranges of numbers with 20 digits", 10_000, 100, steadily(func(n int) workload.Steady {
		const query = `WHERE <a v=$v/>, $v >= 8944100000000{code}0, $v <= 8944100000000{code}9 CONSTRUCT <hit/>`
		return workload.Steady{Query: query, Rules: n, Each: `<a v="89441000000000000075"/>`, Results: 1}
	})},
	{"a table of 100,000 ranges of times", 100_000, 20, steadily(func(n int) workload.Steady {
		return workload.Steady{
			Query: `WHERE <a t=$t/>, <e from=$from to=$to/> IN TABLE t, $from <= $t, $t <= $to CONSTRUCT <hit/>`,
			Entry: `<e from="2026-01-01T00:00:00.{code}0Z" to="2026-01-01T00:00:00.{code}9Z"/>`, Entries: n,
			First: `<a t="2026-01-01T00:00:00.0000075Z"/>`, Each: `<a t="2026-01-01T00:00:00.0000075Z"/>`, FirstResults: 1, Results: 1,
		}
	})},
	{"text where 10,000 rules test a number", 10_000, 100, steadily(func(n int) workload.Steady {
		return workload.Steady{Query: `WHERE <a v=$v/>, $v >= {n}, $v < {next} CONSTRUCT <hit/>`, Rules: n, Each: `<a v="n/a"/>`}
	})},
	{"blocks with no key, and 10,000 stored", 10_000, 200, steadily(func(n int) workload.Steady {
		const query = `WHERE <a v=$x/> #A, <b v=$y/> #B, $x < $y, #A ; #B CONSTRUCT <hit/>`
		return workload.Steady{Query: query, First: strings.Repeat(`<a v="2"/>`, n), Each: `<b v="1"/>`}
	})},
	{"300 siblings times 300", 300, 20, steadily(func(n int) workload.Steady {
		const query = `WHERE <s><c>$c</><d>$d</></> CONSTRUCT <hit sum={sum($c * $d)}/>`
		return workload.Steady{Query: query, Each: "<s>" + strings.Repeat("<c>2</c><d>3</d>", n) + "</s>", Results: 1}
	})},
	{"1,000 rules that all match", 1000, 1000, steadily(func(n int) workload.Steady {
		return workload.Steady{Query: `WHERE <a v=$v/> CONSTRUCT <hit n="{n}" v=$v/>`, Rules: n, Each: `<a v="1"/>`, Results: n}
	})},
	{"join over 1,000 to 2,000 events", 1000, 1000, steadily(func(n int) workload.Steady {
		const query = `WHERE <a v=$v/> #A, #A* OVER 1h CONSTRUCT <hit n={length(join($v, ","))}/>`
		return workload.Steady{Query: query, First: strings.Repeat(`<a v="1"/>`, n), Each: `<a v="1"/>`, FirstResults: n, Results: 1}
	})},
	{"GLOBE with 1,000 stored", 1000, 1000, steadily(func(n int) workload.Steady {
		const query = `WHERE <a/> #A, <b/> #B, #A ; #B GLOBE WITHIN 1h CONSTRUCT <hit/>`
		return workload.Steady{Query: query, First: strings.Repeat("<a/>", n), Each: "<b/>", Results: n}
	})},
	{"GLOBE of four steps with a predicate, and 40 events at each", 40, 50, steadily(func(n int) workload.Steady {
		const query = `WHERE <a v=$x/> #A, <b/> #B, <c/> #C, <d v=$y/> #D, $x < $y, #A ; #B ; #C ; #D GLOBE WITHIN 1h CONSTRUCT <hit/>`
		first := strings.Repeat(`<a v="2"/>`, n) + strings.Repeat("<b/>", n) + strings.Repeat("<c/>", n)
		return workload.Steady{Query: query, First: first, Each: `<d v="1"/>`}
	})},
}
