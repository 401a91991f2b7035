// Package result puts a stored result in the forms in which it leaves the server.
package result

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/xml/xmljson"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

// Result is a message of the out stream.
type Result struct {
	wire.Message
	// Key is what a receiver knows it by: the identity, to which a sink may add.
	Key string
}

// ID is the result's identity. It is empty for a message that the server did not send, such as a stray acknowledgement.
func (r Result) ID() string { return r.Header.Get(nats.MsgIdHdr) }

// Clock is the arrival clock at the cause. Identities are used again after a backup is restored, but never with the same clock.
func (r Result) Clock() time.Time {
	if clock := r.TimeOf(wire.Clock); !clock.IsZero() {
		return clock
	}
	return r.TimeOf(wire.Finish)
}

// TimeOf reads a header. It is zero if that is absent.
func (r Result) TimeOf(header string) time.Time {
	t, _ := time.Parse(time.RFC3339Nano, r.Header.Get(header))
	return t
}

// Count reads a header. It is zero if that is absent.
func (r Result) Count(header string) int {
	n, _ := strconv.Atoi(r.Header.Get(header))
	return n
}

// Members are the log sequences of the members that it names.
func (r Result) Members() []uint64 { return r.Header.AllMembers() }

// Format is XML or JSON.
type Format string

// The formats.
const (
	XML  Format = "xml"
	JSON Format = "json"
)

// ContentType is that of what an Encoder makes.
func (f Format) ContentType() string {
	if f == JSON {
		return "application/json"
	}
	return "application/xml; charset=utf-8"
}

// Encoder writes results in UTF-8, whatever encoding a forwarded document came in. It is for one goroutine.
type Encoder struct {
	Format    Format
	converter xmljson.Converter
}

type envelope struct {
	ID           string    `json:"id"`
	Subscription string    `json:"subscription"`
	Subject      string    `json:"subject"`
	Start        time.Time `json:"start"`
	Finish       time.Time `json:"finish"`
	Members      []uint64  `json:"members"`
	MemberCount  int       `json:"member_count"`
	Incomplete   []string  `json:"incomplete,omitempty"`
	Faults       int       `json:"faults,omitempty"`
}

// Encode returns bytes that the caller may keep.
func (e *Encoder) Encode(r Result) ([]byte, error) {
	if e.Format != JSON {
		return UTF8(r.Message)
	}
	text := wire.JSON(envelope{
		ID: r.Key, Subscription: r.Header.Get(wire.Subscription), Subject: r.Subject, Start: r.TimeOf(wire.Start), Finish: r.TimeOf(wire.Finish),
		Members: r.Members(), MemberCount: r.Count(wire.MemberCount), Faults: r.Count(wire.Faults),
		Incomplete: strings.FieldsFunc(r.Header.Get(wire.Incomplete), func(c rune) bool { return c == ',' }),
	})
	text = append(text[:len(text)-len("}")], `,"result":`...)
	text, err := e.converter.Append(text, r.Data, charset(r.Message))
	if err != nil {
		return nil, fmt.Errorf("it cannot be written as JSON: %w", err)
	}
	return append(text, '}'), nil
}

// UTF8 returns the XML of a document or a result in UTF-8.
func UTF8(m wire.Message) ([]byte, error) { return xmlscan.ToUTF8(m.Data, charset(m)) }

// charset finds the header in any case, as a publisher may spell it.
func charset(m wire.Message) string {
	for name := range m.Header {
		if strings.EqualFold(name, wire.ContentType) {
			return xmlscan.Charset(m.Header.Get(name))
		}
	}
	return ""
}
