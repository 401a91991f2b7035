package client

import (
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/internal/base/wire"
)

// Message is a result, or a report of something set aside.
type Message struct {
	// ID is the same whenever the same message is delivered, and differs from that of every other.
	ID      string
	Subject string
	// Subscription is empty for a document that was set aside for all of them.
	Subscription string
	// XML is the result, or the bytes of the document that was set aside.
	XML         []byte
	ContentType string
	// Start and Finish are a result's interval.
	Start, Finish time.Time
	// Members are the log sequences of a result's first 64 members, and MemberCount counts them all.
	Members     []uint64
	MemberCount int
	// Incomplete names the sites that a result was decided without.
	Incomplete []string
	// Faults counts the unreadable values that its aggregates have skipped.
	Faults int
	// Aside is nil for a result.
	Aside *Aside
}

// Aside says what could not be used, and why.
type Aside struct {
	// Reason is the last token of the subject, such as "malformed" or "late".
	Reason string
	Cause  string
	// Sequence is the place in the log, and Subject is the document's, if there was one.
	Sequence uint64
	Subject  string
	// Line and Column give the place in the document, from 1, or are zero.
	Line, Column int
}

// decode reports false for what the server did not send, such as a stray acknowledgement.
func decode(subject string, header nats.Header, data []byte) (Message, bool) {
	m := Message{
		ID:           header.Get(nats.MsgIdHdr),
		Subject:      subject,
		Subscription: header.Get(wire.Subscription),
		XML:          data,
		ContentType:  header.Get(wire.ContentType),
	}
	if _, ok := wire.ParseIdentity(m.ID); !ok {
		return m, false
	}
	// A header that is absent leaves its field zero.
	if reason, ok := strings.CutPrefix(subject, wire.AsidePrefix); ok {
		m.Aside = &Aside{Reason: reason, Cause: header.Get(wire.Error), Subject: header.Get(wire.Subject)}
		m.Aside.Sequence, _ = strconv.ParseUint(header.Get(wire.Sequence), 10, 64)
		m.Aside.Line, _ = strconv.Atoi(header.Get(wire.Line))
		m.Aside.Column, _ = strconv.Atoi(header.Get(wire.Column))
		return m, true
	}
	m.Start, _ = time.Parse(time.RFC3339Nano, header.Get(wire.Start))
	m.Finish, _ = time.Parse(time.RFC3339Nano, header.Get(wire.Finish))
	m.MemberCount, _ = strconv.Atoi(header.Get(wire.MemberCount))
	m.Faults, _ = strconv.Atoi(header.Get(wire.Faults))
	if sites := header.Get(wire.Incomplete); sites != "" {
		m.Incomplete = strings.Split(sites, ",")
	}
	for member := range strings.SplitSeq(header.Get(wire.Members), ",") {
		if sequence, err := strconv.ParseUint(member, 10, 64); err == nil {
			m.Members = append(m.Members, sequence)
		}
	}
	return m, true
}
