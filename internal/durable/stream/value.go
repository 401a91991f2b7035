package stream

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/base/wire"
)

// Msg returns a message for the NATS client to publish.
func Msg(message wire.Message) *nats.Msg {
	return &nats.Msg{Subject: message.Subject, Header: nats.Header(message.Header), Data: message.Data}
}

// ValueMessage holds plain data as JSON.
func ValueMessage(subject string, value any) wire.Message {
	text, _ := json.Marshal(value)
	return wire.OwnMessage(subject, text)
}

// LastValue decodes the last ValueMessage on a subject. It removes strays, which would spoil a guard on that subject.
func (s Stream) LastValue(ctx context.Context, subject string, into any) (wire.Message, error) {
	for {
		message, err := s.LastOn(ctx, subject)
		if err != nil {
			return message, err
		}
		if message.IsOwn() {
			return message, cmp.Or(message.CheckFormat(), json.Unmarshal(message.Data, into))
		}
		if err := s.Remove(ctx, message.Sequence); err != nil {
			return message, err
		}
	}
}

// Exists reports whether there is such a stream.
func (s Stream) Exists(ctx context.Context) (bool, error) {
	_, err := s.Raw().State(ctx)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return false, nil
	}
	return err == nil, err
}
