package partition

import (
	"fmt"
	"slices"
	"time"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
)

// Message is an aside, or else a result.
type Message struct {
	ID wire.Identity
	// Clock is the arrival clock at its cause.
	Clock  time.Time
	Result core.Result
	Aside  *core.Aside
	// LaterMembers follow the result's own, if they are wanted.
	LaterMembers []uint64
	// Watermark says that the partition has sent all that the log entries before this one cause.
	Watermark uint64
}

// A step is what a lane does when it gets to a command.
type step struct {
	Sequence uint64    `json:"sequence"`
	Op       operation `json:"op"`
	Name     string    `json:"name"`
	// Confined limits what is added to the partition's share. From lists the partitions to take from.
	Confined bool  `json:"confined,omitempty"`
	From     []int `json:"from,omitempty"`
	// IsGuest marks a step of the tied lane for a subscription that is not tied.
	IsGuest bool `json:"guest,omitempty"`
	// Warmed is the state of a warm start, for all shares.
	Warmed []byte `json:"warmed,omitempty"`
}

type operation int

// The operations, in their order at one entry. They are stored, so none may change.
const (
	remove operation = iota
	give
	take
	add
)

// Lane is an engine at its own place in the log.
type Lane struct {
	// ID is never used again in the partition.
	ID        int
	partition *Partition
	priority  int
	machine   *journal.Machine
	position  wire.Position
	agenda    []step
	confined  map[string]bool
	isAmid    bool
	fatal     []fatalEntry

	cause    uint64
	clock    time.Time
	ordinals map[ordinalKey]uint32
}

type ordinalKey struct {
	subscription string
	aside        bool
}

func (p *Partition) newLane(priority int, position wire.Position) *Lane {
	l := &Lane{ID: p.nextID, partition: p, priority: priority, position: position, confined: map[string]bool{}, ordinals: map[ordinalKey]uint32{}}
	p.nextID++
	p.lanes = append(p.lanes, l)
	return l
}

func (l *Lane) config() core.Config {
	return core.Config{OnResult: l.sendResult, OnAside: l.sendAside}
}

// Engine returns the engine, to be read until the next Apply or Rearrange.
func (l *Lane) Engine() *core.Engine { return l.machine.Engine() }

// Position is the last entry that the lane has had.
func (l *Lane) Position() wire.Position { return l.position }

// Priority is that of the lane's subscriptions.
func (l *Lane) Priority() int {
	if l.isTied() {
		return l.partition.placer.tiedPriority()
	}
	return l.priority
}

func (l *Lane) isTied() bool { return l == l.partition.tied }

func (l *Lane) isEmpty() bool { return l.Engine().Stats().Subscriptions == 0 }

// Skip passes over missing entries.
func (l *Lane) Skip(through uint64) {
	l.position = wire.Position{Sequence: through}
	l.agenda = slices.DeleteFunc(l.agenda, func(s step) bool { return s.Sequence <= through })
	l.forgetFatal(through)
}

// Apply takes the next entry, unless it must first be supplied with the state that it returns the names of.
// After an error the partition is of no more use.
// An entry that sets off many timers takes several calls, and IsAmid holds between them.
func (l *Lane) Apply(entry *journal.Entry) (awaited []Handover, err error) {
	l.partition.Foresee(entry)
	if awaited = l.awaited(entry.Sequence); len(awaited) > 0 {
		return awaited, nil
	}
	if !l.isAmid {
		l.cause, l.clock = entry.Sequence, l.machine.Clock(entry)
		if len(l.ordinals) > fewOrdinals {
			l.ordinals = map[ordinalKey]uint32{}
		}
		clear(l.ordinals)
	}
	l.isAmid = !l.machine.Approach(entry, timersAtOnce)
	if l.isAmid {
		return nil, nil
	}
	l.position = entry.Position
	err = l.apply(entry)
	l.reportFatal(entry)
	return nil, err
}

// timersAtOnce is about a millisecond of work.
var timersAtOnce = 512

// IsAmid reports whether the lane has begun an entry and not finished it. It can then be read, but not saved or moved.
func (l *Lane) IsAmid() bool { return l.isAmid }

// fewOrdinals is the largest map that is used again, since clearing one costs as much as it once held.
const fewOrdinals = 64

func (l *Lane) apply(entry *journal.Entry) error {
	switch {
	case entry.Kind == journal.PutSubscription || entry.Kind == journal.DeleteSubscription || entry.Kind.IsOfWarmStart():
		l.machine.Pass(entry)
		for ; len(l.agenda) > 0 && l.agenda[0].Sequence == entry.Sequence; l.agenda = l.agenda[1:] {
			if err := l.carryOut(l.agenda[0], entry); err != nil {
				return fmt.Errorf("log entry %d, subscription %s: %w", entry.Sequence, l.agenda[0].Name, err)
			}
		}
		if len(l.agenda) == 0 {
			l.agenda = nil // A long one can be freed.
		}
		l.forgetRemoved(entry)
		l.partition.dropBatches()
	case entry.Kind == journal.Document && (l.isSpared(entry) || l.isFatal(entry.Sequence)):
		l.machine.Pass(entry)
	case entry.Kind == journal.Relay && l.confined[entry.Name] && !l.partition.share.Holds(entry.Name):
		l.machine.Pass(entry) // One share sends on what a detector has given at another site.
	case entry.Kind.IsOfDetector() && !l.has(entry.Name):
		l.machine.Pass(entry)
	default:
		_ = l.machine.Apply(entry)
		if entry.Kind == journal.ResetClock {
			l.confineAgain()
		} else if entry.Kind == journal.Return && l.confined[entry.Name] {
			l.keepShare(entry.Name)
		}
	}
	return nil
}

func (l *Lane) isSpared(document *journal.Entry) bool { return !l.appetite().Wants(document.Route) }

// Appetite says which documents a lane must read.
type Appetite struct {
	Partition int
	// All holds whatever the route, and Routed for a route that concerns the partition. Unrouted is for the documents with none.
	All, Routed, Unrouted bool
}

// Wants reports whether a document with a route must be read.
func (a Appetite) Wants(route core.Route) bool {
	return a.All || a.Routed && !route.Spares(a.Partition) || a.Unrouted && route == core.Route{}
}

// appetite has the tied lane report the documents that are refused.
func (l *Lane) appetite() Appetite {
	index, isEmpty := l.partition.share.Index, l.isEmpty()
	if l.isTied() {
		return Appetite{Partition: index, All: !isEmpty, Unrouted: true}
	}
	return Appetite{Partition: index, Routed: !isEmpty}
}

// Appetite holds up to the next command. A warm start keeps every document, and a fatal one is reported.
func (l *Lane) Appetite() Appetite {
	a := l.appetite()
	a.All = a.All || len(l.fatal) > 0 || l.partition.IsWarming()
	return a
}

func (l *Lane) has(name string) bool {
	_, found := l.Engine().Status(name)
	return found
}

func (l *Lane) awaited(sequence uint64) (missing []Handover) {
	for _, s := range l.agenda {
		if s.Sequence != sequence {
			break
		}
		for _, h := range s.handovers() {
			if l.partition.supplied[h] == nil {
				missing = append(missing, h)
			}
		}
	}
	return missing
}

func (s step) handovers() (all []Handover) {
	for _, partition := range s.From {
		all = append(all, Handover{s.Sequence, partition, s.Name})
	}
	return all
}

func (l *Lane) carryOut(s step, entry *journal.Entry) error {
	p := l.partition
	switch s.Op {
	case remove:
		l.drop(s.Name)
	case give:
		state, _ := l.Engine().Export(s.Name, nil)
		p.Sink.Hand(Handover{s.Sequence, p.share.Index, s.Name}, state)
		l.drop(s.Name)
		// The name may since have been given to a subscription that is still to come.
		if p.homes[s.Name] == l && !slices.ContainsFunc(l.agenda[1:], func(later step) bool { return later.Name == s.Name }) {
			delete(p.homes, s.Name)
		}
	case take:
		var states [][]byte
		for _, h := range s.handovers() {
			states = append(states, p.supplied[h])
			delete(p.supplied, h)
		}
		return l.Engine().Receive(states...)
	case add:
		return l.add(s, entry)
	}
	return nil
}

func (l *Lane) add(s step, entry *journal.Entry) error {
	record := &entry.Record
	if batch := l.partition.batches[entry.Sequence]; batch != nil {
		record = batch.Find(s.Name)
	}
	isWarm := record.Kind == journal.WarmCommit
	if !isWarm || l.isFatal(entry.Sequence) || !l.adopt(s, record, entry) {
		compiled, err := record.Compile(l.partition.placer.compiler)
		if err == nil {
			err = journal.Put(l.Engine(), record, compiled)
		}
		if err != nil {
			return err
		}
	}
	if s.Confined && !isWarm {
		l.confine(s.Name)
	} else if s.Confined {
		l.keepShare(s.Name)
	}
	return nil
}

// adopt reports a state that cannot be loaded. It is too late to refuse the command, so the subscription then starts empty.
func (l *Lane) adopt(s step, record *journal.Record, entry *journal.Entry) bool {
	var err error
	if batch := l.partition.batches[entry.Sequence]; batch != nil {
		err = batch.Adopt(l.Engine(), record)
	} else {
		err = journal.AdoptWarm(l.Engine(), s.Name, s.Warmed)
	}
	if err != nil {
		l.sendAside(core.Aside{Reason: core.Failed, Subscription: s.Name, Sequence: entry.Sequence, Cause: "its warm start failed, so it starts empty: " + err.Error()})
	}
	return err == nil
}

func (l *Lane) drop(name string) {
	l.Engine().Remove(name)
	delete(l.confined, name)
}

func (l *Lane) confine(name string) {
	l.confined[name] = true
	l.Engine().Confine(name, l.partition.share)
}

// keepShare confines a subscription that has the state of all shares.
func (l *Lane) keepShare(name string) {
	l.confine(name)
	l.Engine().Shed(name)
}

// confineAgain follows the making of a new engine.
func (l *Lane) confineAgain() {
	for _, name := range sortedKeys(l.confined) {
		l.confine(name)
	}
}

func (l *Lane) sendResult(result core.Result) {
	m := Message{Result: result}
	isWanted := func(filter string) bool { return wire.Matches(filter, result.Subject) }
	if result.MemberCount > core.MaxMembers && slices.ContainsFunc(l.partition.AllMembers, isWanted) {
		m.LaterMembers = l.Engine().LaterMembers(wire.MostLaterBytes)
	}
	l.send(m, ordinalKey{result.Subscription, false})
}

func (l *Lane) sendAside(aside core.Aside) {
	if aside.Subscription != "" || l.isTied() { // Every lane refuses the same documents.
		aside.XML = slices.Clone(aside.XML)
		l.send(Message{Aside: &aside}, ordinalKey{aside.Subscription, true})
	}
}

func (l *Lane) send(m Message, key ordinalKey) {
	p, cause := l.partition, l.cause
	m.ID = wire.Identity{Subscription: key.subscription, Partition: uint32(p.share.Index), Cause: cause, Ordinal: l.ordinals[key], Aside: key.aside}
	l.ordinals[key]++
	m.Clock, m.Watermark = l.clock, cause
	for _, other := range p.lanes {
		m.Watermark = min(m.Watermark, other.position.Sequence+1)
	}
	p.Sink.Send(m)
}
