package wire

import (
	"strings"

	"github.com/exmlql/exmlqld/internal/base/codec"
)

// A pack is several documents in one message. A client sends one on its first document's subject, with the header
// Pack. The intake stores one under PackPrefix, so that a single flush of the disk covers them all.
const (
	// Pack counts the documents in a message.
	Pack = "Exmlql-Pack"
	// PackBytes is about the most that a pack of several documents holds.
	PackBytes = 256 << 10
	// PackPrefix is followed by a stream's name, and by whether any of the documents has an id.
	PackPrefix = Root + "pack."
)

// Packing says which documents a client may send in one message.
type Packing string

// The kinds of packing. NATS checks the permission for a message's subject, so with users a pack has only that one.
const (
	NoPacks     Packing = ""
	PackSubject Packing = "subject"
	PackAny     Packing = "any"
)

// Packer writes a pack.
type Packer struct {
	Count   int
	w       codec.Writer
	subject string
}

// Add copies a document into the pack.
func (p *Packer) Add(subject string, header Header, data []byte) {
	if subject == p.subject {
		p.w.Count(0)
	} else {
		p.w.String(subject)
	}
	p.Count, p.subject = p.Count+1, subject
	p.w.Count(len(header))
	for name, values := range header {
		p.w.String(name)
		p.w.Count(len(values))
		for _, value := range values {
			p.w.String(value)
		}
	}
	p.w.Blob(data)
}

// PackedSize is about what Add adds.
func PackedSize(subject string, header Header, data []byte) int {
	size := len(subject) + len(data)
	for name, values := range header {
		size += len(name) + 2
		for _, value := range values {
			size += len(value) + 1
		}
	}
	return size
}

// IsCondition tells the headers that ask JetStream to store a message only if something holds.
func IsCondition(name string) bool {
	return strings.HasPrefix(name, "Nats-Expected-") || strings.HasPrefix(name, "Nats-Batch-")
}

// Bytes is valid until Reset.
func (p *Packer) Bytes() []byte { return p.w.Bytes }

// Reset empties the pack, and keeps its memory.
func (p *Packer) Reset() { p.Count, p.subject, p.w.Bytes = 0, "", p.w.Bytes[:0] }

// Unpack appends a pack's documents to into. They share its bytes, and have no positions.
func Unpack(into []Message, pack []byte) ([]Message, error) {
	r, subject := codec.NewReader(pack), ""
	for !r.Done() {
		if own := r.Blob(); len(own) > 0 {
			subject = string(own)
		}
		document := Message{Subject: subject}
		for names := r.Count(); names > 0 && r.Err() == nil; names-- {
			if document.Header == nil {
				document.Header = Header{}
			}
			name := r.String()
			for values := r.Count(); values > 0 && r.Err() == nil; values-- {
				document.Header[name] = append(document.Header[name], r.String())
			}
		}
		document.Data = r.Blob()
		into = append(into, document)
	}
	return into, r.Err()
}
