package core_test

import (
	"testing"

	"github.com/exmlql/exmlqld/internal/core"
)

func matchAhead(h *harness, d core.Document) *core.Scanned {
	scanned, runner := new(core.Scanned), h.Forerunner()
	scanned.Scan(d, h.Limits())
	runner.Find([]*core.Scanned{scanned})
	runner.Match([]*core.Scanned{scanned})
	return scanned
}

func TestMatchesSufficeUnlessTheTreeIsRead(t *testing.T) {
	for query, want := range map[string]bool{
		`WHERE <a n=$n/> CONSTRUCT <r n=$n/>`:                       true,
		`WHERE <other/>`:                                            true,
		`WHERE <a><b/> ELEMENT_AS $b</> CONSTRUCT <r>$b</>`:         false,
		`WHERE <a n=$n/>, <e n=$n/> IN TABLE t CONSTRUCT <r n=$n/>`: false,
	} {
		h := start(t, core.Limits{}, "s", query)
		scanned := matchAhead(h, core.Document{Subject: "xml.in", XML: []byte(`<a n="1"><b/></a>`), Finish: epoch})
		if got := core.SufficientMatches(scanned) != nil; got != want {
			t.Errorf("%s: they suffice: %v", query, got)
		}
	}
}

func TestAStandInMissesNoBlockThatCameSince(t *testing.T) {
	h := start(t, core.Limits{}, "early", `WHERE <a n=$n/> CONSTRUCT <early n=$n/>`)
	d, limits := core.Document{Subject: "xml.in", XML: []byte(`<a n="1" m="2"/>`), Finish: epoch}, h.Limits()
	scanned := matchAhead(h, d)
	h.subscribe("late", `WHERE <a m=$m/> CONSTRUCT <late m=$m/>`)
	var standIn core.Scanned
	core.StandIn(&standIn, &core.Coming{Document: d, Matches: core.SufficientMatches(scanned)}, core.EditionOf(scanned), &limits)
	h.PublishScanned(&standIn)
	if len(h.results) != 2 || string(h.results[1].XML) != `<late m="2"/>` {
		t.Errorf("the results are %v", h.results)
	}
}
