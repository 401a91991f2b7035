// Package inside is the part of an engine that only this module may use: tracing
// a subscription, reading its stored state, and moving it to another engine.
package inside

import (
	"github.com/exmlql/exmlqld/internal/plan"
	"github.com/exmlql/exmlqld/internal/state"
	"github.com/exmlql/exmlqld/internal/trace"
	"github.com/exmlql/exmlqld/interval"
)

// Of returns the inside of an *engine.Engine. Package engine sets it, so that it need export nothing.
var Of func(engine any) Engine

// Engine has methods that, like the public ones, must not be called from a callback.
type Engine interface {
	// Trace reports to t on the subscription with a name, whether it is there already or comes later.
	// It changes no result.
	Trace(name string, t trace.Tracer)
	// Inspect calls look with the state of a subscription, and reports whether there is one.
	Inspect(name string, look func(State)) bool
	// Export writes a subscription with its state. Changed are the table entries that it has set or deleted.
	Export(name string, changed []TableKey) (exported []byte, ok bool)
	// Adopt adds what Export wrote, in place of any subscription of that name. An error changes nothing.
	Adopt(exported []byte) error
	// Receive is Adopt for a subscription that moves here, and so keeps its counters. Several exports are its shares.
	Receive(exports ...[]byte) error
	// Confine makes a subscription that has a SplitKey take only a share of its values. All the confined
	// subscriptions of an engine have the same share. A snapshot does not record this.
	Confine(name string, to Share)
	// Shed drops what a subscription stored for the other shares before it was confined.
	Shed(name string)
	// ClaimedTables names the tables with entries that a subscription, since removed, has set for a time.
	ClaimedTables() []string
	// ShareNothing makes the subscriptions that are added from now on detect all by themselves, for comparison.
	ShareNothing()
	// Suspend drops a subscription's state and gives it no more documents, as its detector runs elsewhere. Resume ends that,
	// with what Export wrote there. Both keep its counts of results and asides.
	Suspend(name string)
	Resume(name string, exported []byte) error
	// Relay sends what such a detector gave, and passes a result on to the subscriptions that read it.
	Relay(Relayed)
	// NextIsLate makes the next document keep its own time. Subscriptions that need order set it aside.
	NextIsLate()
}

// State is a subscription as it stands. It, and all that is unpacked from it, is valid only during the call.
type State struct {
	*plan.Subscription
	// Stores are empty if nothing has been stored yet.
	Stores []*state.Store
	// Now is the arrival clock, and Clock the subscription's own. Either is interval.Earliest before it starts.
	Now, Clock interval.Time
	// Release ends the life of what has been unpacked so far, to bound the memory of a long look.
	Release func()
}

// TableKey names a table entry.
type TableKey struct{ Table, Key string }
