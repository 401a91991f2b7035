package core

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/internal/data/table"
	"github.com/exmlql/exmlqld/internal/data/trace"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
	"github.com/exmlql/exmlqld/interval"
)

// PutEntry stores a copy of a document in a table, under a key.
func (e *Engine) PutEntry(table, key string, xml []byte) error {
	if !exmlql.ValidName(table) {
		return fmt.Errorf("%q is no name for a table: use letters, digits, _ and -, and no digit first", table)
	}
	limits := e.config.Limits.forScanner()
	_, err := e.put(table, key, bytes.Clone(xml), &limits)
	return err
}

func (e *Engine) put(name, key string, xml []byte, limits *xmlscan.Limits) (*table.Entry, error) {
	if err := e.entryTree.Scan(xml, "", limits); err != nil {
		return nil, err
	}
	source := &event.Source{Bytes: xml, Tree: e.entryTree.Clone(), Base: table.Base(name, key, xml)}
	entry := &table.Entry{Key: key, Source: source}
	t := e.tables[name]
	if t == nil {
		t = new(table.Table)
		e.tables[name] = t
	}
	unclaim(t.Get(key))
	t.Put(entry)
	if e.tracing != nil {
		e.tracing.tableChanged(trace.EntryPut, name, key)
	}
	return entry, nil
}

// DeleteEntry removes the document under a key, and reports whether there was one.
func (e *Engine) DeleteEntry(table, key string) bool {
	t := e.tables[table]
	entry := t.Get(key)
	if entry == nil {
		return false
	}
	unclaim(entry)
	if t.Delete(key); t.Len() == 0 {
		delete(e.tables, table)
	}
	if e.tracing != nil {
		e.tracing.tableChanged(trace.EntryDeleted, table, key)
	}
	return true
}

// DeleteTable removes all of a table's documents, and reports whether it had any.
func (e *Engine) DeleteTable(name string) bool {
	t := e.tables[name]
	t.From("", func(entry *table.Entry) bool {
		unclaim(entry)
		return true
	})
	delete(e.tables, name)
	e.forgetEvictions(name)
	if e.tracing != nil {
		e.tracing.tableChanged(trace.TableDeleted, name, "")
	}
	return t != nil
}

// Entry returns the document under a key, which the caller must not change.
func (e *Engine) Entry(table, key string) ([]byte, bool) {
	if entry := e.tables[table].Get(key); entry != nil {
		return entry.Source.Bytes, true
	}
	return nil, false
}

// TableStatus describes a table.
type TableStatus struct {
	Name    string
	Entries int
}

// Tables lists the tables that have entries, by name.
func (e *Engine) Tables() []TableStatus {
	var all []TableStatus
	for _, name := range slices.Sorted(maps.Keys(e.tables)) {
		if !isNoteTable(name) {
			all = append(all, TableStatus{name, e.tables[name].Len()})
		}
	}
	return all
}

// Keys returns up to n keys of a table in order. For the next page, pass the last of them as after, which is empty for the first.
func (e *Engine) Keys(name, after string, n int) []string {
	var keys []string
	e.tables[name].From(after, func(entry *table.Entry) bool {
		if len(keys) < n && (after == "" || entry.Key != after) {
			keys = append(keys, entry.Key)
		}
		return len(keys) < n
	})
	return keys
}

// A change is a SET or DELETE that waits until every subscription has handled the input.
type change struct {
	by         *subscription
	table, key string
	xml        []byte
	lifetime   time.Duration
}

func (r *receiver) Set(table, key string, xml []byte, lifetime time.Duration) {
	e := (*Engine)(r)
	if !e.countResult(len(key) + len(xml)) {
		return
	}
	if e.tracing != nil {
		e.tracing.set(table, key, xml)
	}
	e.input.changes = append(e.input.changes, change{e.turn.subscription, table, key, bytes.Clone(xml), lifetime})
}

func (e *Engine) changeTables() {
	for changes := e.input.changes; len(changes) > 0; {
		s := changes[0].by
		e.takeTurn(s, func() {
			for len(changes) > 0 && changes[0].by == s {
				c := changes[0]
				changes = changes[1:]
				e.apply(&c)
			}
		})
	}
	clear(e.input.changes)
	e.input.changes = e.input.changes[:0]
}

func (e *Engine) apply(c *change) {
	if c.xml == nil {
		e.DeleteEntry(c.table, c.key)
		return
	}
	limits := e.config.Limits.forScanner()
	entry, err := e.put(c.table, c.key, c.xml, &limits)
	if refusal, ok := errors.AsType[*xmlscan.Error](err); ok {
		e.setAside(OverLimit, fmt.Sprintf("the entry %q of table %s is refused: %s", c.key, c.table, refusal.Cause))
		return
	}
	e.input.key = append(append(append(e.input.key[:0], c.table...), 0), c.key...)
	until := interval.Latest
	if c.lifetime != plan.Forever {
		until = e.now.Add(c.lifetime)
	}
	claim(entry, c.by.account.Store(c.by.program.claims).Mark(e.input.key, &event.Extent{Last: event.Step(e.steps - 1)}, until))
}

// A claim stands for a table entry in the account of the subscription that made it,
// where it counts as stored and has a timer. Its key is the table, a zero byte and the entry's key.
var claimSpec = state.Spec{Name: "claims", Phase: state.AfterDeadlines, OnArrival: true, Role: claimRole}

var orphanLayout = &state.Layout{Plan: &plan.Plan{}, Specs: []*state.Spec{&claimSpec, &traceSpec, &tableDoubtSpec}}

// The stores of the orphans' account.
const (
	orphanClaims = iota
	evictedValues
	tableDoubts
)

func claim(entry *table.Entry, c *state.Entry) {
	entry.Claim = c
	c.Store().Account().Charge(entry.Size())
}

func unclaim(entry *table.Entry) {
	if entry != nil && entry.Claim != nil {
		entry.Claim.Store().Account().Charge(-entry.Size())
		entry.Claim.Remove()
		entry.Claim = nil
	}
}

func claimed(c *state.Entry) (table, key string) {
	table, key, _ = strings.Cut(string(c.Bucket().Key()), "\x00")
	return table, key
}

func (e *Engine) claimedEntry(c *state.Entry) *table.Entry {
	name, key := claimed(c)
	return e.tables[name].Get(key)
}

func (e *Engine) dropClaimed(c *state.Entry) { e.DeleteEntry(claimed(c)) }

// orphanEntries frees the entries that s made from its account. Those with a FOR keep their timers.
func (e *Engine) orphanEntries(s *subscription) {
	if s.program.claims == noStore {
		return
	}
	for claims := s.account.Store(s.program.claims); claims.Oldest() != nil; {
		c := claims.Oldest()
		entry := e.claimedEntry(c)
		if unclaim(entry); c.Due != interval.Latest {
			claim(entry, e.orphans.Store(orphanClaims).Mark(c.Bucket().Key(), &c.Extent, c.Due))
		}
	}
}
