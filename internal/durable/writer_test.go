package durable

import (
	"cmp"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable/stream"
)

const (
	outSubject = wire.Root + "test.out"
	// burst is how many outputs each entry has.
	burst = 3
)

// counting is the Outputs of a machine whose outputs are the numbers from 0 on.
type counting struct {
	machine string
	stored  int
	// before, if set, is called as each message is about to be sent.
	before func(n int)
	// ahead has the stamps of outputs from another lane.
	ahead map[int]Stamp
}

func (c *counting) Stamp(n *int) Stamp {
	if s, ok := c.ahead[*n]; ok {
		return s
	}
	cause := uint64(*n/burst + 1)
	return stamp(c.machine, cause, uint32(*n%burst), cause)
}

func (*counting) Size(*int) int       { return 1 }
func (c *counting) Stored(some []int) { c.stored += len(some) }

func (c *counting) Format(n *int) *nats.Msg {
	if c.before != nil {
		c.before(*n)
	}
	return &nats.Msg{Subject: outSubject, Header: nats.Header{c.machine: {strconv.Itoa(*n)}}}
}

func (c *counting) Parse(header wire.Header) (Stamp, bool) {
	n, err := strconv.Atoi(header.Get(c.machine))
	return c.Stamp(&n), err == nil
}

func numbers(first, end int) (all []int) {
	for n := first; n < end; n++ {
		all = append(all, n)
	}
	return all
}

// fences make that of a machine.
var fences = map[string]func(machine string) Fence{
	"sole":   func(string) Fence { return &Sole{} },
	"shared": func(machine string) Fence { return &Shared{Commits: outSubject + "." + machine} },
}

type bench struct {
	*testing.T
	link  *Link
	fence func(string) Fence
}

func eachFence(t *testing.T, names []string, test func(bench)) {
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := bench{t, &Link{IsShared: name != "sole"}, fences[name]}
			running, err := natsserver.NewServer(&natsserver.Options{JetStream: true, StoreDir: t.TempDir(), DontListen: true, NoSigs: true})
			b.must(err)
			running.Start()
			t.Cleanup(running.WaitForShutdown)
			t.Cleanup(running.Shutdown)
			b.link.Conn, err = nats.Connect("", nats.InProcessServer(running))
			b.must(err)
			t.Cleanup(b.link.Conn.Close)
			b.link.JS, _ = jetstream.New(b.link.Conn)
			b.must(b.link.Configure(t.Context(), wire.OutStream, func(config *jetstream.StreamConfig) {
				config.Subjects, config.AllowBatchPublish = []string{outSubject, outSubject + ".*"}, true
			}))
			test(b)
		})
	}
}

func (b bench) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b bench) writer(machine *counting) *Writer[int] {
	w := &Writer[int]{Link: b.link, Stream: b.link.Stream(wire.OutStream), Outputs: machine, Fence: b.fence(machine.machine)}
	_, err := w.Resume(b.Context(), Start{})
	b.must(err)
	return w
}

func (b bench) storedCount() uint64 {
	state, err := b.link.Stream(wire.OutStream).State(b.Context())
	b.must(err)
	return state.Messages
}

func (b bench) wantStored(machine string, count int) {
	b.Helper()
	var got []int
	out := b.link.Stream(wire.OutStream)
	state, err := out.State(b.Context())
	b.must(err)
	_, err = out.Read(b.Context(), 1, state.Last, func(m wire.Message) error {
		if n, err := strconv.Atoi(m.Header.Get(machine)); err == nil {
			got = append(got, n)
		}
		return nil
	})
	if err != nil || !slices.Equal(got, numbers(0, count)) {
		b.Fatalf("%s has stored %v, %v", machine, got, err)
	}
}

func TestWriterGoesOnInsideAnEntry(t *testing.T) {
	eachFence(t, []string{"sole", "shared"}, func(b bench) {
		before := 0
		for _, end := range []int{1, 2, 7, 7, BatchMessages + 50} {
			machine := &counting{machine: "A"}
			b.must(b.writer(machine).Write(b.Context(), numbers(0, end)))
			b.wantStored("A", end)
			if machine.stored != end-before {
				b.Errorf("from %d up to %d, it counts %d", before, end, machine.stored)
			}
			before = end
		}
	})
}

// While one lane replays what is stored, another stores something new, and then the machine starts again.
func TestAReplayingLaneDoesNotTakeTheWatermarkBack(t *testing.T) {
	eachFence(t, []string{"sole", "shared"}, func(b bench) {
		const alarm = 2 * leastPruned * burst
		machine := &counting{machine: "A", ahead: map[int]Stamp{alarm: stamp("quick", alarm, 0, 2)}}
		b.must(b.writer(machine).Write(b.Context(), numbers(0, alarm)))
		b.must(b.writer(machine).Write(b.Context(), append(numbers(0, burst), alarm)))
		b.must(b.writer(machine).Write(b.Context(), numbers(0, alarm+1)))
		b.wantStored("A", alarm+1)
	})
}

func TestWriterGetsPastStrays(t *testing.T) {
	eachFence(t, []string{"sole", "shared"}, func(b bench) {
		strays := map[int]string{0: outSubject, 4: outSubject + ".A", 10: outSubject, 19: outSubject + ".A"}
		machine := &counting{machine: "A", before: func(n int) {
			if subject, ok := strays[n]; ok {
				delete(strays, n)
				b.must(b.link.Conn.Publish(subject, []byte(`{"stream":"EXMLQL_LOG","seq":1}`)))
			}
		}}
		w := b.writer(machine)
		b.must(cmp.Or(w.Write(b.Context(), numbers(0, 10)), w.Write(b.Context(), numbers(10, 20))))
		b.wantStored("A", 20)
		if machine.stored != 20 {
			b.Errorf("it counts %d", machine.stored)
		}
	})
}

func TestAValueIsFoundBehindStrays(t *testing.T) {
	eachFence(t, []string{"shared"}, func(b bench) {
		out, subject := b.writer(&counting{machine: "A"}).Stream, outSubject+".value"
		b.must(b.link.Conn.PublishMsg(stream.Msg(stream.ValueMessage(subject, 7))))
		for range 2 {
			_, err := b.link.Conn.RequestWithContext(b.Context(), subject, []byte("stray"))
			b.must(err)
			var got int
			if _, err = out.LastValue(b.Context(), subject, &got); err != nil || got != 7 {
				b.Fatalf("the value is %d: %v", got, err)
			}
		}
	})
}

// A process that was paused in the middle of a batch wakes up after another has gone further.
func TestWriterThatWakesUpStoresNothingAgain(t *testing.T) {
	eachFence(t, []string{"shared"}, func(b bench) {
		successor := b.writer(&counting{machine: "A"})
		goOn := sync.OnceFunc(func() { b.must(successor.Write(b.Context(), numbers(0, 14))) })
		paused := b.writer(&counting{machine: "A", before: func(n int) {
			if n == 5 {
				goOn()
			}
		}})
		b.must(cmp.Or(paused.Write(b.Context(), numbers(0, 10)), paused.Write(b.Context(), numbers(10, 20))))
		b.must(successor.Write(b.Context(), numbers(14, 25)))
		b.wantStored("A", 25)
	})
}

func TestRivalsStoreEachOutputOnce(t *testing.T) {
	const count = 300
	race := func(b bench, machines ...string) {
		var running sync.WaitGroup
		for seed, machine := range machines {
			w, random := b.writer(&counting{machine: machine}), rand.New(rand.NewPCG(uint64(seed), 1))
			running.Go(func() {
				for first, end := 0, 0; first < count; first = end {
					end = min(first+1+random.IntN(12), count)
					if err := w.Write(b.Context(), numbers(first, end)); err != nil {
						b.Error(err)
					}
				}
			})
		}
		running.Wait()
		for _, machine := range machines {
			b.wantStored(machine, count)
		}
	}
	eachFence(t, []string{"shared"}, func(b bench) { race(b, "A", "A", "A") })
	eachFence(t, []string{"shared"}, func(b bench) { race(b, "A", "A", "B", "B") })
}

// The successor reads the stream while the paused process has a batch open, and writes only after that has sent the rest.
func TestABatchWithNoEndIsClosed(t *testing.T) {
	eachFence(t, []string{"shared"}, func(b bench) {
		var successor *Writer[int]
		paused := b.writer(&counting{machine: "A", before: func(n int) {
			if n == 5 && successor == nil {
				for b.must(b.link.Conn.Flush()); b.storedCount() < 5; {
					runtime.Gosched()
				}
				successor = b.writer(&counting{machine: "A"})
			}
		}})
		if err := paused.send(b.Context(), numbers(0, 10), time.Minute); err == nil {
			b.Error("the rest is stored")
		}
		b.must(successor.Write(b.Context(), numbers(0, 12)))
		b.wantStored("A", 12)
	})
}
