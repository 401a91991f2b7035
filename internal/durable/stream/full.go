package stream

import (
	"errors"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// IsFull reports whether a stream refused a message for lack of room.
// It goes by the text, as NATS has one code for every failure to store.
func IsFull(err error) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && strings.Contains(refusal.Description, "maximum bytes")
}
