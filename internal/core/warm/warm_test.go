package warm_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/core/warm"
	"github.com/exmlql/exmlqld/internal/disk"
	"github.com/exmlql/exmlqld/internal/inspect/cases"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func compile(t *testing.T, name, text string) *exmlql.Subscription {
	t.Helper()
	s, err := new(exmlql.Compiler).ParseOne(name, text)
	must(t, err)
	return s
}

// A world is an engine that records its results.
type world struct {
	*core.Engine
	results []string
}

func newWorld() *world {
	w := new(world)
	w.Engine = core.New(core.Config{OnResult: func(r core.Result) {
		w.results = append(w.results, fmt.Sprintf("%s %v %v %v %s", r.Subject, r.Start.UnixNano(), r.Finish.UnixNano(), r.Members, r.XML))
	}})
	w.Advance(time.Unix(0, 0))
	return w
}

func (w *world) publish(second int64, xml string) {
	w.Publish(core.Document{XML: []byte(xml), Finish: time.Unix(second, 0)})
}

func (w *world) tables() (all []string) {
	for _, table := range w.Tables() {
		for _, key := range w.Keys(table.Name, "", table.Entries) {
			xml, _ := w.Entry(table.Name, key)
			all = append(all, fmt.Sprintf("%s[%s]=%s", table.Name, key, xml))
		}
	}
	return all
}

func swap(t *testing.T, run *warm.Run, live *world) {
	t.Helper()
	exported, err := run.Export()
	must(t, err)
	must(t, warm.Adopt(live.Engine, exported))
}

// Each subscription of each case is warmed from the start, and swapped in before each document.
// The cases bring tables, chains, triggers and templates, which the generated composites lack.
func TestCasesGoOnAfterAWarmStart(t *testing.T) {
	all, err := cases.ReadAll(disk.FS, "../../../testdata/conformance")
	must(t, err)
	for _, c := range all {
		subscriptions, err := exmlql.Parse(c.QueryFile, c.Query)
		documents, unreadable := c.Documents()
		if c.Fails || err != nil || unreadable != nil {
			continue
		}
		var inputs []core.Document
		previous := time.Unix(0, 0)
		for i, d := range documents {
			stamp := d.Stamp
			stamp.SetDefaults(previous)
			previous = stamp.Finish
			inputs = append(inputs, core.Document{
				Subject: stamp.Subject, Header: stamp.Header, XML: d.XML, Start: d.Start, Finish: stamp.Finish, Sequence: uint64(i + 1),
			})
		}
		t.Run(c.Name, func(t *testing.T) {
			for _, s := range subscriptions {
				// What it did to tables in the past stays behind.
				for at := 0; at <= len(inputs) && (at == 0 || len(warm.TiesOf(s).Changes) == 0); at++ {
					checkSwap(t, c, subscriptions, s, inputs[:at], inputs[at:])
				}
			}
		})
	}
}

func checkSwap(t *testing.T, c *cases.Case, all []*exmlql.Subscription, warmed *exmlql.Subscription, before, after []core.Document) {
	reference, scratch, live := newWorld(), newWorld(), newWorld()
	live.publish(0, "<so><that><the><steps><differ/></steps></the></that></so>")
	worlds := []*world{reference, scratch, live}
	for _, w := range worlds {
		for _, entry := range c.Entries {
			must(t, w.PutEntry(entry.Table, entry.Key, entry.XML))
		}
		for _, s := range all {
			// The others must have had the past that they have in the reference, so one that they read stays.
			if s != warmed || w != live || slices.ContainsFunc(all, func(o *exmlql.Subscription) bool { return o != s && !warm.StandsAlone(o) }) {
				must(t, w.Add(s))
			}
		}
	}
	run, err := warm.Begin(scratch.Engine, warmed)
	must(t, err)
	for _, w := range worlds {
		for _, d := range before {
			w.Publish(d)
		}
		w.results = nil
	}
	swap(t, run, live)
	for _, w := range []*world{reference, live} {
		for _, d := range after {
			w.Publish(d)
		}
		w.Advance(w.Now().Add(2 * time.Hour))
		slices.SortStableFunc(w.results, func(a, b string) int { return strings.Compare(senderOf(a), senderOf(b)) })
	}
	got, want := append(live.results, live.tables()...), append(reference.results, reference.tables()...)
	if !slices.Equal(got, want) {
		t.Fatalf("%s, swapped after %d documents, gives\n%s\nwant\n%s", warmed.Name(), len(before), strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func senderOf(result string) string {
	return strings.FieldsFunc(result, func(r rune) bool { return r == '.' || r == ' ' })[2]
}

func TestTableNodesKeepTheirIdentity(t *testing.T) {
	s := compile(t, "s", `WHERE <a k=$k/> #A, <site k=$k name=$name/> IN TABLE sites, LET $loud = upper($name), #A{2}
		CONSTRUCT <r>{EACH <n>$name</>}{EACH <l>$loud</>}</>`)
	scratch, live := newWorld(), newWorld()
	live.publish(0, "<a><b/><c/></a>")
	for _, w := range []*world{scratch, live} {
		must(t, w.PutEntry("sites", "1", []byte(`<site k="1" name="x"/>`)))
	}
	run, err := warm.Begin(scratch.Engine, s)
	must(t, err)
	for _, w := range []*world{scratch, live} {
		w.publish(1, `<a k="1"/>`)
	}
	swap(t, run, live)
	live.publish(2, `<a k="1"/>`)
	if len(live.results) != 1 || !strings.HasSuffix(live.results[0], "<r><n>x</n><l>X</l></r>") {
		t.Errorf("got %q", live.results)
	}
}

func TestLiveTablesStayAsTheyAre(t *testing.T) {
	s := compile(t, "s", `WHERE <a put=$put drop=$drop/> SET t[$put] = <new/> FOR 10s DELETE t[$drop]`)
	scratch, live := newWorld(), newWorld()
	run, err := warm.Begin(scratch.Engine, s)
	must(t, err)
	for _, w := range []*world{scratch, live} {
		for _, key := range []string{"dropped", "expired", "replaced", "untouched"} {
			must(t, w.PutEntry("t", key, []byte("<old/>")))
		}
		w.publish(1, `<a put="expired" drop="x"/>`)
		w.publish(15, `<a put="replaced" drop="dropped"/>`)
		w.publish(16, `<a put="reloaded" drop="x"/>`)
		must(t, w.PutEntry("t", "reloaded", []byte("<user/>")))
	}
	want := fmt.Sprint(live.tables())
	swap(t, run, live)
	if status, _ := live.Status("s"); status.Stored != 0 || status.Blocks[0].Matches != 0 {
		t.Errorf("its status is %+v", status)
	}
	live.Advance(time.Unix(30, 0))
	if got := fmt.Sprint(live.tables()); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestARefusalChangesNothing(t *testing.T) {
	scratch, live := newWorld(), newWorld()
	run, err := warm.Begin(scratch.Engine, compile(t, "a", `WHERE <x/> IN "exmlql.out.b"`))
	must(t, err)
	early, err := run.Export()
	must(t, err)
	scratch.Advance(time.Unix(5, 0))
	live.Advance(time.Unix(5, 0))
	exported, err := run.Export()
	must(t, err)
	must(t, live.Subscribe("b", `WHERE <x/> IN "exmlql.out.a"`))
	before := live.AppendSnapshot(nil)

	if err := warm.Adopt(live.Engine, exported[:len(exported)-1]); !errors.Is(err, core.ErrDamagedSnapshot) {
		t.Errorf("cut short: %v", err)
	}
	for want, bytes := range map[string][]byte{"the engine is at 1970-01-01T00:00:05Z": early, "close a cycle": exported, "does not begin": before} {
		if err := warm.Adopt(live.Engine, bytes); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if !slices.Equal(before, live.AppendSnapshot(nil)) {
		t.Error("the engine has changed")
	}
	scratch.Remove("a")
	if _, err := run.Export(); err == nil {
		t.Error("a removed subscription was exported")
	}
}

func TestReach(t *testing.T) {
	const a, ab = "<a t=$t/> #A", "<a t=$t/> #A, <b/> #B"
	for query, want := range map[string]string{
		a:                                          "0s",
		a + " ONCE PER 1h":                         "1h0m0s",
		a + ", #A* EVERY 5m":                       "5m0s",
		a + ", #A* OVER 5m ONCE PER 1m":            "6m0s",
		a + ", NOT #A FOR 5m":                      "5m0s",
		a + ", #A{3} WITHIN 2m":                    "2m0s",
		a + ", #A{3}":                              "its composite has no WITHIN",
		a + " AT $t, #A{3} WITHIN 2m LATE 1m":      "1h5m0s",
		a + " SET t[$t] = <x/> FOR 1h":             "1h0m0s",
		a + " SET t[$t] = <x/>":                    "its SET has no FOR",
		ab:                                         "its composite has no WITHIN",
		ab + ", #A | #B":                           "0s",
		ab + ", #A ; #B WITHIN 15m":                "15m0s",
		ab + ", #A ; NOT #B WITHIN 15m":            "15m0s",
		ab + ", #A ; NOT #B FOR 3m WITHIN 15m":     "3m0s",
		ab + ", #A ; NOT #B UNTIL $t":              "its composite has no WITHIN",
		ab + ", NOT #B FOR 3m ; #A":                "3m0s",
		ab + ", (NOT #B FOR 3m ; #A){2} WITHIN 5m": "8m0s",
		ab + ", (#A ; #B WITHIN 1m)* EVERY 1h":     "1h1m0s",
		ab + " TRIGGER #B":                         "its TRIGGER keeps the newest target with no WITHIN",
		ab + ", #A WITHIN 2m TRIGGER #B":           "2m0s",
		ab + " TRIGGER #B EXCLUSIVE":               "its TRIGGER has no FOR",

		ab + ", #A{2} WITHIN 1m TRIGGER #B GLOBE FOR 5m": "6m0s",
	} {
		reach := warm.ReachOf(compile(t, "s", "WHERE "+query))
		if reach.Unbounded != want && (reach.Unbounded != "" || reach.Length.String() != want) {
			t.Errorf("%s: got %+v, want %s", query, reach, want)
		}
	}
}
