// Package explain says why a subscription did what it did, in sentences for its author.
//
// A Recorder follows one subscription of a real engine, whoever feeds that engine. Describe gives the
// plan, and Pending what is waiting now. All three return plain data that encodes as JSON. Its text may
// come from documents, so whoever shows it must show it as text.
package explain

import (
	"fmt"
	"time"
)

// Explanation is what a Recorder has seen.
type Explanation struct {
	Subscription string `json:"subscription"`
	// Plan is that of the latest version, or nil if the subscription was never there.
	Plan *Plan `json:"plan,omitempty"`
	// Inputs are the latest, oldest first. Spilled counts the earlier ones that memory had no room for.
	Inputs  []*Input `json:"inputs,omitempty"`
	Spilled int      `json:"spilled,omitempty"`
	// Pending is the first page of what is still waiting.
	Pending *Page `json:"pending,omitempty"`
	// Warnings say where a server's log was too short to show all that happened.
	Warnings []string `json:"warnings,omitempty"`
}

// InputKind says what an Input is.
type InputKind string

// The kinds of input.
const (
	Document InputKind = "document"
	// Result is a result of the subscription Sender, taken as a document.
	Result InputKind = "result"
	// Clock is the passing of time. It is listed only if something was detected or set aside.
	Clock InputKind = "clock"
	// Change is a change to a table that the subscription reads, or to the subscription itself.
	Change InputKind = "change"
)

// Input is something that the subscription was given, with all that began there.
type Input struct {
	Subscription string    `json:"subscription"`
	Kind         InputKind `json:"kind"`
	// Title is what sentences call it, such as "document 3".
	Title    string    `json:"title"`
	Time     time.Time `json:"time,omitzero"`
	Sequence uint64    `json:"sequence,omitempty"`
	Subject  string    `json:"subject,omitempty"`
	Sender   string    `json:"sender,omitempty"`
	// Origin is what Recorder.Locate was told.
	Origin string `json:"origin,omitempty"`
	// XML is the start of the document, in UTF-8.
	XML string `json:"xml,omitempty"`
	// Notes are the misses, and what else concerns no one occurrence.
	Notes       []Note        `json:"notes,omitempty"`
	Occurrences []*Occurrence `json:"occurrences,omitempty"`
	// Omitted counts the occurrences past the most that one input lists.
	Omitted int `json:"omitted,omitempty"`
}

// Occurrence is an event of a block, a partial match or a detection.
type Occurrence struct {
	// ID is the same in every explanation of one log, and in Pending. Under
	// document time it is final once the occurrence's time has come.
	ID string `json:"id"`
	// Title is what sentences call it, such as "#O of document 3" or "detection 2".
	Title string `json:"title"`
	// Block numbers one of Plan.Blocks, and Node the one of Plan.Nodes that detected it. Either may be -1.
	Block  int       `json:"block"`
	Node   int       `json:"node"`
	Start  time.Time `json:"start"`
	Finish time.Time `json:"finish"`
	Key    Key       `json:"key,omitempty"`
	// Element is the path of a block's main element in its document.
	Element string `json:"element,omitempty"`
	Rows    int    `json:"rows"`
	// Members are the IDs of a composite's events, as far as the explanation has them, and
	// Documents the sequences of their documents. Each lists the first 64 of MemberCount.
	Members     []string `json:"members,omitempty"`
	Documents   []uint64 `json:"documents,omitempty"`
	MemberCount int      `json:"memberCount"`
	// Detection is set if the whole composite detected it, whatever HAVING then did.
	Detection bool `json:"detection,omitempty"`
	// Earlier marks one that began before the explanation does, or was spilled. Its fate goes on here.
	Earlier bool   `json:"earlier,omitempty"`
	Fate    []Note `json:"fate,omitempty"`
	// Waiting is set if it is still stored at the end.
	Waiting bool `json:"waiting,omitempty"`
}

// Note is one thing that happened.
type Note struct {
	Kind Kind `json:"kind"`
	// Time is on the subscription's clock.
	Time time.Time `json:"time,omitzero"`
	// Text is a sentence. In a fate it lacks its subject, which is the occurrence.
	Text  string `json:"text"`
	Place Place  `json:"place,omitzero"`
	// Other is the ID of the other occurrence that Text names, if it is in the explanation.
	Other string    `json:"other,omitempty"`
	Until time.Time `json:"until,omitzero"`
	// Block is the number of the block that a miss is of.
	Block *int `json:"block,omitempty"`
	// XML is the start of what was sent or set.
	XML string `json:"xml,omitempty"`
	// Count is the number of notes that one of the kind Omitted stands for.
	Count int `json:"count,omitempty"`
}

// Kind sorts notes for programs.
type Kind string

// The kinds of note on an input.
const (
	// NoMatch: the document has nothing like the block's main element.
	NoMatch Kind = "no-match"
	// The near misses.
	MissSubject   Kind = "miss-subject"
	MissName      Kind = "miss-name"
	MissNamespace Kind = "miss-namespace"
	MissLevel     Kind = "miss-level"
	MissElement   Kind = "miss-element"
	MissAttribute Kind = "miss-attribute"
	MissValue     Kind = "miss-value"
	MissForbidden Kind = "miss-forbidden"
	MissFilter    Kind = "miss-filter"
	MissTable     Kind = "miss-table"
	MissKey       Kind = "miss-key"
	// MissUnknown: it does not match, and the search for the cause gave up.
	MissUnknown Kind = "miss-unknown"

	Refused Kind = "refused"
	Changed Kind = "changed"
)

// The kinds of note in a fate. SetAside and Omitted also stand on inputs.
const (
	Held        Kind = "held"
	Stored      Kind = "stored"
	Detected    Kind = "detected"
	Paired      Kind = "paired"
	UsedUp      Kind = "used-up"
	NoPartner   Kind = "no-partner"
	Replaced    Kind = "replaced"
	Cleared     Kind = "cleared"
	Expired     Kind = "expired"
	Evicted     Kind = "evicted"
	Spoiled     Kind = "spoiled"
	Spoils      Kind = "spoils"
	Unsatisfied Kind = "unsatisfied"
	Predicate   Kind = "predicate"
	Relation    Kind = "relation"
	TooLong     Kind = "too-long"
	Having      Kind = "having"
	Suppressed  Kind = "suppressed"
	Accepted    Kind = "accepted"
	Triggered   Kind = "triggered"
	Sent        Kind = "sent"
	TableSet    Kind = "table-set"
	SetAside    Kind = "set-aside"
	Omitted     Kind = "omitted"
)

// Place is a position in the query's file or, if it has none, in its text. It counts from 1.
type Place struct {
	File   string `json:"file"`
	Line   int    `json:"line"`
	Column int    `json:"column"`
}

func (p Place) String() string { return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column) }
