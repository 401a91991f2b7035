// Package journal says what the entries of a server's log mean: how its own records are
// written, and which calls of the engine each entry stands for. It does no I/O, so a
// live server, a recovery and any other reader of the log compute the same results.
package journal

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
)

// Kind says what an entry is. For a record it is the end of the subject.
type Kind string

// The kinds of record. They are stored, so none may change.
const (
	Tick               Kind = "tick"
	PutSubscription    Kind = "sub.put"
	DeleteSubscription Kind = "sub.delete"
	PutEntry           Kind = "entry.put"
	DeleteEntry        Kind = "entry.delete"
	DeleteTable        Kind = "table.delete"
	SetLimits          Kind = "limits"
	ResetClock         Kind = "reset-clock"
	// SetPriority has a number as its body. It changes nothing that is detected.
	SetPriority Kind = "sub.priority"
	// Loss tells of stored data that was found missing. It is sent on as an aside.
	Loss Kind = "loss"
	// A warm start is a WarmBegin, any number of WarmState, and a WarmCommit, which share a Key.
	WarmBegin  Kind = "warm.begin"
	WarmState  Kind = "warm.state"
	WarmCommit Kind = "warm.commit"
	// A Batch is written as a warm start with no Name, and has a SyncCommit at its end.
	SyncCommit Kind = "sub.sync"
	Pause      Kind = "sub.pause"
	Resume     Kind = "sub.resume"
	// Retry wraps a document that was set aside, or a mended one. It is decoded as a Document with a Key.
	Retry Kind = "retry"
)

// The kinds of entry that are no record.
const (
	Document Kind = "document"
	// Stray is a message that NATS was made to send here, such as an acknowledgement. It means nothing.
	Stray Kind = "stray"
)

const (
	nameHeader  = "Exmlql-Name"
	keyHeader   = "Exmlql-Key"
	tokenHeader = "Exmlql-Token"
)

// Record is a command or a tick.
type Record struct {
	Kind Kind
	// Name is the subscription's or the table's, and Key the entry's.
	Name, Key string
	Body      []byte
	// Token lets the writer know its record when it comes back from the log.
	Token string
	// Compiled is not stored. It is the Body of a PutSubscription, if this process has that at hand.
	Compiled *exmlql.Subscription
}

// Compile returns the subscription in the Body.
func (r *Record) Compile(compiler *exmlql.Compiler) (*exmlql.Subscription, error) {
	if r.Compiled != nil && r.Compiled.Name() == r.Name && r.Compiled.Text() == string(r.Body) {
		return r.Compiled, nil
	}
	return compiler.ParseOne(r.Name, string(r.Body))
}

// LimitsRecord returns the record that puts limits in force.
func LimitsRecord(limits core.Limits) Record {
	body, _ := json.Marshal(limits) // numbers always encode
	return Record{Kind: SetLimits, Body: body}
}

// Message returns r as it is published to the log.
func (r Record) Message() wire.Message {
	message := wire.OwnMessage(wire.LogPrefix+string(r.Kind), r.Body)
	header := message.Header
	if r.Name != "" {
		header.Set(nameHeader, r.Name)
	}
	if r.Key != "" {
		header.Set(keyHeader, wire.EscapeKey(r.Key))
	}
	if r.Token != "" {
		header.Set(tokenHeader, r.Token)
	}
	return message
}

// Entry is a decoded message of the log.
type Entry struct {
	wire.Position
	Record
	// Document is set for the kind Document, and Limits for SetLimits.
	Document core.Document
	Limits   core.Limits
	// Route and Matches may be set for a document.
	Route   core.Route
	Matches core.Matches
	// Merged is set in the log of a site.
	Merged *Merged
	// Changes are those that a SyncCommit has made in a directory.
	Changes []Change

	message  wire.Message
	badStart error
	outage   outage
}

// Stub is set for a document that has not been fetched from its document log. It can then only be passed over.
func (e *Entry) Stub() *wire.Stub { return e.message.Stub }

// IsReadable reports whether the entry is a document that is at hand, and that an engine may be given.
func (e *Entry) IsReadable() bool { return e.Kind == Document && e.IsUsable() && e.Stub() == nil }

// Stored returns what the entry was read from.
func (e *Entry) Stored() wire.Message { return e.message }

// Decode reads a message of the log. It fails only for a record that this release cannot read.
func Decode(message wire.Message) (Entry, error) {
	entry, err := decode(message)
	entry.message = message
	return entry, err
}

func decode(message wire.Message) (Entry, error) {
	if !strings.HasPrefix(message.Subject, wire.Root) {
		message.Header = WithoutRetry(message.Header)
		return decodeDocument(message), nil
	}
	entry := Entry{Position: message.Position, Record: Record{Kind: Stray}}
	kind, isInternal := strings.CutPrefix(message.Subject, wire.LogPrefix)
	if !isInternal || !message.IsOwn() {
		return entry, nil
	}
	if err := entry.decodeRecord(Kind(kind), message); err != nil {
		return entry, fmt.Errorf("log entry %d (%s): %w", message.Sequence, message.Subject, err)
	}
	return entry, nil
}

func (e *Entry) decodeRecord(kind Kind, message wire.Message) (err error) {
	if err := message.CheckFormat(); err != nil {
		return err
	}
	e.Record = Record{Kind: kind, Name: message.Header.Get(nameHeader), Body: message.Data, Token: message.Header.Get(tokenHeader)}
	switch kind {
	case Tick, MoveCursor, DeleteSubscription, DeleteTable, ChangeTable, ResetClock, SetPriority, Loss, Pause, Resume:
	case PutSubscription, PutEntry, DeleteEntry, WarmBegin, WarmState, WarmCommit, SyncCommit:
		e.Key, err = wire.UnescapeKey(message.Header.Get(keyHeader))
	case SiteDocument, SiteTimeout, SiteBack, Depart, Return, Relay:
	case Retry:
		err = e.decodeRetry()
	case Outage:
		err = json.Unmarshal(message.Data, &e.outage)
	case SetLimits:
		err = json.Unmarshal(message.Data, &e.Limits)
	default:
		err = fmt.Errorf("it is of an unknown kind, %w", wire.ErrNewerFormat)
	}
	if err != nil {
		return err
	}
	return e.decodeMerged(message.Header)
}

func decodeDocument(message wire.Message) Entry {
	entry := Entry{Position: message.Position, Record: Record{Kind: Document}}
	entry.Document = core.Document{
		Subject:  message.Subject,
		Header:   message.Header,
		XML:      message.Data,
		Finish:   message.Time,
		Sequence: message.Sequence,
	}
	if text, ok := startHeader(message.Header); ok {
		entry.Document.Start, entry.badStart = ParseStart(text)
	}
	return entry
}

// startHeader finds the header in any case. Of several spellings it takes the same one every time.
func startHeader(header wire.Header) (text string, found bool) {
	var spelling string
	for name, values := range header {
		if strings.EqualFold(name, wire.Start) && len(values) > 0 && (!found || name < spelling) {
			text, spelling, found = values[0], name, true
		}
	}
	return text, found
}

// ParseStart reads the header wire.Start.
func ParseStart(text string) (time.Time, error) {
	start, err := wire.ParseTime(text)
	switch {
	case err != nil:
		return time.Time{}, fmt.Errorf("the header %s is %.80q; write a time in RFC 3339, such as 2026-03-01T09:00:00Z", wire.Start, text)
	case !time.Unix(0, start.UnixNano()).Equal(start):
		return time.Time{}, fmt.Errorf("the header %s is %s, which is not between the years 1678 and 2262", wire.Start, text)
	}
	return start, nil
}

// Size is about what the entry takes in the log.
func (e *Entry) Size() int {
	const overhead = 64
	return len(e.Document.XML) + len(e.Body) + overhead
}
