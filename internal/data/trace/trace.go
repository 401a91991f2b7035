// Package trace names what the engine reports about each occurrence when it is asked to explain itself.
package trace

import (
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/interval"
)

// Kind says what happened to Event.Occurrence.
type Kind uint8

// The kinds of event.
const (
	// Held: it waits for the document clock to reach Until.
	Held Kind = iota
	// Released: it is Other, which was held, with the step that it has been given.
	Released
	// Stored: Node keeps it until Until at the latest.
	Stored
	// Waiting: Node has set a timer for it at Until.
	Waiting
	// Detected: Node has detected it.
	Detected
	// UsedUp: it was part of Other, and is gone.
	UsedUp
	// Replaced: Other took its place under RECENT or LAST, or ended its silence.
	Replaced
	// Cleared: it was dropped, or does not count, because of an EXCLUSIVE detection.
	Cleared
	// Expired: its window passed at Until.
	Expired
	// Evicted: its subscription stored too much.
	Evicted
	// NoPartner: nothing is stored under its key.
	NoPartner
	// Spoiled: Other fell in the gap of Guard.
	Spoiled
	// Unsatisfied: nothing fell in the gap of Guard, which wants some, or inside the pair of a ⊥.
	Unsatisfied
	// FailedPredicate: no row of it, joined with Other if that is set, passes Expr or,
	// if that is nil, the keys and predicates of Guard or Output.
	FailedPredicate
	// FailedWhile: it fails Expr in the WHILE of Node, and so ends a run or starts none.
	FailedWhile
	// FailedRelation: it does not stand to Other as Node's operator demands, or comes after the end of Guard.
	FailedRelation
	// SameElement: it shares an element with Other.
	SameElement
	// TooLong: alone or with Other, it is longer than Node's window.
	TooLong
	// FailedHaving: Expr dropped the detection.
	FailedHaving
	// Suppressed: ONCE PER dropped the detection, and will drop others until Until.
	Suppressed
	// Accepted: the detection goes to the outputs.
	Accepted
	// Opened: the detection releases the later targets of Output until Until.
	Opened
	// Triggered: it is a target of Output, and the detection Other releases it.
	Triggered
)

// Event is one thing that happened. It and all it points to are valid only during the call that reports it.
type Event struct {
	Kind              Kind
	Occurrence, Other *event.Occurrence
	Node              *plan.Node
	Guard             *plan.Guard
	Output            *plan.Output
	Expr              *plan.Expr
	Until             interval.Time
	// Count is how many a{n} has gathered, with this one.
	Count int
}
