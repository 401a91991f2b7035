package intake

import (
	"context"
	"net"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/internal/durable/task"
)

const (
	// The line is read slowly once it holds one of the first two, and documents wait for room only up to the third.
	slowDocuments, slowBytes, mostBytes = 1 << 15, 16 << 20, 192 << 20
	mostDocuments                       = 1 << 19
	// slowRead is the pause before each read of a line that is congested. NATS then stalls the publishers. With a longer
	// one, NATS would take the intake for a slow consumer, and drop all that it holds for it.
	slowRead = 2 * time.Millisecond
)

// Line is the intake's own connection, on which documents arrive in one order for all inputs. They wait in it until the intake opens.
type Line struct {
	conn          *nats.Conn
	subscriptions []*nats.Subscription
	arrived       chan *nats.Msg
	// held is about how many bytes have been read and not yet taken into a batch.
	held atomic.Int64
	// working is set while a batch is neither in the line nor answered.
	working atomic.Bool
	// overruns counts the times that NATS has given up on the connection, and not yet been reported.
	overruns atomic.Int32
	scratch  []byte
	dropped  int
}

func (l *Line) took(bytes int) {
	l.held.Add(-int64(bytes))
	if len(l.arrived) == 0 {
		l.held.Store(0)
	}
}

func (l *Line) isOverflowing() bool {
	return len(l.arrived) > mostDocuments/4*3 || l.held.Load() > mostBytes
}

// throttled is the pipe of a line.
type throttled struct {
	net.Conn
	line *Line
}

func (t throttled) Read(p []byte) (int, error) {
	if l := t.line; len(l.arrived) > slowDocuments || len(l.arrived) > 0 && l.held.Load() > slowBytes {
		time.Sleep(slowRead)
	}
	n, err := t.Conn.Read(p)
	t.line.held.Add(int64(n))
	return n, err
}

// NewLine takes the documents of some inputs from now on, until the group shuts down.
// login connects to the embedded NATS, through a pipe that wrap has been put around.
func NewLine(group *task.Group, login func(wrap func(net.Conn) net.Conn) []nats.Option, inputs []string) (l *Line, err error) {
	l = &Line{arrived: make(chan *nats.Msg, mostDocuments)}
	options := append(login(func(pipe net.Conn) net.Conn { return throttled{pipe, l} }),
		nats.Name("exmlqld intake"), nats.MaxReconnects(-1), nats.ReconnectWait(time.Millisecond), nats.NoCallbacksAfterClientClose(),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}), // CountDropped tells of those.
		nats.DisconnectErrHandler(func(*nats.Conn, error) { l.overruns.Add(1) }))
	if l.conn, err = nats.Connect("", options...); err != nil {
		return nil, err
	}
	group.Defer(l.conn.Close)
	for _, input := range inputs {
		subscription, err := l.conn.ChanSubscribe(input, l.arrived)
		if err != nil {
			return nil, err
		}
		l.subscriptions = append(l.subscriptions, subscription)
	}
	return l, l.conn.Flush()
}

// Open takes documents from the line, until the function that it returns has stored all that have arrived.
func (in *Intake) Open(group *task.Group) (drain func()) {
	close(in.opened)
	return func() {
		if !group.HasFailed() {
			in.line.drain()
		}
		in.line.conn.Close()
	}
}

// CountDropped tells of the documents that have found the line full. It is for one goroutine, after Open.
func (in *Intake) CountDropped() error {
	if in.line.overruns.Swap(0) > 0 {
		in.config.Dropped(0, "publishers have overrun the server, and NATS has dropped what it held, up to its max_pending")
	}
	total := 0
	for _, subscription := range in.line.subscriptions {
		dropped, err := subscription.Dropped()
		if err != nil {
			return err
		}
		total += dropped
	}
	if total > in.line.dropped {
		in.config.Dropped(total-in.line.dropped, "they came faster than they could be stored")
		in.line.dropped = total
	}
	return nil
}

func (l *Line) drain() {
	ctx, cancel := context.WithTimeout(context.Background(), drainTime)
	defer cancel()
	for _, subscription := range l.subscriptions {
		_ = subscription.Drain() // It fails only if the connection is gone.
	}
	_ = l.conn.FlushWithContext(ctx)
	for idle := 0; idle < 2 && task.Sleep(ctx, time.Millisecond); idle++ { // Run may be between the line and its batch.
		if len(l.arrived) > 0 || l.working.Load() {
			idle = -1
		}
	}
	_ = l.conn.FlushWithContext(ctx)
}
