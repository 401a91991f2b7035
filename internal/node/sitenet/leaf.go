package sitenet

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/exmlql/exmlqld/internal/base/wire"
)

const (
	upSubject  = wire.Root + "link.up"
	downPrefix = wire.Root + "link.down."
	// largestFrame is above the largest document that a server can take.
	largestFrame = 40 << 20
)

// LinkConfig holds NATS's options for the ends of a site's connections. Each is nil if the site has no such end.
type LinkConfig struct {
	// Upstream and Standby have one remote each, and Downstream an address to listen on.
	Upstream, Standby, Downstream *natsserver.LeafNodeOpts
}

// A leaf is a NATS server that carries nothing but one level of links. Since it is not the
// site's own, a neighbour reaches neither the site's subjects nor its JetStream, nor any site further on.
type leaf struct {
	role   string
	server *natsserver.Server
	conn   *nats.Conn
	// fromAbove takes the frames of the site's upstream.
	fromAbove *nats.Subscription
}

// downSubject takes frames to the one site that has this name and began its link with this hello.
func downSubject(name string, hello int64) string { return fmt.Sprint(downPrefix, name, ".", hello) }

// greeting is the hello that this site has sent upstream.
func (n *Node) greeting() int64 {
	for _, l := range n.site.Neighbours() {
		if l.IsUpstream {
			return l.Greeting
		}
	}
	return 0
}

// listenAbove takes the upstream's frames on a subject, in place of any other. They may come by any connection.
func (n *Node) listenAbove(ctx context.Context, subject string) (err error) {
	for _, l := range n.leaves() {
		if l.fromAbove != nil && l.fromAbove.Subject == subject {
			continue
		}
		if l.fromAbove != nil {
			_ = l.fromAbove.Unsubscribe() // if this fails, so does the next
		}
		if l.fromAbove, err = l.conn.Subscribe(subject, n.receiver(ctx, false)); err != nil {
			return err
		}
	}
	return nil
}

// listen takes the frames of the sites below, and what is to be relayed.
func (n *Node) listen(ctx context.Context, l *leaf) error {
	handlers := map[string]nats.MsgHandler{atPrefix + n.config.Name: n.receiver(ctx, true), seekSubject: n.offerRelay(ctx, l)}
	if l == n.down {
		handlers[upSubject] = n.receiver(ctx, true)
	}
	for _, other := range n.leaves() {
		if other != l {
			handlers[n.relaySubject(other)] = n.relay(ctx, other)
		}
	}
	for subject, handler := range handlers {
		if _, err := l.conn.Subscribe(subject, handler); err != nil {
			return err
		}
	}
	return nil
}

func (n *Node) leaves() []*leaf {
	return slices.DeleteFunc([]*leaf{n.up, n.standby, n.down}, func(l *leaf) bool { return l == nil })
}

func (n *Node) openLinks(ctx context.Context) (err error) {
	if options := n.config.Links.Downstream; options != nil {
		if n.down, err = n.openLeaf(*options, "down", ""); err != nil {
			return fmt.Errorf("--downstream: %w", err)
		}
	}
	if options := n.config.Links.Upstream; options != nil {
		// NATS would let two servers of one name throw each other out.
		if n.up, err = n.openLeaf(*options, "up", fmt.Sprint("-", n.greeting())); err != nil {
			return fmt.Errorf("--upstream: %w", err)
		}
	}
	if options := n.config.Links.Standby; options != nil {
		if n.standby, err = n.openLeaf(*options, "standby", fmt.Sprint("-", n.greeting())); err != nil {
			return fmt.Errorf("--standby: %w", err)
		}
	}
	for _, l := range n.leaves() {
		err = errors.Join(err, n.listen(ctx, l))
	}
	return err
}

func (n *Node) openLeaf(options natsserver.LeafNodeOpts, role, suffix string) (_ *leaf, err error) {
	if options.ReconnectInterval == 0 {
		options.ReconnectInterval = min(n.config.Timeout/10, time.Second)
	}
	l := &leaf{role: role}
	l.server, err = natsserver.NewServer(&natsserver.Options{
		ServerName: n.config.Name + "-" + role + suffix, Host: "127.0.0.1", DontListen: true, NoSigs: true, NoLog: true, NoSystemAccount: true,
		MaxPayload: largestFrame, MaxPending: 4 * largestFrame, PingInterval: max(n.config.Timeout, 5*time.Second), LeafNode: options,
	})
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			l.close()
		}
	}()
	logger := &leafLogger{logger: n.config.Link.Logger.With().Str("from", "link").Logger()}
	l.server.SetLoggerV2(logger, false, false, false)
	l.server.Start()
	if err := logger.failure(); err != nil {
		return nil, err
	}
	if !l.server.ReadyForConnections(10 * time.Second) {
		return nil, errors.New("NATS did not become ready")
	}
	if l.conn, err = nats.Connect("", nats.InProcessServer(l.server), nats.MaxReconnects(-1), nats.NoEcho()); err != nil {
		return nil, err
	}
	return l, nil
}

func (n *Node) closeLinks() {
	for _, l := range n.leaves() {
		l.close()
	}
}

func (l *leaf) close() {
	if l.conn != nil {
		l.conn.Close()
	}
	l.server.Shutdown()
	l.server.WaitForShutdown()
}

// leafLogger passes on NATS's errors, each kind at most once a minute, as a link that is down is tried again and again.
type leafLogger struct {
	logger zerolog.Logger
	mu     sync.Mutex
	last   map[string]time.Time
	fatal  error
}

var digits = regexp.MustCompile(`\d+`)

func (l *leafLogger) Tracef(string, ...any)              {}
func (l *leafLogger) Debugf(string, ...any)              {}
func (l *leafLogger) Noticef(format string, args ...any) { l.logger.Debug().Msgf(format, args...) }
func (l *leafLogger) Warnf(format string, args ...any)   { l.logger.Debug().Msgf(format, args...) }

func (l *leafLogger) Errorf(format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	kind := digits.ReplaceAllString(format, "") // NATS writes a connection's number and port into the format
	if time.Since(l.last[kind]) < time.Minute {
		return
	}
	if l.last == nil || len(l.last) > 100 {
		l.last = map[string]time.Time{}
	}
	l.last[kind] = time.Now()
	l.logger.Warn().Msgf(format, args...)
}

func (l *leafLogger) Fatalf(format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fatal = fmt.Errorf(format, args...)
}

func (l *leafLogger) failure() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.fatal
}
