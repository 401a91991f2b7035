package core

import (
	"time"

	"github.com/exmlql/exmlqld/interval"
)

// Document is one input.
type Document struct {
	Subject string
	// Header holds the message's headers. A charset in its Content-Type says how XML is encoded.
	Header map[string][]string
	// XML is read during the call that takes it, and copied where it must be kept.
	XML []byte
	// Start is when the publisher released the document. If it is zero or after Finish, the document is an instant.
	Start time.Time
	// Finish is when the document was received. One before the engine's time is raised to it.
	Finish time.Time
	// Sequence is the caller's number for the document, which results and asides cite.
	Sequence uint64
}

// spanUpTo returns the document's interval if it finishes at a time.
func (d *Document) spanUpTo(finish interval.Time) interval.Interval {
	if d.Start.IsZero() {
		return interval.At(finish)
	}
	return interval.Interval{Start: min(finish, instant(d.Start)), Finish: finish}
}

// MaxMembers is how many members a Result lists.
const MaxMembers = 64

// Result is one message that a subscription sends. Its receiver may keep it, but must not change its slices.
type Result struct {
	Subscription string
	// Subject is exmlql.out.<subscription>, with any tokens that TO adds.
	Subject string
	XML     []byte
	// Start and Finish are the interval of the detection, or of a forwarded document.
	Start, Finish time.Time
	// Members are the sequences of the documents behind the first MaxMembers members, and MemberCount counts them all.
	Members     []uint64
	MemberCount int
	// Forwarded marks a document sent on byte for byte. Charset is then what its
	// Content-Type gave, if anything. Every other result is UTF-8.
	Forwarded bool
	Charset   string
	// Faults counts the unreadable values that its aggregates, or those of HAVING, skipped.
	Faults int
	// Incomplete names what it was decided without: the time of an "outage", or other sites.
	Incomplete []string
}

// Reason says why something was set aside.
type Reason string

// The reasons for setting something aside.
const (
	// Malformed: the document is not well-formed XML.
	Malformed Reason = "malformed"
	// OverLimit: a document, or one subscription's work on it, passed one of the Limits.
	OverLimit Reason = "limit"
	// Late: an occurrence's document time is before that of a step already taken, or a document from another site has missed its place.
	Late Reason = "late"
	// Future: an occurrence's document time is over an hour after its arrival.
	Future Reason = "future"
	// BadTime: the time of AT or UNTIL cannot be read, or starts after it finishes.
	BadTime Reason = "bad-time"
	// BadValue: a value could not be read or computed. Its document goes on, so it counts among Faults and not SetAside.
	BadValue Reason = "bad-value"
	// Evicted: a subscription stored too much, and its oldest occurrences were dropped.
	Evicted Reason = "evicted"
	// Failed: an XPath, a template or the engine itself failed in one subscription.
	Failed Reason = "error"
)

// Aside reports something that could not be used.
type Aside struct {
	Reason Reason
	// Subscription is empty if the document was refused for all of them.
	Subscription string
	// Sequence, Subject and XML are those of the document being handled. After a timer they are empty.
	Sequence uint64
	Subject  string
	// XML is valid only during the call of Config.OnAside.
	XML []byte
	// Line and Column give the place in the document, from 1, or are zero.
	Line, Column int
	Cause        string
	// Partial says that the subscription has used some of the document all the same.
	Partial bool
}
