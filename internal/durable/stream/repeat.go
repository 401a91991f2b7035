package stream

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"
)

// repeatAfter is how soon a read is sent to a cluster again.
const repeatAfter = time.Second

// request repeats a read until there is an answer, as one that went to a leader that has died never gets any.
func (s Stream) request(ctx context.Context, subject string, body []byte) (*nats.Msg, error) {
	if s.Conn.ConnectedClusterName() == "" || subject != s.subject("STREAM.MSG.GET") && subject != s.subject("STREAM.INFO") {
		return s.Conn.RequestWithContext(ctx, subject, body)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type outcome struct {
		answer *nats.Msg
		err    error
	}
	for first := make(chan outcome, 1); ; {
		go func() {
			answer, err := s.Conn.RequestWithContext(ctx, subject, body)
			select {
			case first <- outcome{answer, err}:
			default:
			}
		}()
		select {
		case o := <-first:
			return o.answer, o.err
		case <-time.After(repeatAfter):
		}
	}
}
