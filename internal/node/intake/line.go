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

// line is the intake's own connection, on which documents arrive in one order for all inputs.
type line struct {
	conn          *nats.Conn
	subscriptions []*nats.Subscription
	arrived       chan *nats.Msg
	// held is about how many bytes have been read and not yet taken into a batch.
	held atomic.Int64
	// working is set while a batch is neither in the line nor answered.
	working atomic.Bool
	scratch []byte
	dropped int
}

func (l *line) took(bytes int) {
	l.held.Add(-int64(bytes))
	if len(l.arrived) == 0 {
		l.held.Store(0)
	}
}

func (l *line) isOverflowing() bool {
	return len(l.arrived) > mostDocuments/4*3 || l.held.Load() > mostBytes
}

// throttled is the pipe of a line.
type throttled struct {
	net.Conn
	line *line
}

func (t throttled) Read(p []byte) (int, error) {
	if l := t.line; len(l.arrived) > slowDocuments || len(l.arrived) > 0 && l.held.Load() > slowBytes {
		time.Sleep(slowRead)
	}
	n, err := t.Conn.Read(p)
	t.line.held.Add(int64(n))
	return n, err
}

// Open takes documents, until the function that it returns has stored all that have arrived.
func (in *Intake) Open(group *task.Group) (drain func(), err error) {
	l := &in.line
	options := append(in.config.Login(func(pipe net.Conn) net.Conn { return throttled{pipe, l} }),
		nats.Name("exmlqld intake"), nats.MaxReconnects(-1), nats.ReconnectWait(time.Millisecond), nats.NoCallbacksAfterClientClose(),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}), // CountDropped tells of those.
		nats.DisconnectErrHandler(func(*nats.Conn, error) {
			in.config.Dropped(0, "publishers have overrun the server, and NATS has dropped what it held, up to its max_pending")
		}))
	if l.conn, err = nats.Connect("", options...); err != nil {
		return nil, err
	}
	for _, input := range in.config.Inputs {
		subscription, err := l.conn.ChanSubscribe(input, l.arrived)
		if err != nil {
			l.conn.Close()
			return nil, err
		}
		l.subscriptions = append(l.subscriptions, subscription)
	}
	return func() {
		if !group.HasFailed() {
			l.drain()
		}
		l.conn.Close()
	}, l.conn.Flush()
}

// CountDropped tells of the documents that have found the line full. It is for one goroutine, after Open.
func (in *Intake) CountDropped() error {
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

func (l *line) drain() {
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
