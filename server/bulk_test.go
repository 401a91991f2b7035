package server

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/exmlql/exmlqld/client"
)

// numbered yields n subscriptions, each for the documents with its number, or else with the text that others has for it.
func numbered(n int, others map[int]string) iter.Seq2[string, string] {
	return func(yield func(name, text string) bool) {
		for i := range n {
			text, ok := others[i]
			if !ok {
				text = fmt.Sprintf(`WHERE <a n="%d"/> CONSTRUCT <r n="%[1]d"/>`, i)
			}
			if !yield(fmt.Sprint("s", i), text) {
				return
			}
		}
	}
}

func (r *rig) putAll(subscriptions iter.Seq2[string, string]) (changes []client.Change, failures map[string]string) {
	failures = map[string]string{}
	for change, err := range r.api.PutSubscriptions(r.context(), subscriptions) {
		if changes = append(changes, change); err != nil {
			failures[change.Name] = err.Error()
		}
	}
	return changes, failures
}

func TestManySubscriptionsArePutInOrder(t *testing.T) {
	for name, options := range map[string]Options{"alone": {}, "site": {Site: SiteOptions{Name: "only"}}} {
		t.Run(name, func(t *testing.T) {
			const n = 300
			r := startRig(t, options)
			changes, failures := r.putAll(numbered(n, map[int]string{7: `WHERE <b x=$x/>`, 8: `WHERE <b/> IN "exmlql.out.absent"`}))
			if len(changes) != n || len(failures) > 0 {
				t.Fatalf("%d changes, and %v", len(changes), failures)
			}
			for i, change := range changes {
				isWarned := i == 7 || i == 8
				if change.Name != fmt.Sprint("s", i) || change.Outcome != "created" || isWarned != (len(change.Warnings) == 1) ||
					i > 0 && change.Sequence <= changes[i-1].Sequence {
					t.Fatalf("change %d is %+v", i, change)
				}
			}
			r.publish(`<a n="200"/>`)
			r.abort()
			r.start()
			r.publish(`<a n="5"/>`)
			watcher := r.watch(client.WatchOptions{FromStart: true})
			if first, second := r.next(watcher), r.next(watcher); first.Subscription != "s200" || second.Subscription != "s5" {
				t.Errorf("results of %s and %s", first.Subscription, second.Subscription)
			}
			explained, err := r.api.Explain(r.context(), "s200", client.ExplainOptions{})
			if err != nil || !strings.Contains(string(explained), "detect") {
				t.Errorf("the history of one from the middle: %v, %s", err, explained)
			}
		})
	}
}

func TestEachOfManySubscriptionsHasItsOwnAnswer(t *testing.T) {
	r := startRig(t, Options{})
	r.putAll(numbered(5, nil))
	changes, failures := r.putAll(numbered(10, map[int]string{
		2: `WHERE <b/>`, 6: `WHERE <`, 7: `WHERE <b/> IN "exmlql.out.s8"`, 8: `WHERE <b/> IN "exmlql.out.s7"`,
	}))
	var outcomes []string
	for _, change := range changes {
		outcomes = append(outcomes, change.Outcome)
	}
	want := []string{"unchanged", "unchanged", "replaced", "unchanged", "unchanged", "created", "", "created", "", "created"}
	if !slices.Equal(outcomes, want) || len(failures) != 2 || !strings.Contains(failures["s6"], "s6:1:") || !strings.Contains(failures["s8"], "s7") {
		t.Errorf("%q, and %v", outcomes, failures)
	}
}

func TestNoMoreSubscriptionsAreSentAfterARefusal(t *testing.T) {
	r := startRig(t, Options{})
	changes, failures := r.putAll(numbered(1_000_000, map[int]string{1: `WHERE <`}))
	listed := 0
	for _, err := range r.api.Subscriptions(r.context()) {
		r.must(err)
		listed++
	}
	if len(failures) != 1 || len(changes) > 3000 || listed != len(changes)-1 {
		t.Errorf("%d answers, %d in force, and %v", len(changes), listed, failures)
	}
}

func TestManySubscriptionsKeepTheirMatchesThroughEdits(t *testing.T) {
	r := startRig(t, Options{})
	versions := func(composite, result string, n int) iter.Seq2[string, string] {
		texts := map[int]string{0: `WHERE <idle/>`, 1: fmt.Sprintf(`WHERE <c n="%d"/> CONSTRUCT <c/>`, n)}
		for i := 2; i < 5; i++ {
			texts[i] = fmt.Sprintf(`WHERE <a k=$k/> #A, <b k=$k/> #B, %s CONSTRUCT <%s/>`, composite, result)
		}
		return numbered(len(texts), texts)
	}
	r.putAll(versions("#A ; #B WITHIN 1h", "old", 1))
	r.publish(`<a k="1"/>`)
	_, carried := r.putAll(versions("#A ; #B WITHIN 1h", "new", 2))
	r.publish(`<b k="1"/>`)
	r.publish(`<b k="2"/>`)
	_, rebuilt := r.putAll(versions("#A AND #B WITHIN 1h", "both", 3))
	r.publish(`<all><c n="2"/><c n="3"/></all>`)
	r.publish(`<a k="2"/>`)
	if len(carried)+len(rebuilt) > 0 {
		t.Fatal(carried, rebuilt)
	}
	r.wantStored("<new/>", "<new/>", "<new/>", "<c/>", "<both/>", "<both/>", "<both/>")
}
