// Package partition divides the work of one log among engines, so that together they give the results of one.
//
// A Partition has some subscriptions whole, and a share of the keys of others. It runs them in lanes: an
// engine for each priority, each at its own place in the log. The package does no I/O and reads no clock.
package partition

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
)

// Partition is for one goroutine.
//
// It decides what a command means for its lanes when it first sees it, which may be long before a lane gets
// there, and leaves a step on that lane's agenda. Which lane runs a subscription depends on timing, but what
// it sends, and under which identities, depends on the log alone.
//
// A system's only partition keeps other subscriptions of the tied lane's priority in that lane too, as guests.
// So with one priority there is one engine, and one order of results.
type Partition struct {
	// Sink must be set before a lane takes an entry.
	Sink Sink
	// AllMembers has filters for the results that are sent with LaterMembers.
	AllMembers []string

	share  core.Share
	placer *Placer
	// foreseen is the log entry up to which the placer has had every command.
	foreseen uint64
	warmer   journal.Warmer
	// batches has, by the sequences of their commits, those that some lane has yet to get to.
	batches map[uint64]*journal.Batch
	// lanes are in order of ID. With several partitions, at least one is not the tied one.
	lanes  []*Lane
	tied   *Lane // nil outside TiedPartition
	nextID int
	// homes has the lane of each subscription that is not tied, or is still on its way to the tied lane.
	homes map[string]*Lane
	// misplaced may be in a lane of another priority than their own.
	misplaced map[string]bool

	supplied map[Handover][]byte
}

// Sink takes what lanes send. All of it must be stored, in order, before any later snapshot.
type Sink interface {
	Send(Message)
	// Hand takes state for the tied lane, which waits until it is supplied with it.
	Hand(Handover, []byte)
}

// Handover names the state that a subscription had in a partition when a log entry tied it.
type Handover struct {
	Sequence  uint64
	Partition int
	Name      string
}

// New returns a partition for the start of a log.
func New(share core.Share) *Partition {
	p := newPartition(share)
	if share.Index == TiedPartition {
		p.tied = p.newLane(0, wire.Position{})
	}
	if share.Count > 1 {
		p.newLane(0, wire.Position{})
	}
	for _, l := range p.lanes {
		l.machine = journal.NewMachine(l.config())
	}
	return p
}

func newPartition(share core.Share) *Partition {
	return &Partition{
		share: share, placer: NewPlacer(share), batches: map[uint64]*journal.Batch{},
		homes: map[string]*Lane{}, misplaced: map[string]bool{}, supplied: map[Handover][]byte{},
	}
}

// Lanes returns the lanes as they are until the next Rearrange.
func (p *Partition) Lanes() []*Lane { return p.lanes }

// Placer returns the placements as of the last command foreseen.
func (p *Partition) Placer() *Placer { return p.placer }

// Tied returns the lane that has the tables which subscriptions change, or nil if that is in another partition.
func (p *Partition) Tied() *Lane { return p.tied }

// LaneOf returns the lane that runs a subscription, or will when it gets that far. It is nil if none here does.
func (p *Partition) LaneOf(name string) *Lane {
	m := p.placer.member(name)
	if m == nil {
		return nil
	} else if l := p.homes[name]; l != nil && (m.Kind != Tied || p.tied == nil) {
		return l
	} else if m.Kind == Tied {
		return p.tied
	}
	return nil
}

// Supply gives the tied lane what it awaits.
func (p *Partition) Supply(h Handover, state []byte) { p.supplied[h] = state }

// Foreseen returns the log entry up to which all commands have been seen.
func (p *Partition) Foreseen() uint64 { return p.foreseen }

// IsWarming reports whether a warm start is under way at Foreseen.
func (p *Partition) IsWarming() bool { return p.warmer.IsOpen() }

// Foresee takes an entry ahead of the lanes, so that a new priority counts at once.
// No command about a subscription may lie between Foreseen and the entry, and while IsWarming no entry at all.
func (p *Partition) Foresee(entry *journal.Entry) {
	if entry.Sequence <= p.foreseen {
		return
	}
	p.foreseen = entry.Sequence
	warmed, batch := p.warmer.Follow(entry)
	if !entry.Kind.IsOfSubscription() {
		return
	}
	defer p.evictGuests(p.placer.tiedPriority())
	switch entry.Kind {
	case journal.PutSubscription:
		p.planPut(entry, nil)
	case journal.WarmCommit:
		if warmed != nil {
			p.planPut(entry, warmed)
		}
	case journal.SyncCommit:
		if batch != nil && batch.Admit(p.placer.cycles) == nil {
			p.planBatch(batch)
		}
	case journal.DeleteSubscription:
		p.planRemoval(entry.Name, p.placer.remove(entry.Name))
	case journal.SetPriority:
		if priority, err := strconv.Atoi(string(entry.Body)); err == nil {
			p.placer.setPriority(entry.Name, priority)
			p.misplaced[entry.Name] = true
		}
	}
}

// evictGuests follows a command that may have changed the tied lane's priority.
func (p *Partition) evictGuests(before int) {
	if p.placer.tiedPriority() == before {
		return
	}
	for name, l := range p.homes {
		if l.isTied() {
			p.misplaced[name] = true
		}
	}
}

func (p *Partition) plan(l *Lane, s step) {
	s.Sequence = p.foreseen
	l.agenda = append(l.agenda, s)
}

func (p *Partition) planPut(entry *journal.Entry, warmed []byte) {
	change, err := p.placer.put(&entry.Record)
	if err != nil || change.added == nil {
		return
	}
	p.planLeaving(entry.Name, change)
	p.planJoins(change.joiners)
	p.planComing(entry.Name, change, warmed)
}

// planLeaving ends the old version of a subscription, or makes it one of the joiners if its state must move.
func (p *Partition) planLeaving(name string, c change) {
	if !c.isEdit {
		p.planRemoval(name, c.old)
	} else if c.added.Kind == Tied && c.old.Kind != Tied {
		c.joiners[name] = c.old.Placement
	}
}

func (p *Partition) planComing(name string, c change, warmed []byte) {
	if l := p.homes[name]; c.isEdit && c.added.Kind != Tied && l != nil {
		p.misplaced[name] = true // Its priority may have changed.
		p.plan(l, step{Op: add, Name: name, IsGuest: true, Confined: c.added.Kind == Split && p.share.Count > 1})
	} else {
		p.planAddition(name, c.added, warmed)
	}
}

func (p *Partition) planRemoval(name string, old *member) {
	switch {
	case old == nil || !old.isIn(p.share.Index):
	case old.Kind == Tied:
		p.plan(p.tied, step{Op: remove, Name: name})
	default:
		p.plan(p.homes[name], step{Op: remove, Name: name, IsGuest: true})
	}
	delete(p.homes, name)
}

func (p *Partition) planJoins(joiners map[string]Placement) {
	for _, name := range slices.Sorted(maps.Keys(joiners)) {
		was := joiners[name]
		if p.tied != nil && p.homes[name] == p.tied {
			delete(p.homes, name) // The guest stays for good.
			continue
		}
		if was.isIn(p.share.Index) {
			p.plan(p.homes[name], step{Op: give, Name: name})
			p.misplaced[name] = true // The tied lane will wait for it.
		}
		if p.tied == nil {
			continue
		}
		taking := step{Op: take, Name: name}
		for partition := range p.share.Count {
			if was.isIn(partition) {
				taking.From = append(taking.From, partition)
			}
		}
		p.plan(p.tied, taking)
	}
}

func (p *Partition) planAddition(name string, m *member, warmed []byte) {
	switch {
	case !m.isIn(p.share.Index):
	case m.Kind == Tied:
		p.plan(p.tied, step{Op: add, Name: name, Warmed: warmed})
	default:
		l := p.laneFor(m.Priority)
		p.homes[name] = l
		if l.Priority() != m.Priority {
			p.misplaced[name] = true
		}
		p.plan(l, step{Op: add, Name: name, Warmed: warmed, IsGuest: true, Confined: m.Kind == Split && p.share.Count > 1})
	}
}

// laneFor returns a lane of a priority, or else that of the highest, which is likely to be the most current.
func (p *Partition) laneFor(priority int) *Lane {
	hosts := p.hosts()
	if i := slices.IndexFunc(hosts, func(l *Lane) bool { return l.Priority() == priority }); i >= 0 {
		return hosts[i]
	}
	return slices.MaxFunc(hosts, func(a, b *Lane) int { return cmp.Compare(a.Priority(), b.Priority()) })
}

// hosts are the lanes that can run a subscription that is not tied.
func (p *Partition) hosts() []*Lane {
	if p.share.Count == 1 {
		return p.lanes
	}
	return p.freeLanes()
}

func (p *Partition) freeLanes() []*Lane {
	if p.tied != nil {
		return p.lanes[1:]
	}
	return p.lanes
}
