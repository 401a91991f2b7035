package eventgraph_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/exmlql/exmlqld/eventgraph"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/testkit/proptest"
)

func TestADetectorAgreesWithTheEngine(t *testing.T) {
	composites := []string{
		"#A ; #B WITHIN 3s", "#A AND #B RECENT", "#A : #B", "#A{2} ; NOT #B FOR 2s", "NOT (#A | #B) FOR 2s",
		"(#A | #B)* EVERY 3s", "(#A | #B)* OVER 2s", "#A ; #B+ FOR 2s", "NOT #A FOR 2s ; #B",
	}
	proptest.Check(t, 200, func(t *rapid.T) {
		composite := rapid.SampledFrom(composites).Draw(t, "composite")
		var got, want []string
		e := core.New(core.Config{OnResult: func(r core.Result) {
			want = append(want, fmt.Sprint(string(r.XML), r.Start, r.Finish, r.Members))
		}})
		d, err := eventgraph.NewDetector(composite)
		if err != nil {
			t.Fatal(err)
		}
		if err := e.Subscribe("q", "WHERE <A k=$k/> #A, <B k=$k/> #B, "+composite+" BY $k CONSTRUCT $k"); err != nil {
			t.Fatal(err)
		}
		note := func(all []eventgraph.Detection, err error) {
			if err != nil {
				t.Fatal(err)
			}
			for _, x := range all {
				got = append(got, fmt.Sprint("<result>"+x.Key+"</result>", x.Start, x.Finish, x.Members))
			}
		}
		for i, doc := range proptest.Draw(t, "history", generateHistory) {
			name, key := []string{"A", "B"}[doc.elements[0].vs[0]%2], fmt.Sprint(doc.elements[0].j)
			start, finish, id := seconds(doc.start), seconds(doc.finish), uint64(i+1)
			e.Publish(core.Document{XML: fmt.Appendf(nil, `<%s k="%s"/>`, name, key), Sequence: id, Start: start, Finish: finish})
			note(d.Step(eventgraph.Event{Block: "#" + name, Key: key, ID: id, Start: start, Finish: finish}))
		}
		e.Advance(seconds(endOfTime))
		note(d.Advance(seconds(endOfTime)))
		if !slices.Equal(got, want) {
			t.Fatal(firstDifference(got, want))
		}
	})
}

func TestADetectorTakesOnlyAComposite(t *testing.T) {
	for composite, want := range map[string]string{
		"":                  "names no block",
		"#A ; #B WITHIN 5":  "1:16",
		"#A ; #B, $key > 3": "only a composite",
	} {
		if _, err := eventgraph.NewDetector(composite); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", composite, err, want)
		}
	}
}
