package partition

import (
	"fmt"
	"slices"
	"time"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/stream"
)

// Cursor is a place in a lane's messages: after all that earlier log entries caused, and Count of those of Cause.
type Cursor struct {
	Cause uint64 `json:"cause"`
	Count int    `json:"count,omitempty"`
}

// Message is an aside, or else a result.
type Message struct {
	ID wire.Identity
	// Clock is the arrival clock at its cause.
	Clock  time.Time
	Result core.Result
	Aside  *core.Aside
	// After is the cursor of the lane with the ID Lane, once the message is stored.
	Lane  int
	After Cursor
}

// A step is what a lane does when it gets to a command.
type step struct {
	Sequence uint64    `json:"sequence"`
	Op       operation `json:"op"`
	Name     string    `json:"name"`
	// Confined limits what is added to the partition's share. From lists the partitions to take from.
	Confined bool  `json:"confined,omitempty"`
	From     []int `json:"from,omitempty"`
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
	position  stream.Position
	agenda    []step
	confined  map[string]bool
	fatal     []fatalEntry
	// stored is how far an earlier owner has stored its messages.
	stored Cursor

	clock    time.Time
	sent     int // for the entry at hand
	ordinals map[ordinalKey]uint32
}

type ordinalKey struct {
	subscription string
	aside        bool
}

func (p *Partition) newLane(priority int, position stream.Position) *Lane {
	l := &Lane{ID: p.nextID, partition: p, priority: priority, position: position, confined: map[string]bool{}}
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
func (l *Lane) Position() stream.Position { return l.position }

// Priority is that of the lane's subscriptions.
func (l *Lane) Priority() int {
	if l.isTied() {
		return l.partition.directory.tiedPriority()
	}
	return l.priority
}

func (l *Lane) isTied() bool { return l == l.partition.tied }

func (l *Lane) isEmpty() bool { return l.Engine().Stats().Subscriptions == 0 }

// isMuted reports whether some of what the lane has yet to send is stored already.
func (l *Lane) isMuted() bool { return l.isKnownPast(l.position.Sequence + 1) }

// Skip passes over missing entries.
func (l *Lane) Skip(through uint64) {
	l.position = stream.Position{Sequence: through}
	l.agenda = slices.DeleteFunc(l.agenda, func(s step) bool { return s.Sequence <= through })
	l.forgetFatal(through)
}

// Apply takes the next entry, unless it must first be supplied with the state that it returns the names of.
// After an error the partition is of no more use.
func (l *Lane) Apply(entry *journal.Entry) (awaited []Handover, err error) {
	p := l.partition
	p.Foresee(entry)
	if awaited = l.awaited(entry.Sequence); len(awaited) > 0 {
		return awaited, nil
	}
	l.position, l.clock, l.sent, l.ordinals = entry.Position, l.machine.Clock(entry), 0, nil
	before := len(p.output.Messages)
	err = l.apply(entry)
	l.reportFatal(entry)
	if messages := p.output.Messages[before:]; len(messages) > 0 {
		messages[len(messages)-1].After = Cursor{Cause: entry.Sequence + 1}
	}
	return nil, err
}

func (l *Lane) apply(entry *journal.Entry) error {
	switch {
	case entry.Kind == journal.PutSubscription || entry.Kind == journal.DeleteSubscription || entry.Kind.IsOfWarmStart():
		l.Engine().Advance(l.clock)
		for ; len(l.agenda) > 0 && l.agenda[0].Sequence == entry.Sequence; l.agenda = l.agenda[1:] {
			if err := l.carryOut(l.agenda[0], entry); err != nil {
				return fmt.Errorf("log entry %d, subscription %s: %w", entry.Sequence, l.agenda[0].Name, err)
			}
		}
	case entry.Kind == journal.Document && (!l.isTied() && l.isEmpty() || l.isFatal(entry.Sequence)):
		l.Engine().Advance(l.clock)
	default:
		_, _ = l.machine.Apply(entry) // A refused command changes nothing, in any lane.
		if entry.Kind == journal.ResetClock {
			l.confineAgain()
		}
	}
	return nil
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
		p.output.Gifts = append(p.output.Gifts, Gift{Handover{s.Sequence, p.share.Index, s.Name}, state})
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
	if s.Warmed == nil || l.isFatal(entry.Sequence) || !l.adopt(s, entry) {
		compiled, err := l.partition.directory.compiler.ParseOne(s.Name, string(entry.Body))
		if err == nil {
			err = l.Engine().Add(compiled)
		}
		if err != nil {
			return err
		}
	}
	if s.Confined {
		l.confine(s.Name)
		l.Engine().Shed(s.Name)
	}
	return nil
}

// adopt reports a state that cannot be loaded. It is too late to refuse the command, so the subscription then starts empty.
func (l *Lane) adopt(s step, entry *journal.Entry) bool {
	err := journal.AdoptWarm(l.Engine(), s.Name, s.Warmed)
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

// confineAgain follows the making of a new engine.
func (l *Lane) confineAgain() {
	for _, name := range sortedKeys(l.confined) {
		l.confine(name)
	}
}

func (l *Lane) sendResult(result core.Result) {
	l.send(Message{Result: result}, ordinalKey{result.Subscription, false})
}

func (l *Lane) sendAside(aside core.Aside) {
	if aside.Subscription != "" || l.isTied() { // Every lane refuses the same documents.
		aside.XML = slices.Clone(aside.XML)
		l.send(Message{Aside: &aside}, ordinalKey{aside.Subscription, true})
	}
}

func (l *Lane) send(m Message, key ordinalKey) {
	p, cause := l.partition, l.position.Sequence
	if cause < l.stored.Cause {
		return
	}
	if l.ordinals == nil {
		l.ordinals = map[ordinalKey]uint32{}
	}
	m.ID = wire.Identity{Subscription: key.subscription, Partition: uint32(p.share.Index), Cause: cause, Ordinal: l.ordinals[key], Aside: key.aside}
	l.ordinals[key]++
	if l.sent++; cause > l.stored.Cause || l.sent > l.stored.Count {
		m.Clock, m.Lane, m.After = l.clock, l.ID, Cursor{cause, l.sent}
		p.output.Messages = append(p.output.Messages, m)
	}
}
