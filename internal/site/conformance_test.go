package site

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/disk"
	"github.com/exmlql/exmlqld/internal/inspect/cases"
	"github.com/exmlql/exmlqld/internal/journal"
)

// TestConformance spreads the documents of each case over three levels, and pushes its detectors about between them.
func TestConformance(t *testing.T) {
	all, err := cases.ReadAll(disk.FS, "../../testdata/conformance")
	if err != nil {
		t.Fatal(err)
	}
	var results, moves int
	for number, c := range all {
		subscriptions, err := exmlql.Parse(c.QueryFile, c.Query)
		if err != nil {
			continue
		}
		t.Run(c.Name, func(t *testing.T) {
			for seed := range max(*seeds/5, 1) {
				// No site counts as cut off when the time leaps to the next document.
				w := newWorldWith(t, uint64(number)<<32|seed, Settings{Timeout: 100_000 * time.Hour, Friction: 1}, []int{0, 1})
				home := w.any()
				for _, e := range c.Entries {
					w.give(home, CommandMessage(journal.Record{Kind: journal.PutEntry, Name: e.Table, Key: e.Key, Body: e.XML}))
				}
				for _, s := range subscriptions {
					w.put(home, s.Name(), s.Text())
				}
				w.play(c)
				results, moves = results+w.checkAgainstCentral(), moves+home.count(journal.Depart)
			}
		})
	}
	if t.Logf("%d results, %d departures", results, moves); results < len(all) || moves < len(all)/2 {
		t.Error("too little happened to tell")
	}
}

// play publishes a case's documents twice, as only the second time do filters choose what crosses a link.
func (w *world) play(c *cases.Case) {
	documents, err := c.Documents()
	if err != nil {
		return // the case is about a corpus that cannot be read
	}
	sources := make([]*node, len(documents))
	for range 2 {
		var previous time.Time
		for i, d := range documents {
			stamp := d.Stamp
			stamp.SetDefaults(previous)
			if gap := stamp.Finish.Sub(previous); i == 0 || gap > 0 {
				w.push()
				w.now = w.now.Add(min(max(gap, 0), 48*time.Hour))
			}
			header := wire.Header{}
			for name, values := range stamp.Header {
				header[name] = slices.Clone(values)
			}
			if !stamp.Start.IsZero() {
				header.Set(wire.Start, w.now.Add(stamp.Start.Sub(stamp.Finish)).Format(time.RFC3339Nano))
			}
			if previous = stamp.Finish; sources[i] == nil {
				sources[i] = w.any()
			}
			w.publishMessage(sources[i], wire.Message{Subject: stamp.Subject, Header: header, Data: d.XML})
		}
		w.push()
		w.now = w.now.Add(48 * time.Hour)
	}
	w.run(60*w.step, nil)
	w.now = w.now.Add(48 * time.Hour)
	w.run(60*w.step, nil)
}

// push offers the detectors to any neighbour, in a moment that is too short to change what a case detects.
func (w *world) push() {
	defer func(step time.Duration) { w.step = step }(w.step)
	w.step = time.Microsecond
	for _, n := range w.nodes {
		for _, d := range n.Detectors {
			if n.isFree(d) && d.Taker == "" {
				n.offer(d, n.Links[w.random.IntN(len(n.Links))])
			}
		}
	}
	w.run(time.Duration(8+w.random.IntN(24))*w.step, nil)
}

func describeAsides(asides []core.Aside) (lines []string) {
	for _, a := range asides {
		if a.Subscription != "" {
			lines = append(lines, fmt.Sprintln(a.Subscription, a.Reason, a.Cause, a.Subject, string(a.XML)))
		}
	}
	slices.Sort(lines)
	return lines
}
