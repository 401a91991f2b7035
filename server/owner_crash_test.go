package server

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

// dieOn leaves in the folder of a stopped server what a recovery does that dies on an entry.
func (r *rig) dieOn(entry wire.Position) {
	crashes, err := durable.OpenCrashRecord(r.options.DataDir, r.options.Logger)
	r.must(err)
	crashes.Suspect(entry)
}

// logOffline adds messages to the log of a stopped server, and returns the position of the first.
func (r *rig) logOffline(messages ...wire.Message) (first wire.Position) {
	r.offline(func(l *durable.Link) { first = servertest.AppendToLog(r.t, l, messages...)[0] })
	return first
}

func document(xml string) wire.Message { return wire.Message{Subject: "xml.in", Data: []byte(xml)} }

// wantCounts waits for a number of messages on each subject, and for no others.
func (r *rig) wantCounts(want map[string]int) {
	r.t.Helper()
	r.waitForPartitions()
	servertest.Eventually(r.t, "the results are as they should be", func() bool {
		got := map[string]int{}
		for _, message := range r.stored() {
			if !strings.HasPrefix(message.Subject, wire.CommitPrefix) {
				got[message.Subject]++
			}
		}
		return maps.Equal(got, want)
	})
}

func TestPartitionsSetAsideWhatKillsTheProcess(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{Partitions: 2})
	r.subscribe("paid", paidQuery)
	r.subscribe("urgent", withPriority(paidQuery, "2"))
	r.publishMany(`<order id="%d"/>`, 0, 6)
	r.waitForPartitions()
	r.stop()
	poison := r.logOffline(document(`<all><pay id="0"/><pay id="1"/><pay id="2"/><pay id="3"/></all>`), document(`<pay id="4"/>`))
	for range fatalDeaths - 1 {
		r.dieOn(poison)
	}
	r.start()
	want := map[string]int{"exmlql.out.paid": 1, "exmlql.out.urgent": 1, "exmlql.aside.crash": 2}
	r.wantCounts(want)
	r.abort()

	// A node that knows nothing of the deaths follows the snapshots.
	r.must(os.Remove(filepath.Join(r.options.DataDir, "crashes.json")))
	time.Sleep(duplicateWindow)
	r.start()
	r.publishMany(`<pay id="%d"/>`, 0, 6)
	want["exmlql.out.paid"], want["exmlql.out.urgent"] = 6, 6
	r.wantCounts(want)
}

func TestLanesThatGotPastAFatalEntryKeepIt(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{Partitions: 1})
	r.subscribe("paid", paidQuery)
	order := r.publish(`<order id="1"/>`)
	r.publish(`<all><order id="2"/><pay id="1"/></all>`)
	r.wantResults("paid", 1)
	poison, err := r.server.node.Log().Get(r.context(), order)
	r.must(err)
	r.abort()
	for range fatalDeaths - 1 {
		r.dieOn(poison.Position)
	}
	r.start()
	r.waitForPartitions()
	if s := r.subscription("paid"); s.Results != 1 || s.Stored != 1 {
		t.Errorf("it has become %+v", s)
	}
}

func TestFatalWarmStartBeginsEmpty(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{Partitions: 1})
	r.publish(`<order id="1"/>`)
	commit := r.beginWarming("paid", paidQuery)
	r.stop()
	poison := r.logOffline(commit.Message(), document(`<order id="2"/>`))
	for range fatalDeaths - 1 {
		r.dieOn(poison)
	}
	r.start()
	r.publishMany(`<pay id="%d"/>`, 1, 3)
	r.wantCounts(map[string]int{"exmlql.out.paid": 1, wire.AsidePrefix + string(journal.Crashed): 1})
	if s := r.subscription("paid"); s.Results != 1 {
		t.Errorf("it has become %+v", s)
	}
}
