// Package client talks to an exmlqld server: it manages subscriptions and tables,
// publishes documents and watches results.
//
// It is a convenience. All of it is plain NATS, which any NATS client can speak, and the
// JSON tags in this package are the shapes of the server's replies.
package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nats.go/micro"

	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/base/wire"
)

const (
	defaultTimeout = 10 * time.Second
	// refusalPoll is how often a call that has no answer yet looks for a refusal of permission.
	refusalPoll = 50 * time.Millisecond
)

// Client is safe for use by several goroutines.
type Client struct {
	conn    *nats.Conn
	js      jetstream.JetStream
	timeout time.Duration
}

// Options adjust a Client. The zero value has the defaults.
type Options struct {
	// Timeout bounds the wait for each answer. The default is 10 seconds.
	Timeout time.Duration
}

// New returns a client on conn, which stays the caller's to close.
func New(conn *nats.Conn, options Options) (*Client, error) {
	if options.Timeout <= 0 {
		options.Timeout = defaultTimeout
	}
	js, err := jetstream.New(conn, jetstream.WithPublishAsyncTimeout(options.Timeout))
	if err != nil {
		return nil, err
	}
	return &Client{conn: conn, js: js, timeout: options.Timeout}, nil
}

// Error is a refusal by the server.
// It has Code and Message.
type Error = apitype.Error

var (
	// ErrNotFound matches the error for a subscription, table or entry that does not exist.
	ErrNotFound = apitype.ErrNotFound
	// ErrNoServer says that NATS answered, but no exmlqld server is on it.
	ErrNoServer = errors.New("NATS is up, but no exmlqld server answers on it")
	// ErrFull matches the error for a document that was refused for lack of room. It can be sent again later.
	ErrFull = errors.New("the server is full")
)

// Status describes a server.
// It has Version, Inputs, Sequence, Lag, Full and Partitions.
type Status = apitype.Status

// Status asks the server how it is doing. It answers even when the engine is busy.
func (c *Client) Status(ctx context.Context) (Status, error) {
	return call[Status](ctx, c, wire.Status, nil)
}

// call sends a request to the API and decodes its reply.
func call[Reply any](ctx context.Context, c *Client, subject string, body []byte) (reply Reply, err error) {
	if err := checkLength(subject); err != nil {
		return reply, err
	}
	var msg *nats.Msg
	err = c.await(ctx, subject, func(ctx context.Context) (err error) {
		msg, err = c.conn.RequestWithContext(ctx, subject, body)
		return err
	})
	switch {
	case errors.Is(err, nats.ErrNoResponders):
		return reply, ErrNoServer
	case err != nil:
		return reply, err
	}
	return decodeReply[Reply](subject, msg)
}

func checkLength(subject string) error {
	if len(subject) > wire.MaxSubjectBytes {
		return fmt.Errorf("the name or key is too long for a subject of %d bytes", wire.MaxSubjectBytes)
	}
	return nil
}

func decodeReply[Reply any](subject string, msg *nats.Msg) (reply Reply, err error) {
	if msg.Header.Get(micro.ErrorCodeHeader) != "" {
		refusal := &Error{Message: msg.Header.Get(micro.ErrorHeader)}
		refusal.Code, _ = strconv.Atoi(msg.Header.Get(micro.ErrorCodeHeader))
		_ = json.Unmarshal(msg.Data, refusal) // the body has the lines that a header cannot hold
		return reply, refusal
	}
	if err := json.Unmarshal(msg.Data, &reply); err != nil {
		return reply, fmt.Errorf("reading the reply to %s: %w", subject, err)
	}
	return reply, nil
}

// await runs a request with the client's timeout. NATS does not answer a request that it
// forbids, and tells the connection instead, so await ends the wait when it sees that.
func (c *Client) await(ctx context.Context, subject string, request func(context.Context) error) error {
	ctx, refuse := context.WithCancelCause(ctx)
	defer refuse(nil)
	ctx, cancel := context.WithTimeoutCause(ctx, c.timeout,
		fmt.Errorf("no answer on %s within %v: %w", subject, c.timeout, context.DeadlineExceeded))
	defer cancel()
	watch := time.AfterFunc(refusalPoll, func() {
		for poll := time.Tick(refusalPoll); ; {
			if err := c.refusal(subject); err != nil {
				refuse(err)
			}
			select {
			case <-ctx.Done():
				return
			case <-poll:
			}
		}
	})
	defer watch.Stop()
	err := request(ctx)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// refusal returns NATS's complaint if it has forbidden subject, or the inbox that replies come to.
func (c *Client) refusal(subject string) error {
	err := c.conn.LastError()
	if !errors.Is(err, nats.ErrPermissionViolation) {
		return nil
	}
	inbox := c.conn.NewRespInbox()
	inbox = inbox[:strings.LastIndexByte(inbox, '.')]
	if text := err.Error(); strings.Contains(text, `"`+subject) || strings.Contains(text, `"`+inbox) {
		return err
	}
	return nil
}

// named adds a name to an API subject. The server checks it further.
func named(subject, name string) (string, error) {
	if name == "" || strings.ContainsAny(name, ".*> \t\r\n") {
		return "", fmt.Errorf("%q is no name: use letters, digits, _ and -", name)
	}
	return subject + "." + name, nil
}

// pages yields the items of a list, asking for one page after another.
func pages[Reply, Item any](ctx context.Context, c *Client, subject string, open func(Reply) (items []Item, next string)) iter.Seq2[Item, error] {
	return pagesOf(ctx, c, subject, func(page apitype.Page) any { return page }, open)
}

// pagesOf is pages for a list whose requests say more than which page.
func pagesOf[Reply, Item any](ctx context.Context, c *Client, subject string, body func(apitype.Page) any, open func(Reply) ([]Item, string)) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		var page apitype.Page
		for {
			request, _ := json.Marshal(body(page))
			reply, err := call[Reply](ctx, c, subject, request)
			if err != nil {
				yield(*new(Item), err)
				return
			}
			var items []Item
			items, page.After = open(reply)
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
			if page.After == "" {
				return
			}
		}
	}
}

// Partition describes one part of the work.
// It has Number, Node, Sequence, Stored, StoredBytes, BusySeconds and Lanes.
type Partition = apitype.Partition

// Lane runs some of a partition's subscriptions of one priority, at its own place in the log.
// It has Priority, Subscriptions and Sequence.
type Lane = apitype.Lane
