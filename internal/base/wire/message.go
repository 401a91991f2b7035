package wire

import (
	"errors"
	"fmt"
	"time"
)

// Position names a stored message. The time tells it from one that took its sequence after a loss of data.
type Position struct {
	Sequence uint64    `json:"sequence"`
	Time     time.Time `json:"time"`
}

// Equal reports whether p and other name the same message.
func (p Position) Equal(other Position) bool {
	return p.Sequence == other.Sequence && p.Time.Equal(other.Time)
}

// Message is a message of a stream. It has no position until it is stored.
type Message struct {
	Position
	Subject string
	Header  Header
	Data    []byte
	// Stub is set in place of a document that is in one of the document logs, and has not been fetched.
	Stub *Stub
}

// Header holds a message's headers, whose names are case-sensitive.
type Header map[string][]string

// Get returns a header's first value, or "".
func (h Header) Get(name string) string {
	if values := h[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// Set gives a header one value.
func (h Header) Set(name, value string) { h[name] = []string{value} }

// CurrentFormat is the value of the header Format that this release writes.
const CurrentFormat = "2"

// ErrNewerFormat matches the error for something that a later release has stored.
var ErrNewerFormat = errors.New("written by a newer exmlqld; run that release or a later one")

// OwnMessage returns a message that the server itself stores.
func OwnMessage(subject string, data []byte) Message {
	return Message{Subject: subject, Header: Header{Format: {CurrentFormat}}, Data: data}
}

// IsOwn tells what the server has stored from an acknowledgement that a client had NATS send to its subjects.
func (m Message) IsOwn() bool { return m.Header.Get(Format) != "" }

// CheckFormat fails for a message of the server's own that this release cannot read.
func (m Message) CheckFormat() error {
	if format := m.Header.Get(Format); format != "1" && format != CurrentFormat {
		return fmt.Errorf("%s has format %.20s, %w", m.Subject, format, ErrNewerFormat)
	}
	return nil
}
