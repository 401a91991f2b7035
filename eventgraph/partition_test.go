package eventgraph_test

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/partition"
	"github.com/exmlql/exmlqld/internal/testkit/proptest"
)

// log returns the churn as a server would have it, with a last tick for all timers.
func (c churn) log() (log []journal.Entry) {
	add := func(at int, record journal.Record, document core.Document) {
		document.Sequence = uint64(len(log) + 1)
		log = append(log, journal.Entry{Position: wire.Position{Sequence: document.Sequence, Time: seconds(at)}, Record: record, Document: document})
	}
	for i, doc := range c.history {
		for _, change := range c.changes[i] {
			record := journal.Record{Kind: journal.PutSubscription, Name: change.name, Body: []byte(change.text)}
			if change.text == "" {
				record.Kind = journal.DeleteSubscription
			}
			add(doc.finish, record, core.Document{})
		}
		add(doc.finish, journal.Record{Kind: journal.Document}, core.Document{XML: []byte(doc.String()), Start: seconds(doc.start), Finish: seconds(doc.finish)})
	}
	add(c.history[len(c.history)-1].finish+20, journal.Record{Kind: journal.Tick}, core.Document{})
	return log
}

func describeSent(cause uint64, r core.Result) string {
	return fmt.Sprintln(cause, r.Subject, r.Start, r.Finish, r.Members, string(r.XML))
}

// runWhole returns one engine's snapshot before an entry, and what it sends from there on.
func runWhole(t *rapid.T, log []journal.Entry, first int) (seed []byte, sent []string) {
	var cause uint64
	m := journal.NewMachine(core.Config{
		OnResult: func(r core.Result) { sent = append(sent, describeSent(cause, r)) },
		OnAside:  func(core.Aside) { t.Skip("a limit applies to each share") },
	})
	for i := range log {
		if cause = log[i].Sequence; i == first {
			seed, sent = m.Engine().AppendSnapshot(nil), nil
		}
		_ = m.Apply(&log[i])
		if stats := m.Engine().Stats(); stats.Stored > 2000 || stats.Results > 5000 {
			t.Skip("the results multiply")
		}
	}
	return seed, sent
}

type sentList []string

func (l *sentList) Send(m partition.Message)      { *l = append(*l, describeSent(m.ID.Cause, m.Result)) }
func (*sentList) Hand(partition.Handover, []byte) {}

func runShare(t *rapid.T, share core.Share, seed []byte, log []journal.Entry) (sent []string) {
	p, err := partition.Seed(seed, wire.Position{Sequence: log[0].Sequence - 1})
	if err == nil {
		err = p.Reshare(share)
	}
	if err != nil {
		t.Fatal(err)
	}
	p.Sink = (*sentList)(&sent)
	for _, lane := range p.Lanes() {
		for i := range log {
			if _, err := lane.Apply(&log[i]); err != nil {
				t.Fatal(err)
			}
		}
	}
	return sent
}

func TestPartitionsChangeNothing(t *testing.T) {
	var cases, split int
	proptest.Check(t, 100, func(t *rapid.T) {
		c := proptest.Draw(t, "churn", generateChurn)
		log := c.log()
		first, count := rapid.IntRange(0, len(log)-1).Draw(t, "divided before"), rapid.IntRange(2, 4).Draw(t, "partitions")
		seed, want := runWhole(t, log, first)
		var got []string
		for index := range count {
			got = append(got, runShare(t, core.Share{Index: index, Count: count}, seed, log[first:])...)
		}
		slices.Sort(want)
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Fatal(firstDifference(got, want))
		}
		directory := partition.NewPlacer(core.Share{Count: count})
		_ = directory.Put("q", c.query.String()) // One that is refused has no placement.
		placement, _ := directory.Placement("q")
		if cases++; placement.Kind == partition.Split && len(want) > 0 {
			split++
		}
	})
	if t.Logf("a split subscription had results in %d of %d cases", split, cases); !t.Failed() && 20*split < cases {
		t.Error("the generators give too little to split")
	}
}
