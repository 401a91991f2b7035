package stream

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/base/wire"
)

// sizeChecker ends a follower at the last message, or at anything unexpected.
type sizeChecker struct {
	sizes []int
	next  uint64
	end   context.CancelCauseFunc
}

func (c *sizeChecker) Message(m wire.Message) {
	if m.Sequence != c.next || len(m.Data) != c.sizes[m.Sequence-1] {
		c.end(fmt.Errorf("message %d has %d bytes, where %d was next", m.Sequence, len(m.Data), c.next))
	} else if c.next++; int(m.Sequence) == len(c.sizes) {
		c.end(ErrEnough)
	}
}

func (c *sizeChecker) Gap(first, last uint64) {
	if c.next = last + 1; first != 1 || last != 4 {
		c.end(fmt.Errorf("a gap from %d to %d", first, last))
	} else if int(last) == len(c.sizes) {
		c.end(ErrEnough)
	}
}

func (c *sizeChecker) Trouble(err error) { c.end(err) }

// trimmedStream has had messages of some sizes, and has lost the first four. Its NATS queues at most 24 MiB for a connection.
func trimmedStream(t *testing.T, sizes []int) Stream {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	server, err := natsserver.NewServer(&natsserver.Options{DontListen: true, NoSigs: true, JetStream: true, StoreDir: t.TempDir(), MaxPending: 24 << 20})
	must(err)
	server.Start()
	t.Cleanup(server.Shutdown)
	conn, err := nats.Connect("", nats.InProcessServer(server), nats.NoReconnect())
	must(err)
	t.Cleanup(conn.Close)
	js, _ := jetstream.New(conn)
	_, err = js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "S", Storage: jetstream.MemoryStorage})
	must(err)
	for _, size := range sizes {
		_, err := js.Publish(t.Context(), "S", make([]byte, size))
		must(err)
	}
	s := Stream{Conn: conn, Name: "S"}
	must(s.TrimBelow(t.Context(), 5))
	return s
}

func followAtOnce(t *testing.T, followers int, sizes []int) {
	s, turns := trimmedStream(t, sizes), NewTurns()
	var all sync.WaitGroup
	for range followers {
		all.Go(func() {
			patience, cancel := context.WithTimeout(t.Context(), 20*time.Second)
			defer cancel()
			ctx, end := context.WithCancelCause(patience)
			end(s.FollowInTurns(ctx, wire.Position{}, &sizeChecker{sizes, 1, end}, turns))
			if err := context.Cause(ctx); !errors.Is(err, ErrEnough) {
				t.Error(err)
			}
		})
	}
	all.Wait()
}

func TestManyFollowersKeepTheirConnection(t *testing.T) {
	sizes := make([]int, pullMessages+100)
	for i := range 200 {
		sizes = append(sizes, 16<<10+i)
	}
	followAtOnce(t, 48, append(sizes, 900<<10, 900<<10, 1))
}

// One of these messages fills a pull to the byte, which NATS then ends with no status.
func TestAPullThatIsExactlyFull(t *testing.T) {
	var sizes []int
	for i := range 120 {
		sizes = append(sizes, pullBytes-i)
	}
	followAtOnce(t, 1, sizes)
}

func TestAGapAtTheEnd(t *testing.T) { followAtOnce(t, 1, make([]int, 4)) }
