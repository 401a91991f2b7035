package eventgraph_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/inspect/explain"
	"github.com/exmlql/exmlqld/internal/testkit/proptest"
)

// Explaining changes no result, accounts for each one, and loses sight of no occurrence.
func TestExplanationsAreWhole(t *testing.T) {
	proptest.Check(t, 400, func(t *rapid.T) {
		s := proptest.Draw(t, "scenario", func(d proptest.Dice) scenario { return generateScenario(d, d.OneIn(4)) })
		q, w := s.queries[0], warmStart{scenario: s}
		want, ok := evaluate(q, s.history)
		if !ok || len(want) > 200 {
			t.Skip("the results multiply")
		}
		from := proptest.Draw(t, "from", func(d proptest.Dice) int { return proptest.Pick(d, 0, 0, len(s.history)/2) })

		got := map[string][]string{}
		e := engineAt(seconds(origin), 0, recording(got))
		if err := e.Subscribe(q.name, q.String()); err != nil {
			t.Fatal(err)
		}
		var recorder *explain.Recorder
		var before core.Stats
		for i := range s.history {
			if i == from {
				recorder, before = explain.Record(e, q.name, explain.Options{}), e.Stats()
			}
			w.publish(e, i, i+1)
			got[q.name] = append(got[q.name], afterDocument(i))
		}
		checkExplanation(t, recorder, int(e.Stats().Results-before.Results), from == 0)
		if e.Advance(seconds(endOfTime)); !slices.Equal(got[q.name], want) {
			t.Fatalf("the results differ\n%s", firstDifference(got[q.name], want))
		}
		checkExplanation(t, recorder, int(e.Stats().Results-before.Results), from == 0)
	})
}

func checkExplanation(t *rapid.T, recorder *explain.Recorder, results int, isFromStart bool) {
	x, err := recorder.Explanation()
	if err != nil {
		t.Fatal(err)
	}
	fail := func(format string, args ...any) {
		var text strings.Builder
		x.WriteText(&text)
		t.Fatalf(format+"\n%s", append(args, text.String())...)
	}
	byID, sent, isCut := map[string]*explain.Occurrence{}, 0, false
	for _, in := range x.Inputs {
		isCut = isCut || in.Omitted > 0
		for _, o := range in.Occurrences {
			if byID[o.ID] != nil {
				fail("%s has the ID of %s", o.Title, byID[o.ID].Title)
			}
			byID[o.ID] = o
			for _, n := range o.Fate {
				if isCut = isCut || n.Kind == explain.Omitted; n.Kind == explain.Sent {
					sent++
				}
			}
		}
	}
	if isCut {
		return
	}
	if sent != results {
		fail("it tells of %d results, not %d", sent, results)
	}
	for _, o := range byID {
		switch {
		case len(o.Fate) == 0:
			fail("%s has no fate", o.Title)
		case o.Earlier && isFromStart && o.MemberCount > 0:
			fail("%s was not known again", o.Title)
		case isFromStart && o.Block < 0 && o.MemberCount > 0 && len(o.Members) == 0:
			fail("%s lists no members", o.Title)
		case isFromStart && !o.Waiting && isLeftWaiting(o):
			fail("%s has gone without a word", o.Title)
		}
		for _, n := range o.Fate {
			if n.Other != "" && byID[n.Other] == nil {
				fail("%s names an unknown occurrence in %q", o.Title, n.Text)
			}
		}
	}
}

// isLeftWaiting leaves out what ends with something else: a guard's events, and a trigger that a newer one holds open.
func isLeftWaiting(o *explain.Occurrence) bool {
	last := o.Fate[len(o.Fate)-1]
	return last.Kind == explain.Held || last.Kind == explain.Stored && !strings.HasPrefix(last.Text, "is kept for") && !strings.HasPrefix(last.Text, "holds")
}
