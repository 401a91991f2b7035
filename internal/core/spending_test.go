package core_test

import (
	"strings"
	"testing"

	"github.com/exmlql/exmlqld/internal/core"
)

func TestProductsOfLimitsAreBounded(t *testing.T) {
	const (
		lines = `WHERE <order><line sku=$s/></> ELEMENT_AS $o `
		line  = `WHERE <line sku=$s/> #L, `
		keyed = `WHERE <order note=$n><line sku=$s/></> #O, <pick sku=$s/> #P, `
	)
	order := `<order note="` + strings.Repeat("n", 1<<20) + `">` + repeat(30_000, `<line sku="sku-%d"/>`) + `</order>`
	for name, c := range map[string]struct{ query, reader, cause string }{
		"split":              {query: lines + `SPLIT <pick sku=$s>$o</>`, cause: "bytes in all"},
		"set":                {query: lines + `SET picks[$s] = <pick>$o</>`, cause: "bytes in all"},
		"too large each":     {query: lines + `SPLIT <pick sku=$s>$o $o $o $o $o $o</>`, cause: "bytes in all"},
		"forward":            {query: line + `#L FORWARD #L TO "to.$s"`, cause: "bytes in all"},
		"forward by timers":  {query: keyed + `#O ; NOT #P FOR 1s FORWARD #O`, cause: "bytes in all"},
		"over with join":     {query: line + `#L* OVER 1h CONSTRUCT <all>{length(join($s, ","))}</>`, cause: "more work"},
		"a sliding repeat":   {query: line + `#L{5000} RECENT HAVING sum($s) < 0`, cause: "more work"},
		"a long text a row":  {query: `WHERE <order note=$n><line sku=$s/></>, contains($n, $s)`, cause: "more work"},
		"a subquery each":    {query: lines + `BY $s CONSTRUCT <r>{WHERE <line sku=$t/> IN $o, $t = concat($s, "x") CONSTRUCT <t>$t</>}</>`, cause: "more work"},
		"an XPath a row":     {query: `WHERE <line sku=$s/>, xpath($s, "count(//line[@sku = 'x'])") = 1`, cause: "more work"},
		"a stored copy each": {query: keyed + `#O ; #P CONSTRUCT <r>$n</>`, cause: "stores more"},
		"a chain":            {query: line + `#L CONSTRUCT <p s=$s/>`, reader: `WHERE <p s=$s/> IN "exmlql.out.q" CONSTRUCT <r s=$s>` + strings.Repeat("r", 1<<16) + `</>`, cause: "bytes in all"},
		"work in a chain":    {query: line + `#L CONSTRUCT <p s=$s/>`, reader: `WHERE <p s=$s/> IN "exmlql.out.q" #P, #P* OVER 1h HAVING join($s, "") = "x"`, cause: "more work"},
	} {
		t.Run(name, func(t *testing.T) {
			limits := core.Limits{Rows: 30_000, OutputBytes: 16 << 20, StoredBytes: 64 << 20}
			sent, causes, isSeen := 0, "", false
			e := core.New(core.Config{
				Limits: limits,
				OnResult: func(r core.Result) {
					sent += len(r.XML)
					isSeen = isSeen || r.Subscription == "z"
				},
				OnAside: func(a core.Aside) { causes += a.Cause + "\n" },
			})
			for name, text := range map[string]string{"q": c.query, "reader": c.reader, "z": `WHERE <order/> CONSTRUCT <seen/>`} {
				if err := e.Subscribe(name, text); text != "" && err != nil {
					t.Fatal(err)
				}
			}
			e.Publish(core.Document{Subject: "xml.in", XML: []byte(order), Finish: epoch})
			e.Advance(second(2))
			if !isSeen || sent > 2*limits.OutputBytes || !strings.Contains(causes, c.cause) || strings.Count(causes, "\n") > 20 {
				t.Errorf("%d bytes were sent, the bystander's among them: %v; set aside:\n%.600s", sent, isSeen, causes)
			}
		})
	}
}

func TestAllSharesTogetherStoreFewCopiesOfOneValue(t *testing.T) {
	order := `<order note="` + strings.Repeat("n", 1<<20) + `">` + repeat(30_000, `<line sku="sku-%d"/>`) + `</order>`
	for count, most := range map[int]int{1: 130 << 20, 8: 26 << 20} {
		var causes string
		e := core.New(core.Config{OnAside: func(a core.Aside) { causes += a.Cause }})
		if err := e.Subscribe("q", `WHERE <order note=$n><line sku=$s/></> #O, <pick sku=$s/> #P, #O ; #P CONSTRUCT <r>$n</>`); err != nil {
			t.Fatal(err)
		}
		e.Confine("q", core.Share{Count: count})
		e.Publish(core.Document{Subject: "xml.in", XML: []byte(order), Finish: epoch})
		if stored := e.Stats().StoredBytes; stored > most || !strings.Contains(causes, "stores more") {
			t.Errorf("one of %d shares stores %d bytes: %s", count, stored, causes)
		}
	}
}
