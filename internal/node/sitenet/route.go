package sitenet

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable/task"
	"github.com/exmlql/exmlqld/internal/site"
)

// A link is a series of numbered records, whichever way they travel. When its own connection fails, its frames take a
// detour over a standby connection, through at most one other site, which passes them on and stores nothing. They go
// by one way at a time. The neighbour drops those that come twice, by their sender and their numbers.

const (
	// Each of these is followed by a site's name, and is listened to on all its connections.
	atPrefix, relayPrefix = wire.Root + "link.at.", wire.Root + "link.relay."
	// seekSubject asks who can reach the address in the body. The answer is a subject that relays to there.
	seekSubject = wire.Root + "link.seek"
	// These headers go with what is relayed.
	toHeader, senderHeader = "Exmlql-To", "Exmlql-Sender"
)

// A way is one of the site's connections, and a subject on it that relays, unless the neighbour itself is there.
type way struct {
	leaf  *leaf
	relay string
}

// A route is the way that a link's messages take.
type route struct {
	node *Node
	link site.Link
	// direct is the link's own way, on which it has a subject.
	direct  way
	subject string
	trouble task.Signal

	mu  sync.Mutex
	way way
	// address is the neighbour's subject on any other way.
	address string
	// lasts ends when the way changes.
	lasts  context.Context
	cancel context.CancelFunc
}

func (n *Node) newRoute(l site.Link) *route {
	r := &route{node: n, link: l, direct: way{leaf: n.down}, subject: downSubject(l.Name, l.Hello), trouble: task.NewSignal()}
	if l.IsUpstream {
		r.direct.leaf, r.subject = n.up, upSubject
	}
	r.way = r.direct
	r.lasts, r.cancel = context.WithCancel(context.Background())
	return r
}

// request returns the neighbour's answer. It gives up when another way has been found.
func (r *route) request(ctx context.Context, data []byte) ([]byte, error) {
	r.mu.Lock()
	w, address, lasts := r.way, r.address, r.lasts
	r.mu.Unlock()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(lasts, cancel)()
	msg := &nats.Msg{Subject: address, Data: data}
	if w == r.direct {
		msg.Subject = r.subject
	} else if w.relay != "" {
		msg.Subject, msg.Header = w.relay, nats.Header{toHeader: {address}}
	}
	answer, err := w.leaf.conn.RequestMsgWithContext(ctx, msg)
	if err == nil {
		return answer.Data, nil
	}
	if lasts.Err() == nil {
		r.trouble.Raise()
	}
	if errors.Is(err, nats.ErrNoResponders) {
		err = errors.New("it is not connected")
	}
	return nil, err
}

// via names the site that relays, or says that the way is a standby connection. It is empty for the link's own way.
func (r *route) via() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.way == r.direct {
		return ""
	}
	name, _, _ := strings.Cut(strings.TrimPrefix(r.way.relay, relayPrefix), ".")
	return cmp.Or(name, "standby")
}

// run looks for another way when one fails, and from a detour for the way back.
func (r *route) run(ctx context.Context) {
	for reviews := time.Tick(r.node.config.Timeout / 2); ; {
		select {
		case <-ctx.Done():
			return
		case <-r.trouble:
			r.seek(ctx, r.node.leaves(), true)
			task.Sleep(ctx, retryPause)
		case <-reviews:
			if r.via() != "" {
				r.seek(ctx, []*leaf{r.direct.leaf}, false)
			}
		}
	}
}

// seek takes the first way that answers.
func (r *route) seek(ctx context.Context, leaves []*leaf, mayRelay bool) {
	var trying sync.WaitGroup
	ctx, cancel := context.WithTimeout(ctx, r.node.shortWait())
	defer trying.Wait()
	defer cancel()
	address, found := r.node.addressOf(r.link.ID), make(chan way, 2*len(leaves))
	if address == "" {
		return
	}
	for _, l := range leaves {
		try := func(subject string, body []byte) {
			if answer, err := l.conn.RequestWithContext(ctx, subject, body); err == nil {
				found <- way{l, string(answer.Data)}
			}
		}
		trying.Go(func() { try(address, nil) })
		if mayRelay {
			trying.Go(func() { try(seekSubject, []byte(address)) })
		}
	}
	if w, err := task.Receive(ctx, found); err == nil {
		r.take(w, address)
	}
}

func (r *route) take(w way, address string) {
	r.mu.Lock()
	isNew := w != r.way
	if isNew {
		r.cancel()
		r.way, r.address = w, address
		r.lasts, r.cancel = context.WithCancel(context.Background())
	}
	r.mu.Unlock()
	logger, name := r.node.config.Link.Logger, r.node.linkWith(r.link.ID).Name
	if via := r.via(); isNew && via != "" {
		logger.Warn().Str("to", name).Str("via", via).Msg("a link is cut, and takes a detour")
	} else if isNew {
		logger.Info().Str("to", name).Msg("a link no longer takes a detour")
	}
}

// shortWait is for an answer on a link that is not known to be slow. What a broken one has swallowed must go again well within the timeout.
func (n *Node) shortWait() time.Duration { return min(n.config.Timeout/4, time.Second) }

func (n *Node) linkWith(id uint64) site.Link {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, l := range n.site.Neighbours() {
		if l.ID == id {
			return l
		}
	}
	return site.Link{}
}

// addressOf returns a neighbour's subject on any connection. One that has never been heard has none.
func (n *Node) addressOf(id uint64) string {
	switch l := n.linkWith(id); {
	case l.Hello == 0:
		return ""
	case l.IsUpstream:
		return atPrefix + l.Name
	default:
		return downSubject(l.Name, l.Hello)
	}
}

func isAddress(subject string) bool {
	return strings.HasPrefix(subject, atPrefix) || strings.HasPrefix(subject, downPrefix)
}

// offerRelay answers a site on one connection that seeks an address, if that answers on another.
func (n *Node) offerRelay(ctx context.Context, from *leaf) nats.MsgHandler {
	return func(msg *nats.Msg) {
		for _, l := range n.leaves() {
			if l == from || !isAddress(string(msg.Data)) {
				continue
			}
			go func() {
				ctx, cancel := context.WithTimeout(ctx, n.shortWait())
				defer cancel()
				if _, err := l.conn.RequestWithContext(ctx, string(msg.Data), nil); err == nil {
					_ = msg.Respond([]byte(n.relaySubject(l))) // The site seeks again.
				}
			}()
		}
	}
}

func (n *Node) relaySubject(to *leaf) string { return relayPrefix + n.config.Name + "." + to.role }

// relay passes messages on to a connection, and their answers back. With no answer, the sender tries again.
func (n *Node) relay(ctx context.Context, to *leaf) nats.MsgHandler {
	return func(msg *nats.Msg) {
		onward := &nats.Msg{Subject: msg.Header.Get(toHeader), Header: nats.Header{senderHeader: {senderOf(msg)}}, Data: msg.Data}
		if !isAddress(onward.Subject) {
			return
		}
		go func() {
			ctx, cancel := context.WithTimeout(ctx, longestWait)
			defer cancel()
			if answer, err := to.conn.RequestMsgWithContext(ctx, onward); err == nil {
				_ = msg.Respond(answer.Data)
			}
		}()
	}
}

// senderOf returns the inbox of the connection that first sent a message.
func senderOf(msg *nats.Msg) string {
	return cmp.Or(msg.Header.Get(senderHeader), msg.Reply[:max(strings.LastIndexByte(msg.Reply, '.'), 0)])
}
