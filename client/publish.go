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

func checkSubject(subject string) error {
	if len(subject) > wire.MaxSubjectBytes {
		return fmt.Errorf("the subject is longer than %d bytes", wire.MaxSubjectBytes)
	}
	for token := range strings.SplitSeq(subject, ".") {
		if token == "" || token == "*" || token == ">" || strings.ContainsAny(token, " \t\r\n") {
			return fmt.Errorf("%q is no subject to publish on: it has an empty token, a wildcard or a space", subject)
		}
	}
	if strings.HasPrefix(subject, wire.Root) {
		return fmt.Errorf("%s takes no documents: subjects under %s> are the server's own", subject, wire.Root)
	}
	return nil
}

func (d Document) header() wire.Header {
	if d.Start.IsZero() {
		return d.Header
	}
	header := wire.Header{}
	maps.Copy(header, d.Header)
	header.Set(wire.Start, d.Start.UTC().Format(time.RFC3339Nano))
	return header
}

// Receipt says that a document is in the log.
type Receipt struct {
	Sequence uint64 `json:"sequence"`
	// Duplicate says that this one was not stored, since the document at Sequence has its subject and its Nats-Msg-Id.
	Duplicate bool `json:"duplicate,omitempty"`
}

// Publish sends a document and returns its log sequence once it is stored.
// The server reads it afterwards: a malformed one is acknowledged, and then set aside.
func (c *Client) Publish(ctx context.Context, document Document) (uint64, error) {
	receipt, err := c.Store(ctx, document)
	return receipt.Sequence, err
}

// Store is Publish that also tells of a duplicate.
func (c *Client) Store(ctx context.Context, document Document) (Receipt, error) {
	if err := checkSubject(document.Subject); err != nil {
		return Receipt{}, err
	}
	msg := &nats.Msg{Subject: document.Subject, Header: nats.Header(document.header()), Data: document.XML}
	var ack *jetstream.PubAck
	err := c.await(ctx, msg.Subject, func(ctx context.Context) (err error) {
		ack, err = c.js.PublishMsg(ctx, msg)
		return err
	})
	if err != nil {
		return Receipt{}, c.explainPublish(ctx, msg, err)
	}
	return Receipt{ack.Sequence, ack.Duplicate}, nil
}

func (c *Client) explainPublish(ctx context.Context, msg *nats.Msg, err error) error {
	switch {
	case errors.Is(err, jetstream.ErrNoStreamResponse):
		return c.explainSilence(ctx, msg.Subject, err)
	case stream.IsFull(err):
		_, why, _ := strings.Cut(err.Error(), "maximum bytes exceeded")
		return fmt.Errorf("publishing on %s: %w%s", msg.Subject, ErrFull, why)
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
	case status.Full:
		return fmt.Errorf("publishing on %s: %w: %s", subject, ErrFull, status.Lack)
	case c.conn.ConnectedClusterName() == "":
		return fmt.Errorf("publishing on %s: %w", subject, ErrFull)
	}
	return fmt.Errorf("publishing on %s: the log was full or had no leader, so send it again: %w", subject, err)
}
