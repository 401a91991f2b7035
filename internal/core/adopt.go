package core

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
	"github.com/exmlql/exmlqld/interval"
)

// An exported subscription is framed like a snapshot, and has the same format number. It holds the
// time, the count of steps, the lowest order of an entry, the keys that the subscription has deleted,
// the table entries that it claims, and then the subscription as a snapshot has it.
const exportMagic = "EXMLQLWARM"

// TableKey names a table entry.
type TableKey struct{ Table, Key string }

// Export writes a subscription with its state. Changed are the table entries that it has set or deleted.
func (e *Engine) Export(name string, changed []TableKey) (exported []byte, ok bool) {
	s := e.find(name)
	if s == nil {
		return nil, false
	}
	e.withOwnState(s, func() { exported = e.export(s, changed) })
	return exported, true
}

// Disown frees the table entries that a subscription has set from it, as removing it would.
func (e *Engine) Disown(name string) {
	if s := e.find(name); s != nil && s.account != nil {
		e.orphanEntries(s)
	}
}

func (e *Engine) export(s *subscription, changed []TableKey) []byte {
	c := &Capture{}
	w := &c.head
	w.Bytes = append([]byte(exportMagic), snapshotFormat)
	w.String(s.Name)
	w.String(s.Text)
	w.Int(int64(e.now))
	w.Uint(e.steps)
	w.Uint(s.account.LowestOrder())
	for _, k := range changed {
		if e.tables[k.Table].Get(k.Key) == nil {
			w.Bool(true)
			w.String(k.Table)
			w.String(k.Key)
		}
	}
	w.Bool(false)
	e.writeClaimed(w, s)
	s.writeState(c)
	return binary.BigEndian.AppendUint32(w.Bytes, crc32.Checksum(w.Bytes, castagnoli))
}

func (e *Engine) writeClaimed(w *event.Encoder, s *subscription) {
	if s.account != nil && s.program.claims != noStore {
		for c := s.account.Store(s.program.claims).Oldest(); c != nil; c = c.Newer() {
			table, key := claimed(c)
			w.Bool(true)
			w.String(table)
			w.String(key)
			w.Blob(e.claimedEntry(c).Source.Bytes)
		}
	}
	w.Bool(false)
}

// readEntries stores what writeClaimed wrote, free of any claim.
func (e *Engine) readEntries(r *event.Decoder) {
	accepted := xmlscan.Limits{Bytes: math.MaxInt32, Depth: math.MaxInt32, Attributes: math.MaxInt32, Expansion: math.MaxInt32}
	for r.Bool() {
		if _, err := e.put(r.String(), r.String(), bytes.Clone(r.Blob()), &accepted); err != nil {
			r.Fail(err)
		}
	}
}

// Adopt adds what Export wrote, in place of any subscription of that name. An error changes nothing.
func (e *Engine) Adopt(exported []byte) error {
	s, err := e.adoptWhole(exported)
	if err == nil {
		s.resetCounters()
	}
	return err
}

func (e *Engine) adoptWhole(exported []byte) (*subscription, error) {
	source, body, err := e.openExport(exported)
	if err != nil {
		return nil, err
	}
	// Reading cannot be undone, so an empty engine tries it first.
	for _, into := range []*Engine{New(Config{}), e} {
		if err := into.adopt(body, func() *subscription { return into.install(source, noStem) }); err != nil {
			return nil, err
		}
	}
	return e.find(source.Name), nil
}

// Receive is Adopt for a subscription that moves here, and so keeps its counters. Several exports are its shares.
func (e *Engine) Receive(exports ...[]byte) error {
	var s *subscription
	for _, exported := range exports {
		source, body, err := e.openExport(exported)
		if err != nil {
			return err
		}
		var results, setAside uint64
		var met *faults
		err = e.adopt(body, func() *subscription {
			if s == nil {
				s = e.install(source, noStem)
			}
			results, setAside, met, s.faults = s.results, s.setAside, s.faults, nil
			return s
		})
		if err != nil {
			return err
		}
		s.results, s.setAside = s.results+results, s.setAside+setAside
		if s.faults == nil {
			s.faults = met
		} else {
			s.faults.count += met.total()
		}
	}
	return nil
}

// openExport returns the subscription, if the engine can take it now, and the rest to read.
func (e *Engine) openExport(exported []byte) (*plan.Subscription, *event.Decoder, error) {
	r, err := openFrame(exported, exportMagic)
	if err != nil {
		return nil, nil, err
	}
	name, text, now := r.String(), r.String(), interval.Time(r.Int())
	compiled, err := (&exmlql.Compiler{Stored: true}).ParseOne(name, text)
	if err != nil {
		return nil, nil, err
	}
	if now != e.now {
		return nil, nil, fmt.Errorf("the state of subscription %s is that of %v, and the engine is at %v", name, now, e.now)
	}
	source := (*plan.Handle)(compiled).Subscription()
	return source, r, e.chains.admit(source)
}

// adopt keeps the stored numbers of steps and nodes as they are, since keys and the nodes of LET are made
// from them, and moves the engine's own count past them. Table entries have the same nodes in every engine.
func (e *Engine) adopt(body *event.Decoder, into func() *subscription) error {
	rest := *body.Reader
	r := &event.Decoder{Reader: &rest, Arena: &e.arena, Format: body.Format}
	failed := e.contain(func() {
		e.steps = max(e.steps, r.Uint())
		// No two entries may have one order, or their timers would fire as the heap happens to lie.
		r.OrderShift = e.space.Order() + 1 - r.Uint()
		for r.Bool() {
			e.DeleteEntry(r.String(), r.String())
		}
		e.readEntries(r)
		e.readState(r, into())
		e.holdOverdue()
	})
	if failed != nil {
		r.Fail(errors.New(failed.cause))
	}
	if !r.Done() {
		r.Fail(errors.New("it goes on past its end"))
	}
	if r.Err() != nil {
		return fmt.Errorf("%w: %w", ErrDamagedSnapshot, r.Err())
	}
	return nil
}

// resetCounters forgets what s counted in the engine that it came from, which sent nothing.
func (s *subscription) resetCounters() {
	s.results, s.setAside, s.faults = 0, 0, nil
	for i := range s.uses {
		s.uses[i].matchesBefore = s.uses[i].block.matches
	}
}
