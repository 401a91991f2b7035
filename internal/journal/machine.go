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

// Machine applies the entries of a log to an engine. It is for one goroutine.
type Machine struct {
	engine *core.Engine
	config core.Config
	warmer Warmer
	// merged is that of the entry being applied.
	merged *Merged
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
func (m *Machine) Apply(entry *Entry) error {
	m.warmer.follow(entry)
	m.beginMerged(entry)
	switch {
	case entry.Kind == Stray:
	case entry.Kind == ResetClock:
		return m.resetClock(entry.Time)
	case entry.Kind == Outage && !entry.outage.Until.IsZero():
		m.engine.SiteOutage(m.Clock(entry), entry.outage.ofSite())
	case entry.Kind == Outage:
		if entry.outage.Releases {
			m.engine.CutGrace()
		}
		m.engine.Outage(entry.outage.From, m.Clock(entry), entry.outage.Grace)
	case entry.IsRetry() && m.engine.IsRetried(entry.Key):
		m.Pass(entry)
	case entry.Kind == Document && entry.IsUsable():
		m.noteRetry(entry)
		m.engine.PublishMatched(entry.Document, entry.Matches)
	default:
		m.engine.Advance(m.Clock(entry))
		return m.command(entry)
	}
	return nil
}

// Approach does up to n of the timers and expiries that come before an entry, and reports whether that was all.
// If not, the machine must go on with that entry before it is saved or changed.
func (m *Machine) Approach(entry *Entry, n int) bool {
	if entry.Kind == Stray || entry.Kind == ResetClock || entry.Kind == Outage {
		return true
	}
	m.merged = entry.Merged
	return m.engine.AdvanceSome(entry.Happened(), n)
}

// Pass moves time on to an entry, and gives it to no subscription.
func (m *Machine) Pass(entry *Entry) {
	m.merged = entry.Merged
	m.engine.Advance(m.Clock(entry))
	m.noteRetry(entry)
}

func (m *Machine) noteRetry(entry *Entry) {
	if entry.IsRetry() {
		m.engine.NoteRetry(entry.Key)
	}
}

func (m *Machine) remove(name string) {
	Forget(m.engine, name)
	m.engine.Remove(name)
}

// Forget drops what is kept beside a subscription that is removed: its labels, and its pause.
func Forget(e *core.Engine, name string) {
	e.DeleteEntry(wire.CatalogTable, wire.LabelsKey+name)
	e.SetPaused(name, false)
}

func (m *Machine) command(entry *Entry) error {
	switch entry.Kind {
	case PutSubscription:
		compiled, err := m.engine.CompileStored(entry.Name, string(entry.Body))
		if err != nil {
			return err
		}
		return Put(m.engine, &entry.Record, compiled)
	case DeleteSubscription:
		m.remove(entry.Name)
	case Pause, Resume:
		m.engine.SetPaused(entry.Name, entry.Kind == Pause)
	case SyncCommit:
		batch, err := m.warmer.commitBatch(entry)
		if err != nil {
			return err
		}
		return m.ApplyBatch(entry, batch, func(string) bool { return true })
	case PutEntry:
		return m.engine.PutEntry(entry.Name, entry.Key, entry.Body)
	case DeleteEntry:
		m.engine.DeleteEntry(entry.Name, entry.Key)
	case DeleteTable:
		m.engine.DeleteTable(entry.Name)
	case ChangeTable:
		_, err := changeTable(m.engine, &entry.Record)
		return err
	case WarmCommit:
		return m.commitWarming(entry)
	case Depart, Return, Relay:
		return m.siteCommand(entry)
	case SetLimits:
		m.engine.SetLimits(entry.Limits)
	case Loss:
		m.setAside(entry.lossAside())
	case Document:
		m.noteRetry(entry)
		if entry.badStart != nil {
			m.setAside(entry.Aside(core.BadTime, entry.badStart.Error()))
		} else {
			m.setAside(entry.Aside(Crashed, entry.Merged.Fatal))
		}
	}
	return nil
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

// noLimitsOnInput accepts any table entry and any query.
var noLimitsOnInput = core.Limits{
	DocumentBytes: math.MaxInt32, Depth: math.MaxInt32, Attributes: math.MaxInt32, EntityExpansion: math.MaxInt32,
	QueryBytes: math.MaxInt32, QueryDepth: math.MaxInt32,
}

// CopyTables gives a new engine the limits, the tables and the notes of another.
func CopyTables(from, to *core.Engine) (err error) {
	// What was accepted once passes again, even if the limits have been lowered since.
	to.SetLimits(noLimitsOnInput)
	defer to.SetLimits(from.Limits())
	to.CopyNotes(from)
	for _, table := range from.Tables() {
		for _, key := range from.Keys(table.Name, "", math.MaxInt32) {
			xml, _ := from.Entry(table.Name, key)
			if refusal := to.PutEntry(table.Name, key, xml); refusal != nil {
				err = errors.Join(err, fmt.Errorf("table %s, key %q: %w", table.Name, key, refusal))
			}
		}
	}
	return err
}

// resetClock moves the subscriptions and tables to a new engine, as an engine's time never goes back.
func (m *Machine) resetClock(now time.Time) error {
	old := m.engine
	m.engine = core.New(m.config)
	m.engine.Advance(now)
	err := CopyTables(old, m.engine)
	m.engine.SetLimits(noLimitsOnInput)
	defer m.engine.SetLimits(old.Limits())
	for _, name := range old.Subscriptions("", math.MaxInt32) {
		status, _ := old.Status(name)
		err = errors.Join(err, m.engine.Subscribe(name, status.Text))
	}
	return err
}
