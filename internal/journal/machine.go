package journal

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
)

// Lost is the reason of the aside that a Loss record sends.
const Lost core.Reason = "loss"

// Crashed is the reason of the aside for an entry that kills the process.
const Crashed core.Reason = "crash"

// Outcome says what a command did.
type Outcome string

// The outcomes. Documents and ticks have none.
const (
	Created   Outcome = "created"
	Replaced  Outcome = "replaced"
	Unchanged Outcome = "unchanged"
	Deleted   Outcome = "deleted"
	NotFound  Outcome = "not found"
)

// Machine applies the entries of a log to an engine. It is for one goroutine.
type Machine struct {
	engine *core.Engine
	config core.Config
	warmer Warmer
	// merged is that of the entry being applied.
	merged *Merged
	// onlyCommands is set by KeepOnlyCommands.
	onlyCommands bool
}

// NewMachine returns a machine for the start of a log, which sets the limits itself.
func NewMachine(config core.Config) *Machine {
	m := &Machine{}
	m.config = m.markingResults(config)
	m.engine = core.New(m.config)
	return m
}

// RestoreMachine returns a machine for the entries after a snapshot, its own or an engine's.
func RestoreMachine(snapshot []byte, config core.Config) (*Machine, error) {
	warmer, snapshot, err := CutWarmer(snapshot)
	if err != nil {
		return nil, err
	}
	m := NewMachine(config)
	restored, err := core.Restore(snapshot, m.config)
	if err != nil {
		return nil, err
	}
	m.engine, m.warmer = restored, warmer
	return m, nil
}

// Engine returns the engine, to be read until the next Apply.
func (m *Machine) Engine() *core.Engine { return m.engine }

// Clock returns the arrival clock at an entry that is next to be applied.
func (m *Machine) Clock(entry *Entry) time.Time {
	if now := m.engine.Now(); now.After(entry.Happened()) {
		return now
	}
	return entry.Happened()
}

// Apply takes the next entry. An error is the engine's refusal of a command, which then changes nothing.
func (m *Machine) Apply(entry *Entry) (Outcome, error) {
	m.warmer.follow(entry)
	m.beginMerged(entry)
	switch {
	case entry.Kind == Stray:
	case entry.Kind == ResetClock:
		return "", m.resetClock(entry.Time)
	case m.onlyCommands && entry.Kind == Document:
		m.engine.Advance(m.Clock(entry))
	case entry.scanned != nil:
		m.engine.PublishScanned(entry.scanned)
	case entry.Kind == Document && entry.badStart == nil:
		m.engine.Publish(entry.Document)
	default:
		m.engine.Advance(m.Clock(entry))
		return m.command(entry)
	}
	return "", nil
}

func (m *Machine) command(entry *Entry) (Outcome, error) {
	switch entry.Kind {
	case PutSubscription:
		return m.putSubscription(entry.Name, string(entry.Body))
	case DeleteSubscription:
		m.engine.DeleteEntry(wire.CatalogTable, wire.LabelsKey+entry.Name)
		return deletion(m.engine.Remove(entry.Name)), nil
	case SetPriority:
		if _, exists := m.engine.Status(entry.Name); !exists {
			return NotFound, nil
		}
		return Replaced, nil
	case PutEntry:
		_, existed := m.engine.Entry(entry.Name, entry.Key)
		return creation(existed), m.engine.PutEntry(entry.Name, entry.Key, entry.Body)
	case DeleteEntry:
		return deletion(m.engine.DeleteEntry(entry.Name, entry.Key)), nil
	case DeleteTable:
		return deletion(m.engine.DeleteTable(entry.Name)), nil
	case WarmCommit:
		return m.commitWarming(entry)
	case Depart, Return, Relay:
		return "", m.siteCommand(entry)
	case SetLimits:
		m.engine.SetLimits(entry.Limits)
	case Loss:
		m.setAside(entry.Aside(Lost, string(entry.Body)))
	case Document:
		m.setAside(entry.Aside(core.BadTime, entry.badStart.Error()))
	}
	return "", nil
}

func (m *Machine) putSubscription(name, text string) (Outcome, error) {
	old, existed := m.engine.Status(name)
	if existed && old.Text == text {
		return Unchanged, nil
	}
	return creation(existed), m.engine.Subscribe(name, text)
}

func creation(existed bool) Outcome {
	if existed {
		return Replaced
	}
	return Created
}

func deletion(existed bool) Outcome {
	if existed {
		return Deleted
	}
	return NotFound
}

func (m *Machine) setAside(aside core.Aside) {
	if m.config.OnAside != nil {
		m.config.OnAside(aside)
	}
}

// Aside returns a report that the whole entry could not be used.
func (e *Entry) Aside(reason core.Reason, cause string) core.Aside {
	return core.Aside{Reason: reason, Sequence: e.Sequence, Subject: e.Document.Subject, XML: e.Document.XML, Cause: cause}
}

// NoLimitsOnInput accepts any table entry and any query.
var NoLimitsOnInput = core.Limits{
	DocumentBytes: math.MaxInt32, Depth: math.MaxInt32, Attributes: math.MaxInt32, EntityExpansion: math.MaxInt32,
	QueryBytes: math.MaxInt32, QueryDepth: math.MaxInt32,
}

// resetClock moves the subscriptions and tables to a new engine, as an engine's time never goes back.
func (m *Machine) resetClock(now time.Time) (err error) {
	old := m.engine
	m.engine = core.New(m.config)
	if !now.IsZero() {
		m.engine.Advance(now)
	}
	// What was accepted once passes again, even if the limits have been lowered since.
	m.engine.SetLimits(NoLimitsOnInput)
	defer m.engine.SetLimits(old.Limits())
	for _, table := range old.Tables() {
		for _, key := range old.Keys(table.Name, "", math.MaxInt32) {
			xml, _ := old.Entry(table.Name, key)
			if refusal := m.engine.PutEntry(table.Name, key, xml); refusal != nil {
				err = errors.Join(err, fmt.Errorf("table %s, key %q: %w", table.Name, key, refusal))
			}
		}
	}
	for _, name := range old.Subscriptions("", math.MaxInt32) {
		status, _ := old.Status(name)
		err = errors.Join(err, m.engine.Subscribe(name, status.Text))
	}
	return err
}

// KeepOnlyCommands makes the machine drop what its subscriptions have stored, and pass over documents from now on.
// It then knows the subscriptions, the limits and the tables that users load, at little cost.
func (m *Machine) KeepOnlyCommands() {
	_ = m.resetClock(m.engine.Now()) // It takes again only what it has taken before.
	m.onlyCommands = true
}
