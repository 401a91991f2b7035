package node

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/base/words"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/partition"
)

const (
	maxCauseBytes = 4 << 10
	// storedOverhead is about what NATS stores with a message.
	storedOverhead = 64
)

// formatter is the durable.Outputs of a partition. It makes each NATS message in one that it uses again.
type formatter struct {
	partition uint32
	// room is the most that a message may take.
	room    int
	metrics *Metrics

	msg     nats.Msg
	values  []string
	size    int // of the subject and the headers
	scratch []byte
}

func sizeOf(m *partition.Message) int {
	if m.Aside != nil {
		return len(m.Aside.XML)
	}
	return len(m.Result.XML) + 8*len(m.LaterMembers)
}

func (*formatter) Size(m *partition.Message) int { return sizeOf(m) }

func (*formatter) Stamp(m *partition.Message) durable.Stamp {
	return durable.Stamp{ID: m.ID, Clock: m.Clock, Watermark: m.Watermark}
}

func (f *formatter) Parse(header wire.Header) (durable.Stamp, bool) {
	id, ok := wire.ParseIdentity(header.Get(nats.MsgIdHdr))
	clock, _ := time.Parse(time.RFC3339Nano, cmp.Or(header.Get(wire.Clock), header.Get(wire.Finish)))
	return durable.Stamp{ID: id, Clock: clock, Watermark: id.Cause}, ok && id.Partition == f.partition
}

func (f *formatter) Stored(messages []partition.Message) { f.metrics.countStored(messages) }

func (f *formatter) Format(o *partition.Message) *nats.Msg {
	room := f.room - storedOverhead
	if o.Aside == nil {
		f.formatResult(o)
		if spare := room - f.size - len(f.msg.Data) - len(wire.LaterMembers+": \r\n"); o.LaterMembers != nil {
			f.set(wire.LaterMembers, wire.FormatLaterMembers(o.LaterMembers, min(spare, wire.MostLaterBytes)))
		}
		if f.size+len(f.msg.Data) <= room {
			return &f.msg
		}
		// It keeps the result's identity, so that a recovery with other limits still finds its place.
		o.Aside = &core.Aside{
			Reason: core.OverLimit, Subscription: o.Result.Subscription, Sequence: o.ID.Cause, XML: o.Result.XML,
			Cause: fmt.Sprintf("a result of %d bytes does not fit in NATS's max_payload or in --max-out-bytes", len(o.Result.XML)),
		}
	}
	f.formatAside(o, room)
	return &f.msg
}

func (f *formatter) begin(o *partition.Message, subject string, data []byte) {
	if f.msg.Header == nil {
		f.msg.Header = nats.Header{}
	}
	clear(f.msg.Header)
	f.msg.Subject, f.msg.Reply, f.msg.Data = subject, "", data
	f.values, f.size = f.values[:0], len(subject)
	f.scratch = o.ID.Append(f.scratch[:0])
	f.set(nats.MsgIdHdr, string(f.scratch))
	f.set(wire.Subscription, o.ID.Subscription)
}

// set adds a header, unless the value is empty.
func (f *formatter) set(name, value string) {
	if value != "" {
		f.values = append(f.values, value)
		f.msg.Header[name] = f.values[len(f.values)-1:]
		f.size += len(name) + len(value) + len(": \r\n")
	}
}

func (f *formatter) setNumber(name string, n uint64) {
	if n > 0 {
		f.set(name, strconv.FormatUint(n, 10))
	}
}

func formatTime(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

func (f *formatter) formatResult(o *partition.Message) {
	r := &o.Result
	f.begin(o, r.Subject, r.XML)
	f.set(wire.ContentType, contentType(r))
	f.set(wire.Start, formatTime(r.Start))
	f.set(wire.Finish, formatTime(r.Finish))
	if !o.Clock.Equal(r.Finish) {
		f.set(wire.Clock, formatTime(o.Clock))
	}
	f.scratch = f.scratch[:0]
	for i, member := range r.Members {
		if i > 0 {
			f.scratch = append(f.scratch, ',')
		}
		f.scratch = strconv.AppendUint(f.scratch, member, 10)
	}
	f.set(wire.Members, string(f.scratch))
	f.set(wire.MemberCount, strconv.Itoa(r.MemberCount))
	f.setNumber(wire.Faults, uint64(r.Faults))
	f.set(wire.Incomplete, strings.Join(r.Incomplete, ","))
}

func contentType(r *core.Result) string {
	switch {
	case !r.Forwarded:
		return "application/xml; charset=utf-8"
	case r.Charset == "":
		return "application/xml"
	}
	return "application/xml; charset=" + words.Cut(r.Charset, maxCauseBytes)
}

func (f *formatter) formatAside(o *partition.Message, room int) {
	a := o.Aside
	f.begin(o, wire.AsidePrefix+string(a.Reason), a.XML)
	f.set(wire.Clock, formatTime(o.Clock))
	f.set(wire.Error, words.Cut(a.Cause, min(maxCauseBytes, room/4)))
	f.set(wire.Subject, words.Cut(a.Subject, room/4))
	if a.Sequence == 0 {
		f.setNumber(wire.Sequence, o.ID.Cause)
	}
	f.setNumber(wire.Sequence, a.Sequence)
	f.setNumber(wire.Line, uint64(a.Line))
	f.setNumber(wire.Column, uint64(a.Column))
	if a.Partial {
		f.set(wire.Partial, "true")
	}
	if f.size+len(a.XML) > room {
		f.setNumber(wire.Size, uint64(len(a.XML)))
		f.msg.Data = a.XML[:max(room-f.size, 0)]
	}
}
