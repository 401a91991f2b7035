package server

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/node/broker"
)

func (s *Server) openNATS(embedded *broker.Config) (err error) {
	if s.options.Connect == "" {
		if s.broker, err = broker.Start(s.group, embedded); err != nil {
			return err
		}
		return s.connect("", s.broker.Login(nil))
	}
	var ok bool
	if s.url, ok = withoutLogins(s.options.Connect); !ok {
		return broker.BadOption("--connect: want URLs such as nats://host:4222, with any punctuation in a password as %%XX")
	}
	if err = s.connect(s.options.Connect, s.options.ConnectOptions); err == nil {
		err = cmp.Or(checkVersion(s.link.Conn.ConnectedServerVersion()),
			checkControlLine(s.options.Connect, s.options.ConnectOptions, s.options.Limits.SubjectBytes))
	}
	if err != nil {
		return fmt.Errorf("connecting to %s: %w", s.url, err)
	}
	return nil
}

func (s *Server) connect(address string, login []nats.Option) error {
	o := &s.options
	conn, err := nats.Connect(address, slices.Concat(login, s.connectionOptions())...)
	if err != nil {
		return err
	}
	s.group.Defer(conn.Close)
	s.link = &durable.Link{
		Conn: conn, Logger: o.Logger, Replicas: o.Replicas, IsShared: o.Connect != "" || o.Cluster != "",
		IsClustered: o.Cluster != "" || o.Replicas > 1 || o.Connect != "" && conn.ConnectedClusterName() != "",
	}
	if s.broker != nil && s.broker.Flusher() != nil {
		s.link.Disk = s.broker.Flusher()
	}
	if o.Cluster != "" {
		s.link.LeastReplicas = clusterReplicas
	}
	if carried, wanted := conn.MaxPayload(), largestBody(o.Limits); carried < int64(wanted) {
		o.Logger.Warn().Int64("max_payload", carried).Int("limit", wanted).
			Msg("NATS carries less than the limits allow: it refuses larger documents, and larger results are set aside")
	}
	s.link.JS, err = jetstream.New(conn)
	return err
}

func (s *Server) connectionOptions() []nats.Option {
	logger := s.options.Logger
	return []nats.Option{
		nats.Name("exmlqld server"),
		nats.CustomInboxPrefix(wire.InboxPrefix),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(durable.RetryPause),
		nats.IgnoreAuthErrorAbort(),
		// What was meant for a connection that broke must not be sent on the next.
		nats.ReconnectBufSize(-1),
		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { logger.Warn().Err(err).Msg("lost the connection to NATS") }),
		nats.ReconnectHandler(func(conn *nats.Conn) {
			logger.Info().Msg("connected to NATS again")
			version := conn.ConnectedServerVersion() // It is empty if the connection has broken again.
			if err := checkVersion(version); err != nil && version != "" {
				s.group.End(fmt.Errorf("connecting to %s: %w", conn.ConnectedAddr(), err))
			}
		}),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			logger.Warn().Err(err).Msg("NATS reports an error")
		}),
		nats.ClosedHandler(func(conn *nats.Conn) {
			s.group.End(fmt.Errorf("the connection to NATS ended: %w", cmp.Or(conn.LastError(), errors.New("NATS closed it"))))
		}),
	}
}

func (s *Server) natsNeedsCredentials() bool {
	if s.broker != nil {
		return s.broker.NeedsCredentials()
	}
	// A NATS that lets strangers in may still give them less than it gives the server's user.
	conn := s.link.Conn
	o := &conn.Opts
	return conn.AuthRequired() || strings.Contains(s.options.Connect, "@") ||
		o.User != "" || o.UserInfo != nil || o.Token != "" || o.TokenHandler != nil || o.SignatureCB != nil ||
		o.TLSCertCB != nil || o.TLSConfig != nil && (len(o.TLSConfig.Certificates) > 0 || o.TLSConfig.GetClientCertificate != nil)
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
