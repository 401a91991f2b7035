package sitenet

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/durable/task"
	"github.com/exmlql/exmlqld/internal/site"
)

const (
	trimInterval = 2 * time.Second
	// longestWait is for the answer to a piece on the thinnest link.
	longestWait = 10 * time.Minute
	// complainAfter is how long a link fails before that is logged.
	complainAfter = 3 * time.Second
)

// A debt is the stream of the records that a neighbour has yet to confirm.
type debt struct {
	*sink
	link site.Link
	// stop ends the shipping, and is nil until that has begun.
	stop context.CancelFunc
}

func (d *debt) subject() string { return fmt.Sprint(wire.Root, "site.owed.", d.link.ID) }

// keepDebts gives each of the site's links a stream, and deletes that of one which has been forgotten.
func (n *Node) keepDebts(ctx context.Context) (err error) {
	gone := maps.Clone(n.debts)
	for _, l := range n.site.Neighbours() {
		if delete(gone, l.ID); n.debts[l.ID] != nil {
			continue
		}
		d, name := &debt{link: l}, fmt.Sprint("EXMLQL_OWED_", l.ID)
		_, err = n.config.Link.JS.CreateOrUpdateStream(ctx, jetstream.StreamConfig{
			Name: name, Description: "exmlqld: what a site owes a neighbour", Subjects: []string{d.subject()}, Storage: jetstream.FileStorage,
		})
		if err != nil {
			return fmt.Errorf("setting up the stream %s: %w", name, err)
		}
		if d.sink, err = n.openSink(ctx, name); err != nil {
			return err
		}
		n.debts[l.ID] = d
	}
	for id, d := range gone {
		if delete(n.debts, id); d.stop != nil {
			d.stop()
		}
		n.routes.Delete(id)
		err = errors.Join(err, d.Stream.Delete(ctx))
	}
	return err
}

// ship begins to send the debts that are new, and to listen to an upstream that is.
func (n *Node) ship(ctx context.Context, tasks *sync.WaitGroup) error {
	for _, d := range n.debts {
		if d.stop != nil {
			continue
		}
		s := shipper{node: n, owed: d.Stream, link: d.link, route: n.newRoute(d.link)}
		if d.link.IsUpstream {
			if err := n.listenAbove(ctx, downSubject(n.config.Name, d.link.Greeting)); err != nil {
				return err
			}
		}
		var shipping context.Context
		shipping, d.stop = context.WithCancel(ctx)
		if s.route.direct.leaf != nil {
			n.routes.Store(d.link.ID, s.route)
			tasks.Go(func() { s.run(shipping) })
			tasks.Go(func() { s.route.run(shipping) })
		}
	}
	return nil
}

// A shipper sends one link's records in frames, one at a time, each again and again until the neighbour has stored it.
type shipper struct {
	node  *Node
	owed  stream.Stream
	link  site.Link
	route *route
	pace  pace
	// behindSince is zero unless the link has an old backlog.
	behindSince time.Time
}

func (s *shipper) run(ctx context.Context) {
	for ctx.Err() == nil {
		if err := s.follow(ctx); ctx.Err() == nil {
			s.node.config.Link.Logger.Warn().Err(err).Str("to", s.link.Name).Msg("sending to a site was interrupted, and goes on")
			task.Sleep(ctx, time.Second)
		}
	}
}

func (s *shipper) follow(parent context.Context) error {
	var reading sync.WaitGroup
	ctx, fail := context.WithCancelCause(parent)
	defer reading.Wait()
	defer fail(nil)
	state, err := s.owed.State(ctx)
	if err != nil {
		return err
	}
	arrived, from := task.NewSignal(), wire.Position{Sequence: max(state.First, 1) - 1}
	records := durable.NewSource(ctx, arrived, s.node.config.Link.Logger)
	reading.Go(func() { fail(s.owed.Follow(ctx, from, records)) })
	for trimmed := time.Now(); ; {
		frame, last := s.gather(ctx, records, arrived)
		if len(frame.Records) > 0 {
			frame.Clock = s.node.config.Now().UnixNano()
			s.deliver(ctx, frame.Encode())
			s.noteDelivery(last.Time, records.HasNext())
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if time.Since(trimmed) > trimInterval { // the last one stays, for its number
			if trimmed, err = time.Now(), s.owed.TrimBelow(ctx, last.Sequence); err != nil {
				return err
			}
		}
	}
}

// gather waits for a record, and adds those that are there behind it. The neighbour notices any that are missing.
func (s *shipper) gather(ctx context.Context, records *durable.Source, arrived task.Signal) (frame *site.Frame, last wire.Position) {
	frame = &site.Frame{From: s.node.config.Name, Upward: s.link.IsUpstream}
	for bytes := 0; bytes < s.pace.size()/2 && ctx.Err() == nil; {
		item, ok := records.Next()
		if !ok && bytes > 0 {
			break
		} else if !ok {
			_, _ = task.Receive(ctx, arrived)
		} else if number := numberOf(item.Header); number > 0 {
			before := len(frame.Records)
			frame.Add(site.Record{Number: number, Data: item.Data})
			if len(frame.Records) > before {
				bytes += len(item.Data)
			}
			last = item.Position
		}
	}
	return frame, last
}

func (s *shipper) deliver(ctx context.Context, frame []byte) {
	var complaint string
	wait, sum := s.firstWait(), crc32.ChecksumIEEE(frame)
	for sent, since := 0, time.Now(); sent < len(frame) && ctx.Err() == nil; {
		end := min(sent+s.pace.size(), len(frame))
		err := s.send(ctx, cutPiece(frame, sum, sent, end), wait)
		switch {
		case err == nil:
			sent, since, wait = end, time.Now(), s.firstWait()
			continue
		case errors.Is(err, context.Canceled): // It has another way now.
			s.pace = pace{}
			wait = s.firstWait()
			continue
		case errors.Is(err, context.DeadlineExceeded):
			wait = min(2*wait, longestWait)
			s.pace.lost()
		case err.Error() == errPieceLost.Error():
			sent = 0
			fallthrough
		default:
			task.Sleep(ctx, retryPause)
		}
		if time.Since(since) > complainAfter && err.Error() != complaint && ctx.Err() == nil {
			complaint = err.Error()
			s.node.config.Link.Logger.Warn().Err(err).Str("to", s.link.Name).Msg("a site takes nothing; keeping what it is owed")
		}
	}
}

func (s *shipper) firstWait() time.Duration { return max(s.node.shortWait(), 4*s.pace.roundTrip) }

func (s *shipper) send(ctx context.Context, piece []byte, wait time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	began := time.Now()
	answer, err := s.route.request(ctx, piece)
	switch {
	case err != nil:
		return err
	case len(answer) > 0:
		return errors.New(string(answer))
	}
	s.pace.crossed(len(piece), time.Since(began))
	return nil
}

// receiver returns what takes the neighbours' questions, frames and pieces. Its answer to the last two is empty, or says why not.
func (n *Node) receiver(ctx context.Context, isFromBelow bool) nats.MsgHandler {
	pieces := assembly{}
	return func(msg *nats.Msg) {
		if len(msg.Data) == 0 { // It is only being sought.
			_ = msg.Respond(nil)
			return
		}
		if msg.Data[0] == questionMark {
			go n.takeQuestion(ctx, msg)
			return
		}
		frame, err := pieces.take(senderOf(msg), msg.Data)
		if frame != nil {
			err = n.receive(ctx, isFromBelow, frame)
		}
		var answer []byte
		if err != nil {
			answer = []byte(err.Error())
		}
		_ = msg.Respond(answer) // the neighbour then sends it again
	}
}

// receive stores a neighbour's frame.
func (n *Node) receive(ctx context.Context, isFromBelow bool, data []byte) error {
	frame, err := site.DecodeFrame(data)
	if err == nil && frame.Upward != isFromBelow {
		err = errors.New("the frame has come the wrong way")
	}
	if err == nil {
		n.mu.Lock()
		err = n.site.Admit(frame)
		n.mu.Unlock()
	}
	if err == nil && n.isFull(0) {
		err = errors.New("its intake is full")
	}
	if err == nil {
		_, err = n.put(ctx, site.FrameMessage(data))
	}
	return err
}
