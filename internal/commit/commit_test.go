package commit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/partition"
	"github.com/exmlql/exmlqld/internal/stream"
	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

// rig is an out stream.
type rig struct {
	*testing.T
	out stream.Stream
}

func (r rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func startRig(t *testing.T) rig {
	r := rig{T: t}
	s, err := natsserver.NewServer(&natsserver.Options{DontListen: true, JetStream: true, StoreDir: t.TempDir(), NoSigs: true})
	r.must(err)
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	if s.Start(); !s.ReadyForConnections(servertest.Patience) {
		t.Fatal("NATS did not start")
	}
	conn, err := nats.Connect("", nats.InProcessServer(s))
	r.must(err)
	t.Cleanup(conn.Close)
	js, _ := jetstream.New(conn)
	_, err = js.CreateStream(t.Context(), jetstream.StreamConfig{Name: wire.OutStream, Subjects: []string{wire.Root + ">"}, AllowAtomicPublish: true})
	r.must(err)
	r.out = stream.Stream{Conn: conn, Name: wire.OutStream}
	return r
}

func (r rig) claim(number int, sole *Sole) *Writer {
	w := &Writer{Out: r.out, Partition: number, Sole: sole}
	last, err := Read(r.Context(), r.out, number)
	r.must(err)
	r.must(w.Claim(r.Context(), "node", last))
	return w
}

// store sends results with the causes from 1 to n, in two lanes. It calls before ahead of each.
func store(ctx context.Context, w *Writer, n int, before func(index int)) error {
	messages := make([]partition.Message, n)
	for i := range messages {
		cause := uint64(i + 1)
		messages[i] = partition.Message{ID: wire.Identity{Subscription: "s", Cause: cause}, Lane: i % 2, After: partition.Cursor{Cause: cause + 1}}
	}
	return w.Store(ctx, messages, func(i int) *nats.Msg {
		before(i)
		return &nats.Msg{Subject: wire.OutPrefix + "s", Header: nats.Header{nats.MsgIdHdr: {messages[i].ID.String()}}}
	})
}

func (r rig) wantResults(n int) {
	r.Helper()
	results := slices.DeleteFunc(servertest.Read(r, r.out.Conn, r.out.Name), func(m stream.Message) bool { return m.Subject != wire.OutPrefix+"s" })
	for i, m := range results {
		if id, _ := wire.ParseIdentity(m.Header.Get(nats.MsgIdHdr)); id.Cause != uint64(i+1) {
			r.Fatalf("result %d is %s", i, id)
		}
	}
	if len(results) != n {
		r.Fatalf("%d results are stored, want %d", len(results), n)
	}
}

func (r rig) stray() { r.must(r.out.Conn.Publish(subject(0), nil)) }

func TestFormerOwnerStoresNothing(t *testing.T) {
	r := startRig(t)
	former := r.claim(0, nil)
	var present *Writer
	err := store(t.Context(), former, 5, func(i int) {
		if i == 3 {
			present = r.claim(0, nil)
		}
	})
	if !errors.Is(err, ErrFenced) || !errors.Is(former.Check(t.Context()), ErrFenced) {
		t.Fatalf("got %v", err)
	}
	r.wantResults(0)
	r.stray()
	r.must(store(t.Context(), present, 2*BatchMessages+1, func(int) {}))
	r.wantResults(2*BatchMessages + 1)
}

func TestSoleWriterGoesOnAfterAStray(t *testing.T) {
	r, strays := startRig(t), map[int]bool{0: true, 3: true, 7: true}
	r.must(store(t.Context(), r.claim(0, new(Sole)), 9, func(i int) {
		if strays[i] {
			delete(strays, i)
			r.stray()
		}
	}))
	r.wantResults(9)
}

func TestTornBatchIsCommitted(t *testing.T) {
	for _, isNewProcess := range []bool{false, true} {
		r, sole := startRig(t), new(Sole)
		ctx, crash := context.WithCancel(t.Context())
		err := store(ctx, r.claim(0, sole), 9, func(i int) {
			if i == 5 {
				r.stray() // Nothing after it is stored.
				crash()
			}
		})
		if crash(); !errors.Is(err, context.Canceled) {
			t.Fatalf("got %v", err)
		}
		servertest.Eventually(t, "NATS has had the batch", func() bool {
			state, _ := r.out.State(t.Context())
			return state.Last == 7
		})
		if isNewProcess {
			sole = new(Sole)
		}
		r.claim(1, sole)
		r.wantResults(5)
		if last, err := Read(t.Context(), r.out, 0); err != nil || fmt.Sprint(last.Cursors) != "map[0:{6 0} 1:{5 0}]" {
			t.Errorf("the commit is %+v, %v", last, err)
		}
	}
}

func TestFallBackFindsWhatWasStored(t *testing.T) {
	r := startRig(t)
	w := r.claim(0, nil)
	message := func(cause uint64) partition.Message {
		return partition.Message{ID: wire.Identity{Subscription: "s", Cause: cause}}
	}
	// Each snapshot has a lane at needs, and one that is ahead and has just sent a result.
	for _, step := range []struct{ needs, ahead, since uint64 }{{1, 1, 2}, {2, 5, 2}, {3, 6, 2}, {5, 8, 5}} {
		m := message(step.ahead)
		r.must(w.Store(t.Context(), []partition.Message{m}, func(int) *nats.Msg {
			return &nats.Msg{Subject: wire.OutPrefix + "s", Header: nats.Header{nats.MsgIdHdr: {m.ID.String()}}}
		}))
		r.must(w.Snapshot(t.Context(), 1, step.needs, step.ahead, nil))
		if since := w.Last().Since; since != step.since+1 { // The result's commit follows it.
			t.Errorf("at %+v, Since is %d", step, since)
		}
	}
	r.must(r.out.TrimBelow(t.Context(), w.Last().Since+1))
	stored, err := w.FallBack(t.Context(), 2)
	r.must(err)
	left := stored.Omit([]partition.Message{message(4), message(5), message(6), message(7), message(8), message(9)})
	if len(left) != 2 || left[0].ID.Cause != 7 || left[1].ID.Cause != 9 || stored.Through != 8 || !stored.IsWhole {
		t.Errorf("%+v leaves %+v", stored, left)
	}
	if r.must(w.Snapshot(t.Context(), 2, 9, 9, nil)); w.Last().IsDamaged || w.Last().Keeps != 2 {
		t.Errorf("the next snapshot leaves %+v", w.Last())
	}
}
