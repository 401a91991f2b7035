package server

import (
	"strings"
	"testing"

	natsserver "github.com/nats-io/nats-server/v2/server"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

func TestTiedWarmStartUnderTraffic(t *testing.T) {
	t.Parallel()
	warmUnderTraffic(t, Options{Partitions: 2}, servertest.CheckSetAgainstReplay)
}

func withPriority(query, priority string) string {
	return strings.Replace(query, "CONSTRUCT", "PRIORITY "+priority+" CONSTRUCT", 1)
}

// wantResults compares all results with a replay, and counts those of one subscription.
func (r *rig) wantResults(name string, want int) {
	r.t.Helper()
	if _, out := servertest.CheckSetAgainstReplay(r.t, r.conn); len(sentAfter(out, name, 0)) != want {
		r.t.Errorf("%s has sent %d results, want %d", name, len(sentAfter(out, name, 0)), want)
	}
}

func TestWarmStartWithAPriority(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{})
	r.subscribe("paid", paidQuery)
	r.publishMany(`<order id="%d"/>`, 0, 30)
	r.publishMany(`<pay id="%d"/>`, 0, 10)
	urgent := withPriority(paidQuery, "10")
	for _, outcome := range []string{"replaced", "unchanged"} {
		if change := r.warm("paid", urgent); change.Outcome != outcome {
			t.Errorf("got %+v, want %s", change, outcome)
		}
	}
	r.waitForPartitions()
	if s := r.subscription("paid"); s.Priority != 10 || s.Stored != 20 || s.Results != 10 {
		t.Errorf("it has become %+v", s)
	}
	r.publishMany(`<pay id="%d"/>`, 0, 30)
	r.wantResults("paid", 30)
}

func TestWarmStartAcrossTheDivision(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{})
	r.publishMany(`<order id="%d"/>`, 0, 10)
	commit := r.beginWarming("paid", paidQuery)
	r.publishMany(`<pay id="%d"/>`, 0, 3)
	r.subscribe("urgent", withPriority(echoQuery, "1"))
	r.publish(`<pay id="3"/>`)
	r.abort()
	r.start()
	err := r.command(commit)
	r.must(err)
	r.publishMany(`<pay id="%d"/>`, 0, 10)
	r.wantResults("paid", 6)

	commit = r.beginWarming("paid", echoQuery)
	r.warm("other", paidQuery)
	err = r.command(commit)
	wantError(t, err, "overtaken")
	r.publish(`<all><a n="1"/><order id="0"/></all>`)
	r.publish(`<pay id="0"/>`)
	r.wantResults("paid", 7)
}

func TestSplitWarmStartAcrossOwners(t *testing.T) {
	t.Parallel()
	url := startNATS(t, natsserver.Options{JetStream: true}).server.ClientURL()
	a := startRig(t, Options{Connect: url, Node: "a", Partitions: 4})
	a.publishMany(`<order id="%d"/>`, 0, 200)
	commit := a.beginWarming("paid", paidQuery)
	a.publishMany(`<pay id="%d"/>`, 0, 20)
	b := startRig(t, Options{Connect: url, Node: "b"})
	a.waitForShares(map[string]int{"a": 2, "b": 2})
	a.publishMany(`<order id="%d"/>`, 200, 220)
	err := b.command(commit)
	b.must(err)
	stored := 0
	for _, p := range b.waitForPartitions().Partitions {
		if stored += p.Stored; p.Stored == 0 {
			t.Errorf("partition %d has no share", p.Number)
		}
	}
	if stored != 200 {
		t.Errorf("the partitions store %d", stored)
	}
	a.stop()
	b.publishMany(`<pay id="%d"/>`, 0, 100)
	b.warm("reader", `WHERE <paid id=$i/> IN "exmlql.out.paid" #P, <ship id=$i/> #S, #P ; #S CONSTRUCT <done id=$i/>`)
	b.publishMany(`<pay id="%d"/>`, 100, 220)
	b.publishMany(`<ship id="%d"/>`, 0, 220)
	b.wantResults("reader", 200)
}

// The costly subscription would need a minute for the backlog, so only the scout can see the warm start.
func TestWarmStartIsForeseenPastABacklog(t *testing.T) {
	r := startRig(t, Options{Partitions: 1})
	r.subscribe("costly", `WHERE <all><n v=$x/><n v=$y/></all>, $x * $y < 0`)
	r.publishMany(`<order id="%d"/>`, 1, 3)
	r.publishMany("<all id='%d'>"+strings.Repeat(`<n v="1"/>`, 200)+"</all>", 0, 4000)
	commit := r.beginWarming("paid", withPriority(paidQuery, "5"))
	r.publish(`<pay id="1"/>`)
	err := r.command(commit)
	r.must(err)
	watcher := r.watch(client.WatchOptions{})
	r.publishMany(`<pay id="%d"/>`, 1, 3)
	if result := r.next(watcher); string(result.XML) != `<paid id="2"/>` {
		t.Errorf("got %s", result.XML)
	}
	if s := r.subscription("costly"); s.Lag == 0 {
		t.Error("the backlog was not passed, but worked off")
	}
}
