package server

import (
	"math"
	"slices"
	"time"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
)

// A batch for the writer ends at one of these.
const (
	batchMessages = 256
	batchBytes    = 1 << 20
)

// resumePoint says how much of the engine's output was stored before this run.
type resumePoint struct {
	// cause is the first log entry whose messages may not all be stored.
	cause uint64
	// last, if its Cause is cause, is the last of them that is.
	last wire.Identity
}

// outbox gives the engine's messages their identities, drops those that are stored already, and batches the rest.
type outbox struct {
	resume  resumePoint
	deliver func([]output)

	cause    uint64
	clock    time.Time
	ordinals map[ordinalKey]uint32

	messages []output
	bytes    int
}

type ordinalKey struct {
	subscription string
	aside        bool
}

// begin starts on the messages of a log entry.
func (o *outbox) begin(cause uint64, clock time.Time) {
	o.cause, o.clock = cause, clock
	if len(o.ordinals) > batchMessages { // clearing costs as much as the map once held
		o.ordinals = map[ordinalKey]uint32{}
	}
	clear(o.ordinals)
}

func (o *outbox) addResult(result core.Result) {
	if id, isNew := o.identify(result.Subscription, false); isNew {
		o.add(output{id: id, clock: o.clock, result: result}, len(result.XML))
	}
}

func (o *outbox) addAside(aside core.Aside) {
	if id, isNew := o.identify(aside.Subscription, true); isNew {
		aside.XML = slices.Clone(aside.XML)
		o.add(output{id: id, clock: o.clock, aside: &aside}, len(aside.XML))
	}
}

// addLast adds an aside that stands for the rest of the entry's messages, however many of them were stored.
func (o *outbox) addLast(aside core.Aside) {
	id := wire.Identity{Cause: o.cause, Ordinal: math.MaxUint32, Aside: true}
	if o.cause >= o.resume.cause && id != o.resume.last {
		o.add(output{id: id, clock: o.clock, aside: &aside}, len(aside.XML))
	}
}

func (o *outbox) identify(subscription string, aside bool) (id wire.Identity, isNew bool) {
	if o.cause < o.resume.cause {
		return id, false
	}
	key := ordinalKey{subscription, aside}
	id = wire.Identity{Subscription: subscription, Cause: o.cause, Ordinal: o.ordinals[key], Aside: aside}
	o.ordinals[key] = id.Ordinal + 1
	if o.cause != o.resume.cause || o.cause != o.resume.last.Cause {
		return id, true
	}
	if id == o.resume.last {
		o.resume.last = wire.Identity{}
	}
	return id, false
}

func (o *outbox) add(message output, bytes int) {
	o.messages = append(o.messages, message)
	if o.bytes += bytes; len(o.messages) >= batchMessages || o.bytes >= batchBytes {
		o.flush()
	}
}

func (o *outbox) flush() {
	if len(o.messages) > 0 {
		o.deliver(slices.Clone(o.messages))
		clear(o.messages)
		o.messages, o.bytes = o.messages[:0], 0
	}
}
