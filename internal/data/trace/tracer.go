package trace

import (
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/table"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/interval"
)

// Tracer follows one subscription. What it is given is valid only during the call, except for plans.
type Tracer interface {
	// Compile returns s with a Plan that nothing else has. The engine runs that, so events point into it.
	Compile(s *plan.Subscription) *plan.Subscription
	// Input says what the events and effects that follow are caused by.
	Input(*Input)
	Event(Event)
	Effect(*Effect)
}

// InputKind says what an Input is.
type InputKind uint8

// The kinds of input.
const (
	// Document is a document, or the result of Sender.
	Document InputKind = iota
	// Timer is a timer, or a step on a document clock.
	Timer
	// EntryPut and EntryDeleted change Key in Table, and TableDeleted all of it.
	EntryPut
	EntryDeleted
	TableDeleted
	// Added starts the subscription, and Removed ends it.
	Added
	Removed
)

// Input is something that a subscription is given.
type Input struct {
	Kind InputKind
	// Time is on the arrival clock, except for a step on a document clock.
	Time interval.Time
	// Source has no Tree if the document is refused. Refusal then says why.
	Source  *event.Source
	Refusal error
	Sender  string
	// Found has the occurrences of each block.
	Found      [][]*event.Occurrence
	Tables     map[string]*table.Table
	Table, Key string
}

// EffectKind says what an Effect is.
type EffectKind uint8

// The kinds of effect.
const (
	// Sent: XML went to Subject. If it is a forwarded document, Forwarded is its member.
	Sent EffectKind = iota
	// Set: XML goes into Table under Key. With no XML, the entry is deleted.
	Set
	// SetAside: Occurrence, or with none some work on the input, was given up for Reason and Cause.
	SetAside
)

// Effect is something that a subscription does to the world.
type Effect struct {
	Kind          EffectKind
	Subject       string
	XML           []byte
	Charset       string
	Forwarded     *event.Member
	Table, Key    string
	Occurrence    *event.Occurrence
	Reason, Cause string
}
