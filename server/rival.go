package server

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/journal"
)

const (
	// presenceSubject is where servers on an existing NATS ask for each other, and announce themselves.
	presenceSubject = wire.Root + "presence"
	// rivalTimeout is how long another server has to answer, and the time between announcements.
	rivalTimeout = time.Second
)

func (s *Server) rivalError() error {
	return fmt.Errorf("another exmlqld server already works in this account on %s", s.url)
}

// claimAccount makes this the only single server in its account, from before its recovery on.
func (s *Server) claimAccount(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, rivalTimeout)
	defer cancel()
	if _, err := s.link.conn.RequestMsgWithContext(ctx, presence("")); err == nil {
		return s.rivalError()
	}
	if s.options.Partitions > 0 {
		return nil // It only makes sure that no single server is at work.
	}
	heard := make(chan *nats.Msg, 64)
	if _, err := s.link.conn.ChanSubscribe(presenceSubject, heard); err != nil {
		return err
	}
	s.spawn("stopping", func(ctx context.Context) error { return s.keepClaim(ctx, heard) })
	return nil
}

// keepClaim settles it if two got in, as when they start together or one was cut off from NATS.
// The later claim stands, since the earlier server may have missed what has been trimmed meanwhile.
func (s *Server) keepClaim(ctx context.Context, heard <-chan *nats.Msg) error {
	claim := fmt.Sprintf("%020d %s", time.Now().UnixNano(), rand.Text())
	rounds := time.NewTicker(rivalTimeout)
	defer rounds.Stop()
	// What cannot be sent now is made up for in the next round.
	_ = s.link.conn.PublishMsg(presence(claim))
	for {
		select {
		case <-rounds.C:
			_ = s.link.conn.PublishMsg(presence(claim))
		case msg := <-heard:
			switch {
			case msg.Header.Get(wire.Format) == "": // a stray acknowledgement
			case msg.Reply != "":
				_ = msg.Respond([]byte(claim))
			case string(msg.Data) > claim:
				return s.rivalError()
			}
		case <-ctx.Done():
			return nil
		}
	}
}

func presence(claim string) *nats.Msg {
	return &nats.Msg{Subject: presenceSubject, Header: nats.Header{wire.Format: {journal.Format}}, Data: []byte(claim)}
}
