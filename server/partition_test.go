package server

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

func (r *rig) subscription(name string) client.Subscription {
	r.t.Helper()
	s, err := r.api.Subscription(r.context(), name)
	r.must(err)
	return s
}

func (r *rig) waitForPartitions() client.Status {
	r.t.Helper()
	var status client.Status
	servertest.Eventually(r.t, "the partitions have caught up", func() bool {
		status, _ = r.api.Status(r.context())
		return status.Lag == 0 && len(status.Partitions) > 0 && !slices.ContainsFunc(status.Partitions, func(p client.Partition) bool { return p.Node == "" })
	})
	return status
}

func TestPartitionsGiveTheResultsOfOneServer(t *testing.T) {
	r := startRig(t, Options{Partitions: 3})
	r.subscribe("paid", paidQuery)
	r.subscribe("unpaid", unpaidQuery("50ms"))
	r.subscribe("echo", echoQuery)
	r.subscribe("seen", `WHERE <order id=$i/> SET seen[$i] = <seen/>`)
	r.publishMany(`<order id="%d"/>`, 0, 300)
	r.publish(`<broken`)
	for _, p := range r.waitForPartitions().Partitions {
		if p.Stored < 60 {
			t.Errorf("partition %d stores only %d", p.Number, p.Stored)
		}
	}
	if s := r.subscription("paid"); s.Stored != 300 || s.Blocks[0].Matches != 300 || !strings.HasPrefix(s.Placement, "split by $i") {
		t.Errorf("the counters are %+v", s)
	}
	r.abort()
	r.start()
	r.publishMany(`<pay id="%d"/>`, 0, 100)
	r.subscribe("reader", `WHERE <paid id=$i/> IN "exmlql.out.paid" CONSTRUCT <again id=$i/>`)
	r.publishMany(`<pay id="%d"/>`, 100, 200)
	r.restart()
	r.publishMany(`<all><pay id="%d"/><a n="1"/></all>`, 200, 250)
	servertest.Eventually(t, "all timers have fired", func() bool { return r.subscription("unpaid").Stored == 0 })
	r.waitForPartitions()
	if s := r.subscription("paid"); s.Stored != 50 || s.Results != 250 || !strings.Contains(s.Placement, "another reads its results") {
		t.Errorf("once it is tied, the counters are %+v", s)
	}
	servertest.CheckSetAgainstReplay(t, r.conn)
	r.stop()
	r.options.Partitions = 2
	_ = r.refusesToStart("was created with 3")
}

func TestTableStateInPartitions(t *testing.T) {
	r := startRig(t, Options{Partitions: 2})
	r.subscribe("seen", `WHERE <order id=$i/> SET seen[$i] = <seen/>`)
	r.publish(`<order id="7"/>`)
	r.settle()
	if entry, err := r.api.Entry(r.context(), "seen", "7"); err != nil || entry.XML != "<seen/>" {
		t.Errorf("got %+v, %v", entry, err)
	}
	if change, err := r.api.DeleteEntry(r.context(), "seen", "7"); err != nil || change.Outcome != "deleted" {
		t.Errorf("got %+v, %v", change, err)
	}
	_, err := r.api.DeleteEntry(r.context(), "seen", "7")
	wantError(t, err, "has no entry")
}

// The costly subscription would need a minute for the backlog.
func TestPromotionPassesABacklog(t *testing.T) {
	r := startRig(t, Options{})
	r.subscribe("costly", `WHERE <all><n v=$x/><n v=$y/></all>, $x * $y < 0`)
	r.subscribe("paid", paidQuery)
	r.publish(`<order id="1"/>`)
	r.publishMany("<all id='%d'>"+strings.Repeat(`<n v="1"/>`, 200)+"</all>", 0, 4000)
	paid := r.publish(`<pay id="1"/>`)
	watcher := r.watch(client.WatchOptions{})
	_, err := r.api.SetPriority(r.context(), "paid", 5)
	r.must(err)
	if result := r.next(watcher); string(result.XML) != `<paid id="1"/>` {
		t.Errorf("got %s", result.XML)
	}
	if s := r.subscription("costly"); s.Lag == 0 {
		t.Errorf("the backlog before entry %d was not passed, but worked off", paid)
	}
	r.restart()
	if s := r.subscription("paid"); s.Priority != 5 || s.Results != 1 {
		t.Errorf("after a restart it is %+v", s)
	}
	_, err = r.api.SetPriority(r.context(), "nobody", 5)
	wantError(t, err, "there is no subscription")
}

// The costly subscription would need minutes for the backlog, also where it is matched once for all partitions.
func TestAPriorityAndACommandPassWhatIsCostlyToMatch(t *testing.T) {
	const backlog = 4000
	for name, query := range map[string]string{
		"an XPath":             `WHERE XPATH "/all[count(n[count(../n[@v > 0]) > 2]) < 1]"`,
		"a regular expression": `WHERE <all text=$t/>, matches($t, "^(.?){900}[^x]$")`,
	} {
		t.Run(name, func(t *testing.T) {
			r := startRig(t, Options{Partitions: 2})
			r.subscribe("costly", query)
			r.subscribe("alarm", `WHERE <smoke/> PRIORITY 10 CONSTRUCT <alarm/>`)
			watcher := r.watch(client.WatchOptions{})
			r.publishMany("<all id='%d' text='"+strings.Repeat("x", 900)+"'>"+strings.Repeat(`<n v="1"/>`, 200)+"</all>", 0, backlog)
			r.publish(`<smoke/>`)
			if result := r.next(watcher); string(result.XML) != `<alarm/>` {
				t.Errorf("got %s", result.XML)
			}
			r.subscribe("echo", echoQuery)
			if lag := r.subscription("costly").Lag; lag < backlog/4 {
				t.Errorf("only %d entries of the backlog were passed", lag)
			}
		})
	}
}

func TestPrioritiesChangeNoResult(t *testing.T) {
	r := startRig(t, Options{})
	r.subscribe("paid", paidQuery)
	r.publishMany(`<order id="%d"/>`, 0, 200)
	r.subscribe("urgent", `WHERE <pay id=$i/> PRIORITY 3`)
	for round := range 4 {
		r.publishMany(`<pay id="%d"/>`, 50*round, 50*round+50)
		_, err := r.api.SetPriority(r.context(), "paid", []int{3, -1, 7, 3}[round])
		r.must(err)
		if round == 1 {
			r.abort()
			r.start()
		}
	}
	if _, out := servertest.CheckSetAgainstReplay(t, r.conn); len(out) != 400 {
		t.Errorf("%d results", len(out))
	}
	servertest.Eventually(t, "the lanes of one priority have become one", func() bool { return len(r.waitForPartitions().Partitions[0].Lanes) == 2 })
}

func TestDividedLogIsTrimmedAndBackedUp(t *testing.T) {
	r := startRig(t, Options{Partitions: 2, Retention: 50 * time.Millisecond, SnapshotInterval: 50 * time.Millisecond})
	r.subscribe("paid", paidQuery)
	r.publishMany(`<order id="%d"/>`, 0, 100)
	r.subscribe("reader", `WHERE <paid/> IN "exmlql.out.paid"`)
	servertest.Eventually(t, "the log is trimmed, with the handovers", func() bool {
		r.publish(`<other/>`)
		state := r.server.link.Stream(wire.StateStream)
		_, noHandover := state.Next(r.context(), 1, wire.StatePrefix+"handover.>")
		return r.state(wire.LogStream).First > 103 && noHandover != nil
	})
	r.abort()
	r.options.Retention, r.options.SnapshotInterval = 0, 0
	r.start()
	r.publishMany(`<pay id="%d"/>`, 0, 40)
	var backup strings.Builder
	r.must(Backup(r.context(), r.conn, &backup))

	copied := newRig(t, Options{})
	r.must(Restore(r.context(), copied.options, strings.NewReader(backup.String())))
	copied.start()
	copied.waitForPartitions()
	if s := copied.subscription("paid"); s.Stored != 60 || s.Results != 40 {
		t.Errorf("the copy has %+v", s)
	}
}

func TestClusterOptions(t *testing.T) {
	const address = "127.0.0.1:1"
	for want, options := range map[string]Options{
		"from 1 to 32":               {Partitions: 33},
		"go together":                {Cluster: address},
		"--replicas needs a cluster": {Replicas: 3},
		"--grow-from needs":          {GrowFrom: "old"},
		"want a host and a port":     {Cluster: "here", Routes: []string{address}},
		"a site is one server":       {Cluster: address, Site: SiteOptions{Name: "here"}},
		"use letters":                {Node: "a.b"},
	} {
		t.Run(want, func(t *testing.T) { _ = newRig(t, options).refusesToStart(want) })
	}
	r := startRig(t, Options{})
	r.stop()
	r.options.Cluster, r.options.Routes = address, []string{address}
	_ = r.refusesToStart(fmt.Sprintf("the data in %s is a single server's", r.options.DataDir))
}
