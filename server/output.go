package server

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
)

const (
	maxCauseBytes = 4 << 10
	// storedOverhead is about what NATS stores with a message, and chainBytes is room for the header that orders it.
	storedOverhead = 64
	chainBytes     = 64
)

// output is a message for the out stream: an aside, or else a result.
type output struct {
	id     wire.Identity
	clock  time.Time
	result core.Result
	aside  *core.Aside
}

// formatter turns outputs into NATS messages, in one that it uses again.
type formatter struct {
	msg     nats.Msg
	values  []string
	size    int // of the subject and the headers
	scratch []byte
}

// format returns a message that fits in room bytes, and is valid until the next call.
func (f *formatter) format(o *output, room int) *nats.Msg {
	room -= storedOverhead + chainBytes + len(o.id.Subscription)
	if o.aside == nil {
		f.formatResult(o)
		if f.size+len(f.msg.Data) <= room {
			return &f.msg
		}
		// It keeps the result's identity, so that a recovery with other limits still finds its place.
		o.aside = &core.Aside{
			Reason: core.OverLimit, Subscription: o.result.Subscription, Sequence: o.id.Cause, XML: o.result.XML,
			Cause: fmt.Sprintf("a result of %d bytes does not fit in NATS's max_payload or in --max-out-bytes", len(o.result.XML)),
		}
	}
	f.formatAside(o, room)
	return &f.msg
}

func (f *formatter) begin(o *output, subject string, data []byte) {
	if f.msg.Header == nil {
		f.msg.Header = nats.Header{}
	}
	clear(f.msg.Header)
	f.msg.Subject, f.msg.Reply, f.msg.Data = subject, "", data
	f.values, f.size = f.values[:0], len(subject)
	f.scratch = o.id.Append(f.scratch[:0])
	f.set(nats.MsgIdHdr, string(f.scratch))
	f.set(wire.Subscription, o.id.Subscription)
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

func (f *formatter) formatResult(o *output) {
	r := &o.result
	f.begin(o, r.Subject, r.XML)
	f.set(wire.ContentType, contentType(r))
	f.set(wire.Start, formatTime(r.Start))
	f.set(wire.Finish, formatTime(r.Finish))
	if !o.clock.Equal(r.Finish) {
		f.set(wire.Clock, formatTime(o.clock))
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
	f.set(wire.Incomplete, strings.Join(r.Incomplete, ","))
}

func contentType(r *core.Result) string {
	switch {
	case !r.Forwarded:
		return "application/xml; charset=utf-8"
	case r.Charset == "":
		return "application/xml"
	}
	return "application/xml; charset=" + cut(r.Charset, maxCauseBytes)
}

func (f *formatter) formatAside(o *output, room int) {
	a := o.aside
	f.begin(o, wire.AsidePrefix+string(a.Reason), a.XML)
	f.set(wire.Clock, formatTime(o.clock))
	f.set(wire.Error, cut(a.Cause, min(maxCauseBytes, room/4)))
	f.set(wire.Subject, cut(a.Subject, room/4))
	if a.Sequence == 0 {
		f.setNumber(wire.Sequence, o.id.Cause)
	}
	f.setNumber(wire.Sequence, a.Sequence)
	f.setNumber(wire.Line, uint64(a.Line))
	f.setNumber(wire.Column, uint64(a.Column))
	if f.size+len(a.XML) > room {
		f.setNumber(wire.Size, uint64(len(a.XML)))
		f.msg.Data = a.XML[:max(room-f.size, 0)]
	}
}

// cut shortens text to about n bytes, between two characters.
func cut(text string, n int) string {
	if len(text) <= n {
		return text
	}
	return strings.ToValidUTF8(text[:max(n, 0)], "") + "…"
}
