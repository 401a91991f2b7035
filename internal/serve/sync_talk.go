package serve

import (
	"context"
	"crypto/rand"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/node"
)

// A node has at most mostConversations, each of at most mostSyncBytes, and ends one after a silence of conversationPatience.
const (
	mostConversations    = 16
	mostSyncBytes        = 256 << 20
	conversationPatience = time.Minute
)

const syncExample = `{"subscriptions": {"unpaid": "WHERE …"}, "prune": true, "dry_run": true}`

// A conversation is a sync whose request or reply takes several messages. Those after the first go to a
// subject of its own, so that in a cluster they reach the same node. Nothing is stored before the last part has come.
type conversation struct {
	api     *API
	options apitype.SyncOptions
	texts   map[string]string
	bytes   int
	// unsent is set once the sync is done.
	unsent *apitype.SyncReport
}

func (s *API) sync(_ context.Context, r request) (any, error) {
	var first apitype.SyncRequest
	if err := r.decode(&first, syncExample); err != nil {
		return nil, err
	}
	if r.name != "" {
		if err := checkName(r.name); err != nil {
			return nil, err
		}
		first.Prefix = r.name
	}
	first.Prefix = apitype.FullPrefix(first.Prefix)
	if s.conversations.Load() >= mostConversations {
		return nil, node.Refuse(http.StatusServiceUnavailable, "%d other syncs are under way; try again in a minute", mostConversations)
	}
	c := &conversation{api: s, options: first.SyncOptions, texts: map[string]string{}}
	return c.take(first)
}

func (c *conversation) take(part apitype.SyncRequest) (page apitype.SyncPage, err error) {
	for name, text := range part.Subscriptions {
		c.texts[name], c.bytes = text, c.bytes+len(name)+len(text)
	}
	if c.bytes > mostSyncBytes {
		return page, node.Refuse(http.StatusRequestEntityTooLarge, "a sync takes at most %d MiB of queries; divide them by prefix", mostSyncBytes>>20)
	}
	if c.unsent == nil && !part.More {
		report, err := c.api.syncTo(c.texts, c.options)
		if err != nil {
			return page, err
		}
		c.unsent, c.texts = &report, map[string]string{}
	}
	if c.unsent != nil {
		page.SyncReport = *c.unsent
		page.Changes, _ = fitPage(page.Changes, maxPageItems, c.api.conn.MaxPayload(), func(c apitype.SyncChange) string { return c.Name })
		c.unsent.Changes = c.unsent.Changes[len(page.Changes):]
	}
	if c.unsent == nil || len(c.unsent.Changes) > 0 {
		page.Next, err = c.awaitMore()
	}
	return page, err
}

// awaitMore returns a subject that takes one request.
func (c *conversation) awaitMore() (subject string, err error) {
	s := c.api
	subject = wire.SubMore + "." + rand.Text()
	listener, err := s.conn.SubscribeSync(subject)
	if err != nil {
		return "", err
	}
	s.conversations.Add(1)
	go func() {
		ctx, cancel := context.WithTimeout(s.life, conversationPatience)
		defer cancel()
		msg, err := listener.NextMsgWithContext(ctx)
		_ = listener.Unsubscribe() // It fails only if the connection is closed.
		s.conversations.Add(-1)
		if err == nil && wire.IsClientReply(msg.Reply, s.config.Inputs) {
			c.answer(msg)
		}
	}()
	return subject, nil
}

func (c *conversation) answer(msg *nats.Msg) {
	call := waitingCall{conn: c.api.conn, reply: msg.Reply}
	reply, err := c.api.answer(c.api.upToDate(wire.SubMore, func(_ context.Context, r request) (any, error) {
		var part apitype.SyncRequest
		if err := r.decodeOptions(&part, syncExample); err != nil {
			return nil, err
		}
		return c.take(part)
	}), "", msg.Data)
	if err == nil {
		err = call.Respond(reply)
	}
	if err != nil {
		respondWithError(call, err)
	}
}
