package eventgraph_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/testkit/proptest"
)

// A churn is a history during which relatives of one query come and go.
type churn struct {
	query   *query
	limits  core.Limits
	history []*document
	// changes are made before the document of the same number. An empty text removes.
	changes [][]struct{ name, text string }
}

func (c churn) GoString() string { return fmt.Sprintf("%s\n%+v\n%q", c.query, c.limits, c.changes) }

// relative returns the query, or one that holds its composite beside a block of its own, with other numbers and names.
func relative(d proptest.Dice, q *query) string {
	text, top := q.String(), q.top.String()
	form := proptest.Pick(d, "", "#Z | (%s)", "(%s) -> #Z", "#Z AND (%s)", "(%s) ; NOT #Z FOR 2s")
	if form == "" {
		return text
	}
	at := strings.LastIndex(text, ",\n      "+top) + len(",\n      ")
	own := fmt.Sprintf(`WHERE <c j="%d" n=$z/> #Z, `, d.Between(1, 2))
	text = own + text[len("WHERE "):at] + fmt.Sprintf(form, top) + text[at+len(top):]
	return strings.ReplaceAll(text, "$v", proptest.Pick(d, "$v", "$other"))
}

func generateChurn(d proptest.Dice) churn {
	c := churn{query: generateQuery(d, "", false), history: generateHistory(d)}
	c.limits = core.Limits{Stored: proptest.Pick(d, 0, 0, 2, 5), Results: proptest.Pick(d, 0, 0, 0, 2), Rows: proptest.Pick(d, 0, 0, 2, 4)}
	for i := range c.history {
		var changes []struct{ name, text string }
		for i == 0 && len(changes) < 4 || d.OneIn(4) {
			change := struct{ name, text string }{fmt.Sprint("s", d.Between(1, 9)), ""}
			if i == 0 || d.More(3) {
				change.text = relative(d, c.query)
			}
			changes = append(changes, change)
		}
		c.changes = append(c.changes, changes)
	}
	return c
}

// play returns all that can be seen of each subscription, and the most that was stored.
func (c churn) play(t *rapid.T, shares bool) (seen map[string][]string, mostStored int) {
	seen = map[string][]string{}
	config := recording(seen)
	config.Limits = c.limits
	e := core.New(config)
	e.Advance(seconds(origin))
	for i, doc := range c.history {
		if shares {
			e = disturb(t, e, config, doc)
		} else {
			e.ShareNothing()
		}
		e.Advance(seconds(doc.finish))
		for _, change := range c.changes[i] {
			if change.text == "" {
				e.Remove(change.name)
			} else if err := e.Subscribe(change.name, change.text); err != nil {
				seen[change.name] = append(seen[change.name], "refused")
			}
		}
		e.Publish(core.Document{XML: []byte(doc.String()), Sequence: uint64(i + 1), Start: seconds(doc.start), Finish: seconds(doc.finish)})
		for _, name := range e.Subscriptions("", 99) {
			status, _ := e.Status(name)
			status.Text = ""
			seen[name] = append(seen[name], fmt.Sprintf("%+v", status))
		}
		if mostStored = max(mostStored, e.Stats().Stored); mostStored > 2000 || e.Stats().Results > 5000 {
			t.Skip("the results multiply")
		}
	}
	for _, name := range e.Subscriptions("", 99) {
		e.Remove(name)
	}
	if stats := e.Stats(); stats.Stored != 0 || stats.StoredBytes != 0 {
		t.Fatalf("left behind: %+v", stats)
	}
	return seen, mostStored
}

func TestSharingChangesNothing(t *testing.T) {
	var cases, saving int
	proptest.Check(t, 400, func(t *rapid.T) {
		c := proptest.Draw(t, "churn", generateChurn)
		want, alone := c.play(t, false)
		got, shared := c.play(t, true)
		for name := range want {
			if !slices.Equal(got[name], want[name]) {
				t.Fatalf("%s differs\n%s", name, firstDifference(got[name], want[name]))
			}
		}
		if !reflect.DeepEqual(got, want) {
			t.Fatal("some subscription exists only with sharing")
		}
		if cases++; shared < alone {
			saving++
		}
	})
	if t.Logf("sharing saved state in %d of %d cases", saving, cases); !t.Failed() && 5*saving < cases {
		t.Error("the generators give too little to share")
	}
}
