package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/stream"
)

const reconnectWait = 250 * time.Millisecond

// link is the server's connection to NATS.
type link struct {
	conn *nats.Conn
	js   jetstream.JetStream
	// replicas is that of every stream, or 0 to leave it as it is if that is leastReplicas or more.
	replicas, leastReplicas int
	isClustered             bool

	mu        sync.Mutex
	reconnect chan struct{} // closed at the next one
}

func (l *link) stream(name string) stream.Stream { return stream.Stream{Conn: l.conn, Name: name} }

// attempt bounds a request that will be made again. A cluster leaves one unanswered if a leader has died, or another node makes the same.
func (l *link) attempt(ctx context.Context) (context.Context, context.CancelFunc) {
	if !l.isClustered {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, attemptTimeout)
}

// reconnected returns a channel that is closed when the connection is next made anew.
func (l *link) reconnected() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.reconnect
}

func (l *link) announceReconnect() {
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.reconnect)
	l.reconnect = make(chan struct{})
}

func (s *Server) openNATS(ctx context.Context) (err error) {
	if s.options.Connect != "" {
		return s.joinNATS(ctx)
	}
	if s.embedded, err = newEmbedded(&s.options); err != nil {
		return err
	}
	if !s.options.Insecure {
		if err := checkExposure(s.embedded.config); err != nil {
			return err
		}
	}
	if err := s.checkFolderRole(); err != nil {
		return err
	}
	if err := s.checkAccount(); err != nil {
		return err
	}
	s.atShutdown(s.embedded.stop)
	if err := s.embedded.start(); err != nil {
		return err
	}
	return s.connect("", append(s.embedded.login, nats.InProcessServer(s.embedded.nats)))
}

// checkAccount keeps a change of configuration from hiding the stored data behind an empty log.
func (s *Server) checkAccount() error {
	owners := accountsWithLog(s.options.DataDir)
	if len(owners) > 0 && !slices.Contains(owners, s.embedded.account) {
		return fmt.Errorf("the data in %s belongs to the NATS account %s, not to %s; move it with backup and restore",
			s.options.DataDir, owners[0], s.embedded.account)
	}
	return nil
}

func (s *Server) joinNATS(ctx context.Context) error {
	var ok bool
	if s.url, ok = withoutLogins(s.options.Connect); !ok {
		return optionError{errors.New("--connect: want URLs such as nats://host:4222, with any punctuation in a password as %XX")}
	}
	if err := s.connect(s.options.Connect, s.options.ConnectOptions); err != nil {
		return fmt.Errorf("connecting to %s: %w", s.url, err)
	}
	return s.joinOrClaim(ctx)
}

func (s *Server) connect(address string, login []nats.Option) error {
	l := &link{reconnect: make(chan struct{})}
	conn, err := nats.Connect(address, slices.Concat(login, s.connectionOptions(l))...)
	if err != nil {
		return err
	}
	s.atShutdown(conn.Close)
	l.conn, s.link = conn, l
	l.fitReplicas(&s.options)
	if carried, wanted := conn.MaxPayload(), largestBody(s.options.Limits); carried < int64(wanted) {
		s.logger.Warn().Int64("max_payload", carried).Int("limit", wanted).
			Msg("NATS carries less than the limits allow: it refuses larger documents, and larger results are set aside")
	}
	l.js, err = jetstream.New(conn)
	return err
}

func (s *Server) connectionOptions(l *link) []nats.Option {
	return []nats.Option{
		nats.Name("exmlqld server"),
		nats.CustomInboxPrefix(wire.InboxPrefix),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(reconnectWait),
		nats.IgnoreAuthErrorAbort(),
		// What was meant for a connection that broke must not be sent on the next.
		nats.ReconnectBufSize(-1),
		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { s.logger.Warn().Err(err).Msg("lost the connection to NATS") }),
		nats.ReconnectHandler(func(*nats.Conn) {
			s.logger.Info().Msg("connected to NATS again")
			l.announceReconnect()
		}),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			s.logger.Warn().Err(err).Msg("NATS reports an error")
		}),
		nats.ClosedHandler(func(conn *nats.Conn) {
			s.end(fmt.Errorf("the connection to NATS ended: %w", cmp.Or(conn.LastError(), errors.New("NATS closed it"))))
		}),
	}
}

// withoutLogins takes users, passwords and tokens out of a list of URLs. It
// does not say what is wrong with a bad one, as that would quote them.
func withoutLogins(list string) (public string, ok bool) {
	urls := strings.Split(list, ",")
	for i, text := range urls {
		if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
			text = "nats://" + text
		}
		parsed, err := url.Parse(text)
		if err != nil || parsed.Host == "" {
			return "", false
		}
		parsed.User = nil
		if urls[i] = parsed.String(); strings.Contains(urls[i], "@") {
			return "", false
		}
	}
	return strings.Join(urls, ","), true
}
