// Package engine embeds exmlqld in a Go program: documents, subscriptions and time go in, and results come out.
//
// It does no I/O and reads no clock, so the same calls always give the same results. Time
// moves only with the documents that it is given, and with Advance.
package engine

import (
	"time"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/core"
)

// Engine detects composite events. It belongs to one goroutine at a time.
type Engine core.Engine

func (e *Engine) core() *core.Engine { return (*core.Engine)(e) }

// New returns an engine with no subscriptions.
func New(config Config) *Engine { return (*Engine)(core.New(config)) }

// Restore returns an engine that goes on where a snapshot was taken. Its limits are the snapshot's, not those of config.
func Restore(snapshot []byte, config Config) (*Engine, error) {
	e, err := core.Restore(snapshot, config)
	return (*Engine)(e), err
}

// Subscribe compiles one query and adds it under a name. A mistake in it comes as an exmlql.ErrorList.
func (e *Engine) Subscribe(name, text string) error { return e.core().SubscribeNew(name, text) }

// Add starts a subscription at the engine's time. One of the same name is replaced, and keeps
// its state if CarriesOver says so. Add refuses a cycle of subscriptions that waits for no timer.
func (e *Engine) Add(compiled *exmlql.Subscription) error { return e.core().Add(compiled) }

// CarriesOver reports whether all the state of one version of a subscription can serve the next.
func CarriesOver(old, next *exmlql.Subscription) bool { return core.CarriesOver(old, next) }

// Remove ends a subscription, and reports whether there was one. The table entries that it made stay.
func (e *Engine) Remove(name string) bool { return e.core().Remove(name) }

// Publish moves time to the document's Finish, and then takes the document.
func (e *Engine) Publish(d Document) { e.core().Publish(d) }

// PublishScanned is Publish for a document that has been scanned.
func (e *Engine) PublishScanned(s *Scanned) { e.core().PublishScanned(s) }

// Advance moves time forward with no document, which lets timers fire and stored occurrences expire.
// How often it is called changes when results come, but not what they are.
func (e *Engine) Advance(t time.Time) { e.core().Advance(t) }

// Outage tells the engine that nothing could reach it between two times, and moves time to the second.
// The deadlines of what came before then, if they fall by the end of the grace, wait for that end.
func (e *Engine) Outage(from, until time.Time, grace time.Duration) {
	e.core().Outage(from, until, grace)
}

// NextTimer returns the first time to which it is worth advancing, if there is one.
func (e *Engine) NextTimer() (t time.Time, ok bool) { return e.core().NextTimer() }

// Now returns the engine's time, which is zero until the first document or Advance.
func (e *Engine) Now() time.Time { return e.core().Now() }

// Flush takes the occurrences that wait on document time, as at the end of the input. Each
// subscription's time stops at its last event, so timers that are due later stay pending.
func (e *Engine) Flush() { e.core().Flush() }

// CanDrain returns an error if subscriptions form a cycle, whose timers might never end.
func (e *Engine) CanDrain() error { return e.core().CanDrain() }

// Drain flushes, and then moves time on until every timer has fired.
func (e *Engine) Drain() error { return e.core().Drain() }

// Pending lists the subscriptions that have timers, by name.
func (e *Engine) Pending() []PendingTimers { return e.core().Pending() }

// PutEntry stores a copy of a document in a table, under a key.
func (e *Engine) PutEntry(table, key string, xml []byte) error {
	return e.core().PutEntry(table, key, xml)
}

// DeleteEntry removes the document under a key, and reports whether there was one.
func (e *Engine) DeleteEntry(table, key string) bool { return e.core().DeleteEntry(table, key) }

// DeleteTable removes all of a table's documents, and reports whether it had any.
func (e *Engine) DeleteTable(name string) bool { return e.core().DeleteTable(name) }

// Entry returns the document under a key, which the caller must not change.
func (e *Engine) Entry(table, key string) ([]byte, bool) { return e.core().Entry(table, key) }

// Tables lists the tables that have entries, by name.
func (e *Engine) Tables() []TableStatus { return e.core().Tables() }

// Keys returns up to n keys of a table in order. For the next page, pass the last of them as after, which is empty for the first.
func (e *Engine) Keys(name, after string, n int) []string { return e.core().Keys(name, after, n) }

// Subscriptions returns up to n names in order. For the next page, pass the last of them as after.
func (e *Engine) Subscriptions(after string, n int) []string { return e.core().Subscriptions(after, n) }

// Status describes the subscription with a name, if there is one.
func (e *Engine) Status(name string) (Status, bool) { return e.core().Status(name) }

// Stats returns the totals, which count from the engine's start and include subscriptions since removed.
func (e *Engine) Stats() Stats { return e.core().Stats() }

// Limits returns the limits in force, with their defaults filled in.
func (e *Engine) Limits() Limits { return e.core().Limits() }

// SetLimits changes the limits from the next input on.
func (e *Engine) SetLimits(limits Limits) { e.core().SetLimits(limits) }

// AppendSnapshot appends all of the engine's state to dst. Restore reads it, in this release and in every later one.
func (e *Engine) AppendSnapshot(dst []byte) []byte { return e.core().AppendSnapshot(dst) }
