package server

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/compose"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/inspect/explain"
	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

func (r *rig) waitForShares(want map[string]int) {
	r.t.Helper()
	servertest.Eventually(r.t, fmt.Sprint("the nodes hold ", want), func() bool {
		status, _ := r.api.Status(r.context())
		held := map[string]int{}
		for _, p := range status.Partitions {
			held[p.Node]++
		}
		return fmt.Sprint(held) == fmt.Sprint(want)
	})
}

// pendingKeys pages through all that a subscription is waiting with.
func (r *rig) pendingKeys(name string, options client.PendingOptions) (keys map[string]int, stored int) {
	r.t.Helper()
	for keys = map[string]int{}; ; {
		var page explain.Page
		text, err := r.api.Pending(r.context(), name, options)
		r.must(err)
		r.must(json.Unmarshal(text, &page))
		if len(page.Waiting) > options.Limit {
			r.t.Fatalf("a page has %d", len(page.Waiting))
		}
		for _, waiting := range page.Waiting {
			keys[waiting.Key[0].Value]++
		}
		if options.After = page.Next; page.Next == "" {
			return keys, page.Stored
		}
	}
}

func TestNodesOnAnExistingNATS(t *testing.T) {
	t.Parallel()
	url := startNATS(t, natsserver.Options{JetStream: true}).server.ClientURL()
	a := startRig(t, Options{Connect: url, Node: "a", Partitions: 4})
	a.subscribe("paid", paidQuery)
	a.subscribe("unpaid", unpaidQuery("300ms"))
	a.publishMany(`<order id="%d"/>`, 0, 200)
	b := startRig(t, Options{Connect: url, Node: "b"})
	a.publishMany(`<pay id="%d"/>`, 0, 50)
	a.waitForShares(map[string]int{"a": 2, "b": 2})
	a.waitForPartitions()

	for _, limit := range []int{7, 60, 1000} {
		if keys, stored := b.pendingKeys("paid", client.PendingOptions{Limit: limit}); len(keys) != 150 || keys["199"] != 1 || stored != 150 {
			t.Errorf("pages of %d list %d keys, of %d stored", limit, len(keys), stored)
		}
	}
	if keys, _ := b.pendingKeys("paid", client.PendingOptions{Limit: 5, Key: map[string]string{"i": "77"}}); fmt.Sprint(keys) != "map[77:1]" {
		t.Errorf("one key gives %v", keys)
	}
	for _, after := range []string{"1", "4.", "1.junk"} {
		_, err := b.api.Pending(b.context(), "paid", client.PendingOptions{After: after})
		wantError(t, err, "is not where a page ended")
	}
	if told, err := b.api.Explain(b.context(), "paid", client.ExplainOptions{Key: map[string]string{"i": "7"}}); err != nil || !strings.Contains(string(told), "paid id=") {
		t.Errorf("the explanation is %.300s, %v", told, err)
	}

	a.stop()
	b.waitForShares(map[string]int{"b": 4})
	// This is how a node leaves the log if it stops while that is full.
	b.must(b.server.link.Configure(b.context(), wire.LogStream, func(config *jetstream.StreamConfig) {
		config.Subjects, config.MaxBytes = []string{wire.LogPrefix + ">"}, -1
	}))
	b.wantOutput("taking documents again")
	b.publishMany(`<pay id="%d"/>`, 50, 200)
	servertest.Eventually(t, "the catalog has the partitions' rates", func() bool {
		b.publish(`<order id="late"/>`)
		for service, err := range b.api.Services(b.context(), compose.Filter{}) {
			return err == nil && service.Rate != nil && service.BlockRates[0] > 0
		}
		return false
	})
	servertest.Eventually(t, "all timers have fired", func() bool { return b.subscription("unpaid").Stored == 0 })
	servertest.CheckSetAgainstReplay(t, b.conn)
	if s := b.subscription("paid"); s.Results != 200 {
		t.Errorf("the counters are %+v", s)
	}
}

func TestAServerWithPrioritiesGrows(t *testing.T) {
	t.Parallel()
	old := startRig(t, Options{})
	old.subscribe("paid", paidQuery)
	old.subscribe("any", `WHERE <order/> #O, <pay/> #P, #O ; #P PRIORITY 2 CONSTRUCT <any/>`)
	old.publishMany(`<order id="%d"/>`, 0, 90)
	_, err := old.api.SetPriority(old.context(), "paid", 5)
	old.must(err)
	old.publishMany(`<pay id="%d"/>`, 0, 30)
	old.waitForPartitions()
	old.stop()

	url := startNATS(t, natsserver.Options{JetStream: true}).server.ClientURL()
	r := startRig(t, Options{Connect: url, Partitions: 3, GrowFrom: old.options.DataDir})
	r.publishMany(`<pay id="%d"/>`, 30, 50)
	for _, p := range r.waitForPartitions().Partitions {
		if p.Stored == 0 || p.Stored == 80 {
			t.Errorf("partition %d stores %d", p.Number, p.Stored)
		}
	}
	if s := r.subscription("paid"); s.Priority != 5 || s.Stored != 40 || s.Results != 50 {
		t.Errorf("it has become %+v", s)
	}
	r.restart() // It has grown already.
	if _, out := servertest.CheckSetAgainstReplay(t, r.conn); len(out) != 100 {
		t.Errorf("%d results", len(out))
	}
}

func TestWatchersSeeNoCommits(t *testing.T) {
	r := startRig(t, Options{Partitions: 2})
	r.subscribe("echo", echoQuery)
	r.publish(`<a n="1"/>`)
	if first := r.next(r.watch(client.WatchOptions{FromStart: true, Asides: true})); first.Subject != wire.OutPrefix+"echo" {
		t.Errorf("the first message is on %s", first.Subject)
	}
}
