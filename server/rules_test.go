package server

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

func (r *rig) sync(texts map[string]string, options client.SyncOptions) client.SyncReport {
	r.t.Helper()
	report, err := r.api.SyncSubscriptions(r.context(), texts, options)
	r.must(err)
	return report
}

func (r *rig) lastAside() (last client.StoredAside) {
	r.t.Helper()
	r.settle()
	for aside, err := range r.api.Asides(r.context(), client.AsideFilter{}) {
		r.must(err)
		last = aside
	}
	return last
}

// The request and the batch each take several messages, and half of the edits need their state built again.
func TestSyncOfManyIsOneStep(t *testing.T) {
	t.Parallel()
	const count = 240
	r := startRig(t, Options{Connect: startNATS(t, natsserver.Options{JetStream: true, MaxPayload: 64 << 10}).server.ClientURL(), Partitions: 2})
	rules := func(version int) map[string]string {
		texts := map[string]string{}
		for n := range count {
			texts[fmt.Sprint("r", n)] = fmt.Sprintf(`WHERE <order id=$i/> #O, <pay id=$i rule="%d"/> #P, $i != %d, #O ; #P WITHIN %dh CONSTRUCT <v%d/>%200s`,
				n, -1-version*(n%2), 1+n%3, version, "")
		}
		return texts
	}
	r.sync(rules(1), client.SyncOptions{})
	r.publish(`<order id="1"/>`)
	r.settle()
	report := r.sync(rules(2), client.SyncOptions{})
	states := map[string]int{}
	for _, change := range report.Changes {
		states[fmt.Sprint(change.Open, " ", change.State)]++
	}
	if states["1 kept"] != count/2 || states["1 rebuilt"] != count/2 {
		t.Fatalf("the open matches were %v", states)
	}
	for _, name := range []string{"r0", "r239"} {
		for version, err := range r.api.Versions(r.context(), name) {
			if err != nil || version.Number == 2 && version.Sequence != report.Sequence {
				t.Fatalf("%s has %+v, %v; the sync was at %d", name, version, err, report.Sequence)
			}
		}
	}
	r.wantOutput(fmt.Sprintf(`"subscription":"r239","sequence":%d,"message":"subscription replaced"`, report.Sequence))
	r.abort()
	r.start()
	r.publishMany(`<pay id="1" rule="%d"/>`, 0, count)
	r.wantStored(slices.Repeat([]string{"<v2/>"}, count)...)
	servertest.CheckSetAgainstReplay(t, r.conn)
}

func TestSubscriptionsArePagedInAnyOrder(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{})
	texts := map[string]string{}
	for n := range 7 {
		texts[fmt.Sprint("Rule", n)] = fmt.Sprintf(`WHERE <a n=$n/>, $n < %d`, n%4)
	}
	r.sync(texts, client.SyncOptions{})
	r.publishMany(`<a n="%d"/>`, 0, 3)
	r.settle()
	for want, query := range map[string]client.SubscriptionQuery{
		"7 Rule3 Rule2 Rule6 Rule1 Rule5 Rule0 Rule4": {Sort: "results", Limit: 2},
		"2 Rule0 Rule4": {NeverMatched: true, Search: "ULE", Limit: 1},
	} {
		var got []string
		for more := true; more; more = query.After != "" {
			page, err := r.api.FindSubscriptions(r.context(), query)
			r.must(err)
			if query.After == "" {
				got = append(got, strconv.Itoa(page.Total))
			}
			for _, s := range page.Subscriptions {
				got = append(got, s.Name)
			}
			query.After = page.Next
		}
		if strings.Join(got, " ") != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}

func TestVersionsAndPausesOutlastTheLog(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{Retention: time.Millisecond, SnapshotInterval: 20 * time.Millisecond})
	for n := 1; n <= 12; n++ {
		r.subscribe("echo", fmt.Sprintf(`WHERE <a/> CONSTRUCT <v%d/>`, n))
	}
	r.subscribe("paid", paidQuery)
	_, err := r.api.PauseSubscription(r.context(), "echo")
	r.must(err)
	last := r.publish(`<order id="1"/>`)
	servertest.Eventually(t, "the log is trimmed", func() bool { return r.publish(`<other/>`) > 0 && r.state(wire.LogStream).First > last })

	// One edit that would lose a match stops them all.
	texts := map[string]string{"echo": echoQuery, "paid": strings.Replace(paidQuery, "#O ;", "$i > 0, #O ;", 1)}
	_, err = r.api.SyncSubscriptions(r.context(), texts, client.SyncOptions{})
	wantError(t, err, "would lose 1 open match of paid")
	if changes := r.sync(texts, client.SyncOptions{DryRun: true}).Changes; changes[0].Refusal != "" || changes[1].Refusal == "" {
		t.Errorf("a dry run gives %+v", changes)
	}

	var backup bytes.Buffer
	r.must(Backup(r.context(), r.conn, &backup))
	r = newRig(t, Options{})
	r.must(Restore(r.context(), r.options, bytes.NewReader(backup.Bytes())))
	r.start()
	_, err = r.api.RollBackSubscription(r.context(), "echo", client.RollbackOptions{To: 2})
	wantError(t, err, "those from 3 to 12 are kept")
	_, err = r.api.RollBackSubscription(r.context(), "echo", client.RollbackOptions{To: 3})
	r.must(err)
	r.publish(`<a/>`)
	_, err = r.api.ResumeSubscription(r.context(), "echo")
	r.must(err)
	r.publish(`<a/>`)
	r.wantStored("<v3/>")
}

func TestAPauseCausesNoFalseAbsence(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{})
	r.sync(map[string]string{
		"paid":   `WHERE <pay id=$i/> CONSTRUCT <paid id=$i/>`,
		"direct": `WHERE <order id=$i/> #O, <pay id=$i/> #P, <close id=$i/> #C, #O ; NOT #P ; #C CONSTRUCT <direct id=$i/>`,
		"reader": `WHERE <order id=$i/> #O, <paid id=$i/> IN "exmlql.out.paid" #P, <close id=$i/> #C, #O ; NOT #P ; #C CONSTRUCT <reader id=$i/>`,
	}, client.SyncOptions{})
	r.publishMany(`<order id="%d"/>`, 1, 3)
	for _, name := range []string{"paid", "direct"} {
		_, err := r.api.PauseSubscription(r.context(), name)
		r.must(err)
	}
	r.publish(`<pay id="1"/>`)
	_, err := r.api.ResumeSubscription(r.context(), "direct")
	r.must(err)
	r.publishMany(`<close id="%d"/>`, 1, 3)
	r.wantStored(`<direct id="2"/>`, `<reader id="2"/>`)

	// A pause ends with its subscription.
	r.sync(map[string]string{"echo": echoQuery}, client.SyncOptions{Prune: true})
	r.subscribe("paid", `WHERE <pay id=$i/> CONSTRUCT <paid id=$i/>`)
	r.publish(`<pay id="3"/>`)
	r.wantStored(`<direct id="2"/>`, `<reader id="2"/>`, `<paid id="3"/>`)
}

const largePaidQuery = `WHERE <order id=$i total=$t/> #O, <pay id=$i/> #P, $t > 100, #O ; #P WITHIN 1h CONSTRUCT <%s id=$i/>`

// Three subscriptions share their blocks and their state, and many callers retry for one of them at once.
func TestRetryReachesOneOnce(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{})
	for _, name := range []string{"a", "b", "c"} {
		r.subscribe(name, fmt.Sprintf(largePaidQuery, name))
	}
	r.publish(`<order id="1" total="lots"/>`)
	aside := r.lastAside()
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			record := journal.RetryRecord("same", "b", core.Document{Subject: "xml.in", XML: []byte(`<order id="2" total="200"/>`)})
			_, err := r.api.RetryAside(r.context(), aside.ID, client.RetryOptions{Mended: []byte(`<order id="1" total="200"/>`)})
			if err = cmp.Or(err, r.command(record)); err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	r.abort()
	r.start()
	for range 2 {
		r.publishMany(`<pay id="%d"/>`, 1, 3)
	}
	r.wantStored("bad-value", "bad-value", "bad-value", `<c id="1"/>`, `<b id="2"/>`)
	for name, want := range map[string]uint64{"a": 0, "b": 1, "c": 1} {
		if s, err := r.api.Subscription(r.context(), name); err != nil || s.Blocks[0].Matches != want {
			t.Errorf("%s has matched %+v, %v; want %d orders", name, s.Blocks, err, want)
		}
	}
	servertest.CheckAgainstReplay(t, r.conn)
}

func TestSyncAndRetryReachADetectorElsewhere(t *testing.T) {
	t.Parallel()
	centre := startSite(t, "centre", nil)
	branch := startSite(t, "branch", centre)
	branch.subscribe("paid", `WHERE <order id="2" total="200"/> CONSTRUCT <namesake/>`)
	centre.sync(map[string]string{"paid": fmt.Sprintf(largePaidQuery, "old")}, client.SyncOptions{})
	branch.draw(centre, "paid", `<order id="1" total="200"/>`)
	branch.publish(`<order id="2" total="lots"/>`)
	centre.wantMerged("bad-value")

	centre.sync(map[string]string{"paid": fmt.Sprintf(largePaidQuery, "paid"), "echo": echoQuery}, client.SyncOptions{})
	for _, want := range []string{"retried", "unchanged"} {
		change, err := centre.api.RetryAside(centre.context(), centre.lastAside().ID, client.RetryOptions{Mended: []byte(`<order id="2" total="200"/>`)})
		if err != nil || change.Outcome != want {
			t.Fatalf("got %+v, %v; want %s", change, err, want)
		}
		if want == "retried" {
			centre.restart()
			centre.awaitLink("branch")
		}
	}
	branch.publishMany(`<pay id="%d"/>`, 1, 3)
	branch.publish(`<pay id="2"/>`)
	branch.publish(`<a n="1"/>`)
	centre.wantMerged("bad-value", `<paid id="1"/>`, `<paid id="2"/>`, `<b n="1"/>`)
	branch.wantMerged()
}

// The new text has no fault with the original, and so must not count the mended document too.
func TestARebuildCountsARetriedDocumentOnce(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{})
	r.subscribe("paid", fmt.Sprintf(largePaidQuery, "old"))
	r.publish(`<order id="1" total="lots"/>`)
	_, err := r.api.RetryAside(r.context(), r.lastAside().ID, client.RetryOptions{Mended: []byte(`<order id="1" total="200"/>`)})
	r.must(err)
	for _, query := range []string{strings.Replace(fmt.Sprintf(largePaidQuery, "paid"), "100", "150", 1), paidQuery} {
		r.subscribe("paid", query)
		r.settle()
		if s, err := r.api.Subscription(r.context(), "paid"); err != nil || s.Stored != 1 {
			t.Fatalf("%s\nhas %d open matches, %v; want 1", query, s.Stored, err)
		}
	}
}
