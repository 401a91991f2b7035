package partition

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/exmlql/exmlqld/internal/journal"
)

// Rearrange moves subscriptions to lanes of their priorities, and joins the lanes that have met.
// A subscription that leaves a lane goes on from that lane's place in the log, and catches up by itself.
func (p *Partition) Rearrange() (changed bool, err error) {
	before := p.nextID
	if err := p.forkMisplaced(); err != nil {
		return true, err
	}
	forked := len(p.lanes)
	err = p.retireLanes()
	return p.nextID != before || len(p.lanes) != forked, err
}

func (p *Partition) forkMisplaced() error {
	if len(p.misplaced) == 0 {
		return nil
	}
	type route struct {
		from     *Lane
		priority int
	}
	var routes []route
	names := map[route][]string{}
	for _, name := range sortedKeys(p.misplaced) {
		l := p.homes[name]
		if l != nil && l.isAmid {
			continue
		} else if l != nil && l.isTied() && slices.ContainsFunc(l.agenda, func(s step) bool { return s.Name == name && !s.IsGuest }) {
			continue // The lane still runs a tied subscription of that name.
		}
		delete(p.misplaced, name)
		if placement, _ := p.placer.Placement(name); l != nil && placement.Priority != l.Priority() {
			r := route{l, placement.Priority}
			if names[r] = append(names[r], name); len(names[r]) == 1 {
				routes = append(routes, r)
			}
		}
	}
	for _, r := range routes {
		to, err := r.from.fork(r.priority)
		if err == nil {
			err = r.from.move(names[r], to)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// fork returns a lane at the same place, with the same tables and no subscriptions.
func (l *Lane) fork(priority int) (*Lane, error) {
	to := l.partition.newLane(priority, l.position)
	to.machine = journal.NewMachine(to.config())
	for _, f := range l.fatal {
		to.fatal = append(to.fatal, fatalEntry{Sequence: f.Sequence})
	}
	if now := l.Engine().Now(); !now.IsZero() {
		to.Engine().Advance(now)
	}
	to.Engine().CopyOutage(l.Engine())
	return to, journal.CopyTables(l.Engine(), to.Engine())
}

// move takes subscriptions, with their state and their steps, to a lane at the same place.
func (l *Lane) move(names []string, to *Lane) error {
	moving := map[string]bool{}
	for _, name := range names {
		moving[name] = true
		if l.partition.homes[name] == l {
			l.partition.homes[name] = to
		}
		state, isHere := l.Engine().Export(name, nil)
		if !isHere {
			continue
		}
		if err := to.Engine().Receive(state); err != nil {
			return fmt.Errorf("moving the subscription %s: %w", name, err)
		}
		if l.confined[name] {
			to.confine(name)
		}
		l.drop(name)
	}
	l.agenda = slices.DeleteFunc(l.agenda, func(s step) bool {
		if moving[s.Name] {
			to.agenda = append(to.agenda, s)
		}
		return moving[s.Name]
	})
	slices.SortStableFunc(to.agenda, func(a, b step) int { return cmp.Or(cmp.Compare(a.Sequence, b.Sequence), cmp.Compare(a.Op, b.Op)) })
	return nil
}

// retireLanes ends those that have nothing to do, or that another can take over.
func (p *Partition) retireLanes() error {
	for i := len(p.freeLanes()) - 1; i >= 0 && len(p.hosts()) > 1; i-- {
		l := p.freeLanes()[i]
		if l.isAmid || len(l.fatal) > 0 { // It may have one to report.
			continue
		}
		if heir := p.heirOf(l); heir != nil {
			if err := l.move(l.names(), heir); err != nil {
				return err
			}
		}
		if l.isEmpty() && len(l.agenda) == 0 {
			p.lanes = slices.DeleteFunc(slices.Clone(p.lanes), func(other *Lane) bool { return other == l })
		}
	}
	return nil
}

// heirOf finds a lane of the same priority at the same place. The one that stores less is the one to move,
// except into the tied lane, which takes guests only while neither has a step to come.
func (p *Partition) heirOf(l *Lane) *Lane {
	for _, other := range p.hosts() {
		if other == l || other.isAmid || other.Priority() != l.priority || other.position.Sequence != l.position.Sequence {
			continue
		}
		if other.isTied() && len(l.agenda)+len(other.agenda) == 0 || !other.isTied() && other.weight() >= l.weight() {
			return other
		}
	}
	return nil
}

func (l *Lane) weight() int {
	stats := l.Engine().Stats()
	return stats.Subscriptions + stats.Stored
}

// names lists the subscriptions that the lane has or will have.
func (l *Lane) names() []string {
	names := l.Engine().Subscriptions("", math.MaxInt32)
	for _, s := range l.agenda {
		names = append(names, s.Name)
	}
	return names
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// RemoveEarly drops the subscriptions that are gone for good at an entry that their lanes have yet to get to, and names them.
func (p *Partition) RemoveEarly() (names []string) {
	for _, l := range p.lanes {
		for _, s := range l.agenda {
			isHandedOver := func(other step) bool { return other.Name == s.Name && other.Op == give }
			if s.Op == remove && p.placer.member(s.Name) == nil && l.has(s.Name) && !slices.ContainsFunc(l.agenda, isHandedOver) {
				l.drop(s.Name)
				names = append(names, s.Name)
			}
		}
	}
	return names
}
