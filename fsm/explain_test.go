package fsm_test

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/inspect/explain"
	"github.com/exmlql/exmlqld/internal/testkit/proptest"
)

// Whenever a pattern does not match a document, the explanation finds a cause.
func TestEveryMissHasACause(t *testing.T) {
	kinds := map[explain.Kind]int{}
	proptest.Check(t, 1500, func(t *rapid.T) {
		query := proptest.Draw(t, "query", func(d proptest.Dice) string { return generateSubscription(d, generateShape(d), "s").String() })
		document := proptest.Draw(t, "document", generateDocument)
		subject := proptest.Draw(t, "subject", func(d proptest.Dice) string { return proptest.Pick(d, subjects...) })
		e := core.New(core.Config{})
		if err := e.Subscribe("s", query); err != nil {
			t.Fatal(err)
		}
		recorder := explain.Record(e, "s", explain.Options{})
		e.Publish(core.Document{Subject: subject, XML: []byte(document), Finish: time.Unix(1, 0)})
		x, err := recorder.Explanation()
		if err != nil || len(x.Inputs) != 1 {
			t.Fatalf("got %d inputs, and %v", len(x.Inputs), err)
		}
		notes := x.Inputs[0].Notes
		if i := slices.IndexFunc(notes, func(n explain.Note) bool { return n.Kind == explain.MissUnknown }); i >= 0 {
			t.Fatal(notes[i].Text)
		}
		for _, n := range notes {
			kinds[n.Kind]++
		}
	})
	t.Log(kinds)
}
