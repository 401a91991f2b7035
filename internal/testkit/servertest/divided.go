package servertest

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/journal"
)

// CheckSetAgainstReplay is CheckAgainstReplay for partitions, which give the same results in another order.
// Each must have an identity of its own, and those of one subscription in one partition must be in the log's order.
func CheckSetAgainstReplay(t testing.TB, conn *nats.Conn) (log, out []wire.Message) {
	t.Helper()
	log = Read(t, conn, wire.LogStream)
	if len(log) == 0 || log[0].Sequence != 1 {
		t.Fatal("the log is not whole")
	}
	want := replay(t, log)
	for deadline := time.Now().Add(2 * Patience); len(out) < len(want) && time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		out = slices.DeleteFunc(Read(t, conn, wire.OutStream), func(m wire.Message) bool {
			id, ok := wire.ParseIdentity(m.Header.Get(nats.MsgIdHdr))
			return !ok || id.Cause > log[len(log)-1].Sequence // a commit, or what a later tick caused
		})
	}
	balance, identities := map[string]int{}, map[string]bool{}
	for _, described := range want {
		balance[withoutPlace(described)]--
	}
	for _, message := range out {
		id := message.Header.Get(nats.MsgIdHdr)
		if identities[id] {
			t.Fatalf("%s is stored twice", id)
		}
		identities[id] = true
		balance[withoutPlace(describe(message))]++
	}
	for described, surplus := range balance {
		if surplus != 0 {
			t.Fatalf("%d messages are stored, and a replay gives %d; among others, the surplus is %d of\n%s", len(out), len(want), surplus, described)
		}
	}
	entries, ids := make([]journal.Entry, len(log)), make([]wire.Identity, len(out))
	for i, message := range log {
		entries[i], _ = journal.Decode(message)
	}
	for i, message := range out {
		ids[i], _ = wire.ParseIdentity(message.Header.Get(nats.MsgIdHdr))
	}
	CheckOrder(t, entries, ids)
	return log, out
}

// withoutPlace takes the partition and the ordinal from the identity that begins a description.
func withoutPlace(described string) string {
	id, rest, _ := strings.Cut(described, " ")
	parts := strings.Split(id, ":")
	return parts[0] + ":" + parts[2] + " " + rest
}

// CheckOrder fails unless the results of one subscription in one partition are in the log's order. It takes a replacement for
// another subscription, as it may have a higher priority than the old one's backlog. A sync may have replaced any.
func CheckOrder(t testing.TB, log []journal.Entry, stored []wire.Identity) {
	t.Helper()
	replacements := map[string][]uint64{} // A sync has no name.
	for i := range log {
		if kind := log[i].Kind; kind == journal.PutSubscription || kind == journal.WarmCommit || kind == journal.SyncCommit {
			replacements[log[i].Name] = append(replacements[log[i].Name], log[i].Sequence)
		}
	}
	last := map[wire.Identity]wire.Identity{}
	for _, id := range stored {
		own, _ := slices.BinarySearch(replacements[id.Subscription], id.Cause)
		syncs, _ := slices.BinarySearch(replacements[""], id.Cause)
		series := wire.Identity{Subscription: id.Subscription, Partition: id.Partition, Cause: uint64(own + syncs), Aside: id.Aside}
		if before := last[series]; id.Cause < before.Cause || id.Cause == before.Cause && id.Ordinal < before.Ordinal {
			t.Fatalf("%s is stored after %s", id, before)
		}
		last[series] = id
	}
}
