package site

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/codec"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/site/placement"
)

// linkFormat begins each frame. The records of format 1 can still be read.
const linkFormat = 2

// A record's first number is its kind.
const (
	documentRecord = iota + 1
	markRecord
	controlRecord
	feedRecord
	// A partialRecord has the beginning or the next bytes of a feedRecord that is too long for a message.
	partialRecord
)

// A mark tells how far a link has come.
type mark struct {
	// Clock is the sender's. No document will follow from Documents or before, no feed from Feeds or before,
	// and no result from before Results.
	Clock, Documents, Feeds, Results int64
	// Missing names the sites on the sender's side for which that may not hold.
	Missing []string
	// Digest is that of the records before it.
	Digest digest
}

// A digest tells two histories of a link apart, as when a site has gone back to older data.
type digest uint32

// add leaves out marks, which may be skipped, and the bytes of a control, which a replay may order otherwise.
func (d *digest) add(r Record) {
	if len(r.Data) == 0 || r.Data[0] == markRecord {
		return
	}
	*d = *d*31 + digest(r.Number)
	if r.Data[0] == documentRecord {
		*d = digest(crc32.Update(uint32(*d), crc32.IEEETable, r.Data))
	}
}

// A control is any other record. One of its fields is set.
type control struct {
	// Hello begins a link, and is when the sender made it.
	Hello int64 `json:"hello,omitempty"`
	// Below goes upstream, and says which sites have come or gone under the sender.
	Below *naming `json:"below,omitempty"`

	// Advertise is answered with Answer once all that want such documents have asked for them.
	Advertise *advertising `json:"advertise,omitempty"`
	Answer    uint64       `json:"answer,omitempty"`
	// Want is answered with Grant once it is in force at every site on that side.
	Want  *wanting  `json:"want,omitempty"`
	Grant *granting `json:"grant,omitempty"`

	// Offer asks a site to collect a detector's input, and Ready says that it does. Start hands the detector over.
	Offer  *Charter `json:"offer,omitempty"`
	Ready  *moment  `json:"ready,omitempty"`
	Start  *moment  `json:"start,omitempty"`
	Cancel string   `json:"cancel,omitempty"`
	// Recall asks the parts of a detector to come back to its rest.
	Recall string `json:"recall,omitempty"`
	// Drop ends a detector wherever it is.
	Drop   string  `json:"drop,omitempty"`
	Edit   *edit   `json:"edit,omitempty"`
	Report *report `json:"report,omitempty"`

	// Outage is when one began at some site.
	Outage int64 `json:"outage,omitempty"`
	// data is a Start's state, or the record of a Report or an Outage.
	data []byte
}

type naming struct {
	Add    []string `json:"add,omitempty"`
	Remove []string `json:"remove,omitempty"`
}

type advertising struct {
	Serial uint64                    `json:"serial"`
	Kinds  []placement.Advertisement `json:"kinds"`
}

type wanting struct {
	Serial uint64             `json:"serial"`
	Add    []placement.Filter `json:"add,omitempty"`
	Remove []string           `json:"remove,omitempty"`
}

type granting struct {
	Serial uint64 `json:"serial"`
	// From is a time after which all documents meet the new filters.
	From int64 `json:"from"`
}

// Charter says what a detector is.
type Charter struct {
	ID     string      `json:"id"`
	Name   string      `json:"name"`
	Text   string      `json:"text"`
	Limits core.Limits `json:"limits"`
	// Trail names the sites from its home to the one before this. That of a part begins where the rest is.
	Trail []string `json:"trail,omitempty"`
	// IsReplica makes it run at every site, on that site's own documents.
	IsReplica bool `json:"replica,omitempty"`
	// IsRecalled sends a part back along its trail, whatever the forces.
	IsRecalled bool `json:"recalled,omitempty"`
}

type moment struct {
	ID string `json:"id"`
	At int64  `json:"at"`
}

// A report goes back along a detector's trail. It holds a result, or says at which Site the detector now is.
type report struct {
	moment
	Trail []string     `json:"trail,omitempty"`
	Site  string       `json:"site,omitempty"`
	Gaps  journal.Gaps `json:"gaps,omitempty"`
	// Replica names the site of a replica's result.
	Replica string `json:"replica,omitempty"`
}

func encodeDocument(d *journal.Travelling) []byte {
	w := codec.Writer{Bytes: append(make([]byte, 0, len(d.XML)+len(d.Subject)+64), documentRecord)}
	d.Encode(&w)
	return w.Bytes
}

func (m mark) encode() []byte {
	w := codec.Writer{Bytes: []byte{markRecord}}
	w.Int(m.Clock)
	w.Int(m.Clock - m.Documents)
	w.Int(m.Clock - m.Results)
	w.Uint(uint64(m.Digest))
	w.Count(len(m.Missing))
	for _, name := range m.Missing {
		w.String(name)
	}
	w.Int(m.Documents - m.Feeds)
	return w.Bytes
}

func decodeMark(r *codec.Reader) (m mark) {
	m.Clock = r.Int()
	m.Documents = m.Clock - r.Int()
	m.Results = m.Clock - r.Int()
	m.Digest = digest(r.Uint())
	for range r.Count() {
		m.Missing = append(m.Missing, r.String())
	}
	m.Feeds = m.Documents
	if !r.Done() {
		m.Feeds -= r.Int()
	}
	return m
}

func (c control) encode() []byte {
	w := codec.Writer{Bytes: []byte{controlRecord}}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false) // queries are full of angle brackets
	_ = encoder.Encode(c)        // it is plain data
	w.Blob(bytes.TrimSpace(text.Bytes()))
	w.Blob(c.data)
	return w.Bytes
}

func decodeControl(r *codec.Reader) (c control) {
	if err := json.Unmarshal(r.Blob(), &c); err != nil {
		r.Fail(err)
	}
	c.data = r.Blob()
	return c
}

// Frame is some records of a link, which cross it together.
type Frame struct {
	// From names the sender, and Upward says that it sends to its upstream.
	From   string
	Upward bool
	// Clock is the sender's.
	Clock   int64
	Records []Record
}

// Record is an Output for a link. Its number lets the receiver take it once.
type Record struct {
	Number uint64
	Data   []byte
}

// Add appends a record. A mark takes the place of one just before it, which says less.
func (f *Frame) Add(r Record) {
	if n := len(f.Records); n > 0 && r.Data[0] == markRecord && f.Records[n-1].Data[0] == markRecord {
		f.Records = f.Records[:n-1]
	}
	f.Records = append(f.Records, r)
}

// Encode returns the frame as it is sent.
func (f *Frame) Encode() []byte {
	w := codec.Writer{Bytes: []byte{linkFormat}}
	w.String(f.From)
	w.Bool(f.Upward)
	w.Int(f.Clock)
	var last uint64
	for _, r := range f.Records {
		w.Uint(r.Number - last)
		w.Blob(r.Data)
		last = r.Number
	}
	return w.Bytes
}

// DecodeFrame reads what Encode wrote.
func DecodeFrame(data []byte) (*Frame, error) {
	r := codec.NewReader(data)
	if format := r.Uint(); format == 0 || format > linkFormat {
		return nil, fmt.Errorf("the frame has format %d, and this site reads %d; run the same release at both", format, linkFormat)
	}
	f := &Frame{From: r.String(), Upward: r.Bool(), Clock: r.Int()}
	for last := uint64(0); !r.Done(); {
		last += r.Uint()
		f.Records = append(f.Records, Record{last, r.Blob()})
	}
	switch {
	case r.Err() != nil:
		return nil, fmt.Errorf("the frame cannot be read: %w", r.Err())
	case !exmlql.ValidName(f.From) || len(f.Records) == 0:
		return nil, errors.New("the frame has no sender or no records")
	}
	return f, nil
}

// hello returns when the sender made the link, if this frame is its first.
func (f *Frame) hello() int64 {
	if r := codec.NewReader(f.Records[0].Data); r.Uint() == controlRecord {
		return decodeControl(r).Hello
	}
	return 0
}
