package journal

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/stream"
)

// ValueMessage holds plain data as JSON, with the format of a record, for a stream other than the log.
func ValueMessage(subject string, value any) *nats.Msg {
	text, _ := json.Marshal(value)
	return &nats.Msg{Subject: subject, Header: nats.Header{wire.Format: {Format}}, Data: text}
}

// LastValue decodes the last ValueMessage on a subject. It removes strays, which would spoil a guard on that subject.
func LastValue(ctx context.Context, from stream.Stream, subject string, into any) (sequence uint64, err error) {
	for {
		message, err := from.LastOn(ctx, subject)
		if err != nil {
			return 0, err
		}
		switch format := message.Header.Get(wire.Format); format {
		case Format:
			return message.Sequence, json.Unmarshal(message.Data, into)
		case "":
			if err := from.Remove(ctx, message.Sequence); err != nil {
				return 0, err
			}
		default:
			return 0, fmt.Errorf("%s has format %s, %w", subject, format, ErrNewerFormat)
		}
	}
}
