// Package servertest checks a running server against its promise, for tests.
package servertest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/journal"
)

// Patience is how long a test waits for something that should happen.
const Patience = 30 * time.Second

// Eventually waits until a condition holds.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

// Read returns all that a stream holds.
func Read(t testing.TB, conn *nats.Conn, name string) []wire.Message {
	t.Helper()
	from := stream.Stream{Conn: conn, Name: name}
	state, err := from.State(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if state.Messages == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(t.Context(), 4*Patience)
	defer cancel()
	c := &collector{last: state.Last, done: cancel}
	if err := from.Follow(ctx, wire.Position{}, c); !c.complete {
		t.Fatalf("reading %s: %v", name, err)
	}
	return c.messages
}

// Results returns the results and asides that are stored, without commits and stray acknowledgements.
func Results(t testing.TB, conn *nats.Conn) []wire.Message {
	t.Helper()
	return slices.DeleteFunc(Read(t, conn, wire.OutStream), func(m wire.Message) bool { return m.Header.Get(nats.MsgIdHdr) == "" })
}

type collector struct {
	messages []wire.Message
	last     uint64
	complete bool
	done     func()
}

func (c *collector) Message(message wire.Message) {
	if message.Sequence <= c.last {
		c.messages = append(c.messages, message)
	}
	c.Gap(0, message.Sequence)
}

func (c *collector) Gap(_, last uint64) {
	if last >= c.last {
		c.complete = true
		c.done()
	}
}

func (*collector) Trouble(error) {}

// CheckAgainstReplay waits for the results of the whole log, and fails unless they are exactly those
// that a fresh engine gives for it, in order. It returns the log and the results.
func CheckAgainstReplay(t testing.TB, conn *nats.Conn) (log, out []wire.Message) {
	t.Helper()
	log = Read(t, conn, wire.LogStream)
	if len(log) == 0 || log[0].Sequence != 1 {
		t.Fatal("the log is not whole")
	}
	want := replay(t, log)
	for deadline := time.Now().Add(Patience); len(out) < len(want) && time.Now().Before(deadline); {
		out = Results(t, conn)
	}
	for i, message := range out {
		got := describe(message)
		if id, ok := wire.ParseIdentity(message.Header.Get(nats.MsgIdHdr)); ok && i >= len(want) && id.Cause > log[len(log)-1].Sequence {
			break // a later tick caused it
		} else if i >= len(want) {
			t.Fatalf("stored message %d is one too many: %s", message.Sequence, got)
		} else if got != want[i] {
			t.Fatalf("stored message %d is\n%s\nand a replay gives\n%s", message.Sequence, got, want[i])
		}
	}
	if len(out) < len(want) {
		t.Fatalf("%d messages are stored, and a replay gives %d; the next is %s", len(out), len(want), want[len(out)])
	}
	return log, out[:len(want)]
}

func describe(m wire.Message) string {
	id, h := m.Header.Get(nats.MsgIdHdr), m.Header
	if strings.HasPrefix(m.Subject, wire.AsidePrefix) {
		return fmt.Sprintln(id, m.Subject, h.Get(wire.Error), string(m.Data))
	}
	members := "[" + strings.ReplaceAll(h.Get(wire.Members), ",", " ") + "]"
	return fmt.Sprintln(id, m.Subject, h.Get(wire.Start), h.Get(wire.Finish), members, string(m.Data))
}

func replay(t testing.TB, log []wire.Message) (described []string) {
	var cause uint64
	counts := map[wire.Identity]uint32{}
	identify := func(subscription string, aside bool) wire.Identity {
		key := wire.Identity{Subscription: subscription, Cause: cause, Aside: aside}
		id := key
		id.Ordinal = counts[key]
		counts[key]++
		return id
	}
	text := func(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
	machine := journal.NewMachine(core.Config{
		OnResult: func(r core.Result) {
			described = append(described, fmt.Sprintln(identify(r.Subscription, false), r.Subject, text(r.Start), text(r.Finish), r.Members, string(r.XML)))
		},
		OnAside: func(a core.Aside) {
			described = append(described, fmt.Sprintln(identify(a.Subscription, true), wire.AsidePrefix+string(a.Reason), a.Cause, string(a.XML)))
		},
	})
	for _, message := range log {
		entry, err := journal.Decode(message)
		if err != nil {
			t.Fatal(err)
		}
		cause = entry.Sequence
		clear(counts)
		_ = machine.Apply(&entry)
	}
	return described
}

// AppendToLog adds documents and records to the log of a server that is stopped, and returns their positions.
func AppendToLog(t testing.TB, link *durable.Link, messages ...wire.Message) (positions []wire.Position) {
	t.Helper()
	log := link.Stream(wire.LogStream)
	offset, err := log.Offset(t.Context())
	for _, message := range messages {
		if !message.IsOwn() {
			var pack wire.Packer
			pack.Add(message.Subject, message.Header, message.Data)
			message = wire.OwnMessage(wire.PackPrefix+wire.LogStream+".plain", pack.Bytes())
		}
		at, sequence := time.Now().Round(0).UTC(), uint64(0)
		stream.Stamp(message.Header, offset, at)
		if err == nil {
			sequence, err = link.Put(t.Context(), message)
		}
		positions = append(positions, wire.Position{Sequence: sequence + offset, Time: at})
	}
	if err != nil {
		t.Fatal(err)
	}
	return positions
}
