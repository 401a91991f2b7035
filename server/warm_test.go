package server

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/core/warm"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/node"
	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

func (r *rig) warm(name, query string) client.Change {
	r.t.Helper()
	change, err := r.api.WarmSubscription(r.context(), name, query)
	r.must(err)
	return change
}

// sentAfter returns the XML of a subscription's results whose cause is after a log entry.
func sentAfter(out []wire.Message, name string, sequence uint64) (sent []string) {
	for _, message := range out {
		if id, _ := wire.ParseIdentity(message.Header.Get("Nats-Msg-Id")); id.Subscription == name && id.Cause > sequence {
			sent = append(sent, string(message.Data))
		}
	}
	return sent
}

// trimLog drops the log so far, behind a snapshot.
func (r *rig) trimLog() {
	r.t.Helper()
	r.settle()
	if len(r.peers) == 0 {
		r.restart()
	}
	r.must(r.command(journal.Record{Kind: journal.Tick}))
	last := r.state(wire.LogStream).Last
	if len(r.peers) > 0 { // Nodes that stop together may store no snapshots.
		r.awaitSnapshotsAt(last)
	}
	r.must(r.server.node.Log().TrimBelow(r.context(), last))
}

func (r *rig) awaitSnapshotsAt(entry uint64) {
	all, err := node.Series(r.context(), r.server.link)
	r.must(err)
	servertest.Eventually(r.t, "all have stored snapshots", func() bool {
		return !slices.ContainsFunc(all, func(series *durable.Series) bool {
			needs, err := series.Needs(r.context())
			return err != nil || needs.Input < entry
		})
	})
}

func TestWarmStartUnderTraffic(t *testing.T) {
	t.Parallel()
	warmUnderTraffic(t, Options{}, servertest.CheckAgainstReplay)
}

func warmUnderTraffic(t *testing.T, options Options, check func(testing.TB, *nats.Conn) (log, out []wire.Message)) {
	// The state takes several messages, and the query needs a table that another subscription fills.
	const query = `WHERE <order id=$i note=$n/> #O, <seen id=$i/> IN TABLE seen, <pay id=$i/> #P, #O ; #P WITHIN 1h CONSTRUCT <paid id=$i note=$n/>`
	const waiting = 1500
	r := startRig(t, options)
	r.subscribe("feeder", `WHERE <hello id=$i/> #H SET seen[$i] = <seen id=$i/>`)
	r.subscribe("twin", query)
	order := `<order id="%[1]d" note="%[1]d` + strings.Repeat("x", 1000) + `"/>`
	r.publishMany(`<hello id="%d"/>`, 0, waiting)
	r.publishMany(order, 0, waiting)
	r.publishMany(`<pay id="%d"/>`, 0, 10)

	var traffic sync.WaitGroup
	ctx, stop := context.WithCancel(r.context())
	next := waiting
	traffic.Go(func() {
		for ; ctx.Err() == nil; next++ {
			for _, xml := range []string{fmt.Sprintf(`<hello id="%d"/>`, next), fmt.Sprintf(order, next), fmt.Sprintf(`<pay id="%d"/>`, next-waiting/2)} {
				if _, err := r.api.Publish(t.Context(), client.Document{Subject: "xml.in", XML: []byte(xml)}); err != nil {
					t.Error(err)
					return
				}
			}
		}
	})
	change, err := r.api.WarmSubscription(r.context(), "warmed", query)
	stop()
	traffic.Wait()
	if err != nil || change.Outcome != "created" || len(change.Warnings) > 0 {
		t.Fatalf("got %+v, %v", change, err)
	}
	r.abort()
	r.start()
	r.publishMany(`<pay id="%d"/>`, 0, next)
	r.settle()

	log, out := check(t, r.conn)
	got, want := sentAfter(out, "warmed", 0), sentAfter(out, "twin", change.Sequence)
	if len(want) < waiting/2 || !slices.Equal(got, want) {
		t.Errorf("it sent %d results, and one that was there all along %d; they differ", len(got), len(want))
	}
	chunks := slices.DeleteFunc(log, func(m wire.Message) bool { return m.Subject != wire.LogPrefix+string(journal.WarmState) })
	if len(chunks) < 2 {
		t.Errorf("the state took %d messages", len(chunks))
	}
}

// beginWarming stores all of a warm start but its commit, which it returns.
func (r *rig) beginWarming(name, query string) journal.Record {
	r.t.Helper()
	draft, err := warm.Compile(name, query)
	r.must(err)
	warming, err := r.server.node.History().Warm(r.context(), draft)
	r.must(err)
	record := journal.Record{Kind: journal.WarmBegin, Name: name, Key: "key-of-" + name}
	begin, err := r.server.node.Log().Submit(r.context(), record)
	r.must(err)
	record.Kind = journal.WarmState
	record.Body, err = warming[0].Save(r.context(), begin.Sequence)
	r.must(err)
	err = r.server.node.Log().Append(r.context(), record)
	r.must(err)
	record.Kind, record.Body = journal.WarmCommit, []byte(draft.Text())
	return record
}

func TestWarmStartAcrossSnapshot(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{})
	r.publishMany(`<order id="%d"/>`, 1, 3)
	commit := r.beginWarming("paid", paidQuery)
	r.publish(`<pay id="1"/>`)
	r.publish(`<order id="3"/>`)
	r.trimLog()
	err := r.command(commit)
	r.must(err)
	r.settle()
	r.abort()
	r.start()
	r.publishMany(`<pay id="%d"/>`, 1, 4)
	r.wantStored(`<paid id="2"/>`, `<paid id="3"/>`)
}

func TestUnfinishedWarmStartChangesNothing(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{})
	r.subscribe("paid", paidQuery)
	r.publishMany(`<order id="%d"/>`, 1, 3)
	commit := r.beginWarming("paid", strings.Replace(paidQuery, "<paid", "<new", 1))
	r.abort()
	r.start()
	r.publish(`<pay id="1"/>`)
	r.warm("echo", echoQuery)
	err := r.command(commit)
	wantError(t, err, "overtaken")
	r.publish(`<pay id="2"/>`)
	r.wantStored(`<paid id="1"/>`, `<paid id="2"/>`)
}

func TestWarmStartKeepsTimers(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{})
	r.publish(`<order id="1"/>`)
	r.warm("unpaid", unpaidQuery("1h"))
	var pending []core.PendingTimers
	r.settle()
	r.onEngine(func(e *core.Engine) { pending = e.Pending() })
	order, err := r.server.node.Log().Get(r.context(), 2)
	r.must(err)
	if len(pending) != 1 || pending[0].Next.Sub(order.Time).Hours() != 1 {
		t.Errorf("the timers are %v, for an order at %v", pending, order.Time)
	}
}

func TestWarmStartOnShortLog(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{})
	r.publish(`<order id="1"/>`)
	r.trimLog()
	r.publish(`<order id="2"/>`)
	if change := r.warm("paid", paidQuery); !strings.Contains(fmt.Sprint(change.Warnings), "the log is too short") {
		t.Errorf("the warnings are %q", change.Warnings)
	}
	if change := r.warm("echo", echoQuery); len(change.Warnings) > 0 {
		t.Errorf("one that needs no past has the warnings %q", change.Warnings)
	}
	r.publishMany(`<pay id="%d"/>`, 1, 3)
	r.wantStored(`<paid id="2"/>`)
}

func TestWarmStartRefusals(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{})
	r.subscribe("a", `WHERE <x/> IN "exmlql.out.b" #X CONSTRUCT <x/>`)
	_, err := r.api.WarmSubscription(r.context(), "b", `WHERE <x/> IN "exmlql.out.a" #X CONSTRUCT <x/>`)
	wantError(t, err, "cycle")
	_, err = r.api.WarmSubscription(r.context(), "b", `WHERE <x></y>`)
	wantError(t, err, ":1:")
	if _, err := r.api.Subscription(r.context(), "b"); err == nil {
		t.Error("b is in force")
	}
}

func TestWarmStartWritesToNoLiveTable(t *testing.T) {
	onShapes(t, allShapes, Options{}, func(r *rig) {
		r.putEntry("rooms", "old", `<in room="old"/>`)
		r.publish(`<e room="early" state="in"/>`)
		commit := r.beginWarming("enter", `WHERE <e room=$r state="in"/> #E SET rooms[$r] = <in room=$r/>`)
		r.publish(`<e room="late" state="in"/>`)
		err := r.command(commit)
		r.must(err)
		var keys []string
		for key, err := range r.api.Keys(r.context(), "rooms") {
			r.must(err)
			keys = append(keys, key)
		}
		wantList(r.t, keys, "old")
	})
}
