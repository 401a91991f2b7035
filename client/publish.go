package client

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable/stream"
)

// A Publisher's window stays far below what NATS queues for a stream.
const (
	windowDocuments = 2048
	windowBytes     = 16 << 20
)

// Document is one message for the server.
type Document struct {
	// Subject must be among the server's inputs, by default xml.>.
	Subject string
	// Header may give a charset in Content-Type, and a Nats-Msg-Id, which makes it safe to publish again after a timeout.
	Header map[string][]string
	XML    []byte
	// Start is when the document was released. If it is zero, the document is an instant.
	Start time.Time
}

func (d Document) message() (*nats.Msg, error) {
	if len(d.Subject) > wire.MaxSubjectBytes {
		return nil, fmt.Errorf("the subject is longer than %d bytes", wire.MaxSubjectBytes)
	}
	for token := range strings.SplitSeq(d.Subject, ".") {
		if token == "" || token == "*" || token == ">" || strings.ContainsAny(token, " \t\r\n") {
			return nil, fmt.Errorf("%q is no subject to publish on: it has an empty token, a wildcard or a space", d.Subject)
		}
	}
	if strings.HasPrefix(d.Subject, wire.Root) {
		return nil, fmt.Errorf("%s takes no documents: subjects under %s> are the server's own", d.Subject, wire.Root)
	}
	msg := &nats.Msg{Subject: d.Subject, Header: maps.Clone(d.Header), Data: d.XML}
	if !d.Start.IsZero() {
		if msg.Header == nil {
			msg.Header = nats.Header{}
		}
		msg.Header.Set(wire.Start, d.Start.UTC().Format(time.RFC3339Nano))
	}
	return msg, nil
}

// Publish sends a document and returns its log sequence once it is stored.
// The server reads it afterwards: a malformed one is acknowledged, and then set aside.
func (c *Client) Publish(ctx context.Context, document Document) (uint64, error) {
	msg, err := document.message()
	if err != nil {
		return 0, err
	}
	var ack *jetstream.PubAck
	err = c.await(ctx, msg.Subject, func(ctx context.Context) (err error) {
		ack, err = c.js.PublishMsg(ctx, msg)
		return err
	})
	if err != nil {
		return 0, c.explainPublish(ctx, msg, err)
	}
	return ack.Sequence, nil
}

func (c *Client) explainPublish(ctx context.Context, msg *nats.Msg, err error) error {
	switch {
	case errors.Is(err, jetstream.ErrNoStreamResponse):
		return c.explainSilence(ctx, msg.Subject, err)
	case stream.IsFull(err):
		return fmt.Errorf("publishing on %s: %w", msg.Subject, ErrFull)
	case errors.Is(err, nats.ErrMaxPayload):
		return fmt.Errorf("a document of %d bytes is over the server's limit on a message, %d: %w", len(msg.Data), c.conn.MaxPayload(), err)
	}
	return fmt.Errorf("publishing on %s: %w", msg.Subject, err)
}

// explainSilence says why no stream took a subject. A full log gives up its inputs, and may have them back by now.
func (c *Client) explainSilence(ctx context.Context, subject string, err error) error {
	status, unknown := c.Status(ctx)
	switch {
	case unknown != nil || !slices.ContainsFunc(status.Inputs, func(input string) bool { return wire.Matches(input, subject) }):
		return fmt.Errorf("no server takes documents on %s, which must be among its inputs: %w", subject, err)
	case status.Full || c.conn.ConnectedClusterName() == "":
		return fmt.Errorf("publishing on %s: %w", subject, ErrFull)
	}
	return fmt.Errorf("publishing on %s: the log was full or had no leader, so send it again: %w", subject, err)
}

// Publisher sends documents in order without waiting for each acknowledgement. It is for one goroutine.
type Publisher struct {
	client       *Client
	unanswered   []jetstream.PubAckFuture
	bytes        int
	settled      int
	acknowledged int
}

// Publisher returns a new Publisher.
func (c *Client) Publisher() *Publisher { return &Publisher{client: c} }

// Publish sends a copy of a document, and waits only if too many are unacknowledged.
// An error may be that of an earlier document, and then this one was not sent. Documents
// that were sent after the one that failed may have been stored, and the error says so.
func (p *Publisher) Publish(ctx context.Context, document Document) error {
	document.XML = slices.Clone(document.XML) // the future holds on to it
	msg, err := document.message()
	if err != nil {
		return err
	}
	for len(p.unanswered) >= windowDocuments || p.bytes >= windowBytes {
		if err := p.settleOldest(ctx); err != nil {
			return err
		}
	}
	// A retry could overtake later documents.
	future, err := p.client.js.PublishMsgAsync(msg, jetstream.WithRetryAttempts(0))
	if err != nil {
		return p.client.explainPublish(ctx, msg, err)
	}
	p.unanswered = append(p.unanswered, future)
	p.bytes += len(msg.Data)
	return nil
}

// Flush waits until every document sent is stored, or returns the error of the first that is not.
func (p *Publisher) Flush(ctx context.Context) error {
	for len(p.unanswered) > 0 {
		if err := p.settleOldest(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Acknowledged counts the documents that are known to be stored.
func (p *Publisher) Acknowledged() int { return p.acknowledged }

// settleOldest waits for one answer. After a failure it settles the rest too, so that the count is true.
func (p *Publisher) settleOldest(ctx context.Context) error {
	oldest := p.takeOldest()
	var err error
	select {
	case <-oldest.Ok():
	default:
		err = p.client.await(ctx, oldest.Msg().Subject, func(ctx context.Context) error { return answerTo(ctx, oldest) })
	}
	if err == nil {
		p.acknowledged++
		return nil
	}
	failed, later := p.settled, len(p.unanswered)
	stored := p.settleRest(ctx, err)
	err = p.client.explainPublish(ctx, oldest.Msg(), err)
	if later == 0 {
		return err
	}
	return fmt.Errorf("document %d: %w; of the %d sent after it, %d are known to be stored", failed, err, later, stored)
}

// settleRest counts those that were stored in spite of a failure before them.
func (p *Publisher) settleRest(ctx context.Context, failure error) (stored int) {
	patience := p.client.timeout
	if errors.Is(failure, nats.ErrPermissionViolation) || errors.Is(failure, context.DeadlineExceeded) {
		patience = refusalPoll // no more answers are to be expected
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for len(p.unanswered) > 0 {
		if answerTo(ctx, p.takeOldest()) == nil {
			stored++
		}
	}
	p.acknowledged += stored
	return stored
}

func (p *Publisher) takeOldest() jetstream.PubAckFuture {
	future := p.unanswered[0]
	p.unanswered[0], p.unanswered = nil, p.unanswered[1:]
	p.bytes -= len(future.Msg().Data)
	p.settled++
	return future
}

func answerTo(ctx context.Context, future jetstream.PubAckFuture) error {
	select {
	case <-future.Ok():
		return nil
	case err := <-future.Err():
		return err
	case <-ctx.Done():
		if len(future.Ok()) > 0 {
			return nil
		}
		return ctx.Err()
	}
}
