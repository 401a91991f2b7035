package serve

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/url"

	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/node/broker"
	"github.com/exmlql/exmlqld/internal/serve/console"
)

var errNotReady = errors.New("the server is starting or stopping")

// consoleSource gives the web console the API and the streams, over NATS as any client has them.
type consoleSource struct{ web *Web }

func (c consoleSource) Ask(ctx context.Context, subject string, body []byte) ([]byte, error) {
	if !c.web.isReady() {
		return nil, errNotReady
	}
	reply, err := c.web.conn.RequestWithContext(ctx, subject, body)
	if err != nil {
		return nil, err
	}
	if refusal := new(apitype.Error); len(reply.Header) > 0 && json.Unmarshal(reply.Data, refusal) == nil && refusal.Code != 0 {
		return nil, refusal
	}
	return reply.Data, nil
}

func (c consoleSource) Stream(name string) (console.Stream, error) {
	if !c.web.isReady() {
		return nil, errNotReady
	}
	return stream.Stream{Conn: c.web.conn, Name: name}, nil
}

// MayChange is asked only of requests that have passed the guard. With no token, a name of --http-hosts may be that of a proxy for anyone.
func (c consoleSource) MayChange(r *http.Request) bool {
	if c.web.config.HTTPToken != "" {
		return true
	}
	listening, _, _ := net.SplitHostPort(c.web.config.HTTP)
	return c.web.natsAccess.Load() == accessAnyone && broker.IsLoopback(listening) && broker.IsLoopback((&url.URL{Host: r.Host}).Hostname())
}
