package client

import (
	"cmp"
	"context"
	"iter"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/internal/base/wire"
)

// At most this many requests, or bytes of them, are sent ahead of their answers.
const aheadRequests, aheadBytes = 2048, 4 << 20

// PutSubscriptions is PutSubscription for many names and texts, and much faster, as it sends ahead of the answers.
// It yields what has come of each that it has sent, in order. It sends no more after an error, but
// those that were already on their way may be in force. A Change that comes with an error has only its Name.
func (c *Client) PutSubscriptions(ctx context.Context, subscriptions iter.Seq2[string, string]) iter.Seq2[Change, error] {
	return func(yield func(Change, error) bool) {
		p := pipeline{client: c.patient(), inbox: c.conn.NewInbox() + ".", replies: make(chan *nats.Msg, aheadRequests)}
		listener, err := c.conn.ChanSubscribe(p.inbox+"*", p.replies)
		if err != nil {
			yield(Change{}, err)
			return
		}
		defer func() { _ = listener.Unsubscribe() }() // It fails only if the connection is closed.
		for name, text := range subscriptions {
			for !p.hasFailed && (len(p.sent) == aheadRequests || p.bytes >= aheadBytes) {
				if !yield(p.settleOldest(ctx)) {
					return
				}
			}
			if p.hasFailed {
				break
			}
			if p.settled > 0 {
				p.send(name, text)
				continue
			}
			// The first goes alone, so that a server which is absent or closed to this user gets no more.
			change, err := c.PutSubscription(ctx, name, text)
			change.Name, p.settled = name, 1
			if !yield(change, err) || err != nil {
				return
			}
		}
		for len(p.sent) > 0 {
			if !yield(p.settleOldest(ctx)) {
				return
			}
		}
	}
}

// A pipeline is a series of requests, each of which has its number at the end of its reply subject.
type pipeline struct {
	client  *Client
	inbox   string
	replies chan *nats.Msg
	// sent has those that are not settled, and settled counts the others.
	sent           []sentRequest
	settled, bytes int
	hasFailed      bool
	// silence is why an answer has not come. No other is then waited for.
	silence error
}

type sentRequest struct {
	name  string
	bytes int
	reply *nats.Msg
	err   error
}

func (p *pipeline) send(name, text string) {
	subject, err := named(wire.SubPut, name)
	if err = cmp.Or(err, checkLength(subject)); err == nil {
		err = p.client.conn.PublishRequest(subject, p.inbox+strconv.Itoa(p.settled+len(p.sent)), []byte(text))
	}
	p.sent = append(p.sent, sentRequest{name: name, bytes: len(text), err: err})
	p.bytes, p.hasFailed = p.bytes+len(text), err != nil
}

func (p *pipeline) settleOldest(ctx context.Context) (change Change, err error) {
	oldest := &p.sent[0]
	subject := wire.SubPut + "." + oldest.name
	for len(p.replies) > 0 {
		p.file(<-p.replies)
	}
	if oldest.reply == nil && oldest.err == nil && p.silence == nil {
		p.silence = p.client.await(ctx, wire.SubPut+".", func(ctx context.Context) error {
			for oldest.reply == nil {
				select {
				case reply := <-p.replies:
					p.file(reply)
				case <-ctx.Done():
					return ctx.Err()
				}
			}
			return nil
		})
	}
	switch {
	case oldest.err != nil:
		err = oldest.err
	case oldest.reply == nil:
		err = p.silence
	case oldest.reply.Header.Get("Status") == "503":
		err = ErrNoServer
	default:
		change, err = decodeReply[Change](subject, oldest.reply)
	}
	change.Name = oldest.name
	p.sent, p.settled, p.bytes = p.sent[1:], p.settled+1, p.bytes-oldest.bytes
	p.hasFailed = p.hasFailed || err != nil
	return change, err
}

func (p *pipeline) file(reply *nats.Msg) {
	number, err := strconv.Atoi(strings.TrimPrefix(reply.Subject, p.inbox))
	if i := number - p.settled; err == nil && i >= 0 && i < len(p.sent) {
		p.sent[i].reply = reply
	}
}
