package fsm_test

// The files oracle_*_test.go hold a naive matcher over xmlquery's tree. It
// follows the language reference and shares nothing with the engine.

import (
	"encoding/xml"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/antchfx/xmlquery"
	"pgregory.net/rapid"

	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/testkit/proptest"
)

func TestAgainstNaiveMatcher(t *testing.T) {
	var tried, matched int
	proptest.Check(t, 150, func(t *rapid.T) {
		got := map[string][]string{}
		e := core.New(recording(t, got))
		live := map[string]*subscription{}
		for _, r := range proptest.Draw(t, "rounds", generateRounds) {
			r.changeSubscriptions(t, e, live)
			want := r.expect(t, e, live)
			clear(got)
			e.Publish(core.Document{Subject: r.subject, XML: []byte(r.document), Finish: time.Unix(1, 0)})

			for _, name := range slices.Sorted(maps.Keys(live)) {
				if !slices.Equal(got[name], want[name]) {
					t.Fatalf("among %d subscriptions:\n%s\non %s:\n%s\ngot:\n%s\nwant:\n%s", len(live), live[name],
						r.subject, r.document, strings.Join(got[name], "\n"), strings.Join(want[name], "\n"))
				}
				tried++
				matched += min(len(want[name]), 1)
				delete(got, name)
			}
			if len(got) > 0 {
				t.Fatalf("from no subscription: %v", got)
			}
		}
	})
	t.Logf("%d of %d tries matched", matched, tried)
	if !t.Failed() && 5*matched < tried {
		t.Error("the generators give too few matches")
	}
}

// A round changes the subscriptions, then publishes a document.
type round struct {
	removed           []string
	added             []*subscription
	subject, document string
}

type rounds []round

// GoString keeps the rounds out of the log. A failure names what matters.
func (r rounds) GoString() string { return fmt.Sprint(len(r), " rounds") }

func generateRounds(d proptest.Dice) rounds {
	var all rounds
	var shapes []*shape
	anyName := func() string { return fmt.Sprint("s", d.Between(1, 64)) }
	for len(all) == 0 || len(all) < 8 && d.More(8) {
		r := round{subject: proptest.Pick(d, subjects...), document: generateDocument(d)}
		for len(all) > 0 && d.More(8) {
			r.removed = append(r.removed, anyName())
		}
		for len(shapes) == 0 || d.More(8) {
			if len(shapes) == 0 || d.OneIn(3) {
				shapes = append(shapes, generateShape(d))
			}
			r.added = append(r.added, generateSubscription(d, proptest.Pick(d, shapes...), anyName()))
		}
		all = append(all, r)
	}
	return all
}

func (r round) changeSubscriptions(t *rapid.T, e *core.Engine, live map[string]*subscription) {
	for _, name := range r.removed {
		if e.Remove(name) != (live[name] != nil) {
			t.Fatalf("Remove is wrong about whether %s existed", name)
		}
		delete(live, name)
	}
	for _, s := range r.added {
		if err := e.Subscribe(s.name, s.String()); err != nil {
			t.Fatalf("%s\nis refused: %v", s, err)
		}
		live[s.name] = s
	}
}

// expect runs the naive matcher, and removes the subscriptions that are too much for it.
func (r round) expect(t *rapid.T, e *core.Engine, live map[string]*subscription) map[string][]string {
	tree, err := xmlquery.Parse(strings.NewReader(r.document))
	if err != nil {
		t.Fatal(err)
	}
	want := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(live)) {
		results, ok := expect(live[name], r.subject, tree)
		if want[name] = results; !ok {
			e.Remove(name)
			delete(live, name)
		}
	}
	return want
}

func recording(t *rapid.T, got map[string][]string) core.Config {
	return core.Config{
		OnResult: func(r core.Result) {
			var element struct {
				Attributes []xml.Attr `xml:",any,attr"`
			}
			if err := xml.Unmarshal(r.XML, &element); err != nil {
				t.Errorf("%s: %v", r.XML, err)
			}
			text := ""
			for _, a := range element.Attributes {
				text += describeAttribute(a.Name.Local, a.Value)
			}
			got[r.Subscription] = append(got[r.Subscription], text)
		},
		OnAside: func(a core.Aside) {
			if a.Reason != core.BadValue {
				got[a.Subscription] = append(got[a.Subscription], fmt.Sprint(a.Reason, ": ", a.Cause))
			}
		},
	}
}
