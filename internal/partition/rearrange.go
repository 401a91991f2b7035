package partition

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
)

// Rearrange moves subscriptions to lanes of their priorities, and joins the lanes that have met. If anything
// has changed, earlier cursors mean nothing, and a snapshot must be stored before any further message.
//
// A subscription that leaves a lane goes on from that lane's place in the log, and catches up by itself.
func (p *Partition) Rearrange() (changed bool, err error) {
	// The commands that an earlier owner has seen must go to the lanes that they went to then.
	if slices.ContainsFunc(p.lanes, func(l *Lane) bool {
		return l.stored.Cause > p.foreseen+1 || l.stored.Cause > p.foreseen && l.stored.Count > 0
	}) {
		return false, nil
	}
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
		if l != nil && l.isMuted() && l.stored.Count > 0 {
			continue // The count is of the messages of all its subscriptions.
		}
		delete(p.misplaced, name)
		if placement, _ := p.directory.Placement(name); l != nil && placement.Priority != l.priority {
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
	to.stored, to.machine = l.stored, journal.NewMachine(to.config())
	for _, f := range l.fatal {
		to.fatal = append(to.fatal, fatalEntry{Sequence: f.Sequence})
	}
	return to, copyTables(l.Engine(), to.Engine())
}

// copyTables gives a new engine the time, the limits and the tables of another.
func copyTables(from, to *core.Engine) error {
	if now := from.Now(); !now.IsZero() {
		to.Advance(now)
	}
	// What was accepted once passes again, even if the limits have been lowered since.
	to.SetLimits(journal.NoLimitsOnInput)
	defer to.SetLimits(from.Limits())
	for _, table := range from.Tables() {
		for _, key := range from.Keys(table.Name, "", math.MaxInt32) {
			xml, _ := from.Entry(table.Name, key)
			if err := to.PutEntry(table.Name, key, xml); err != nil {
				return fmt.Errorf("table %s, key %q: %w", table.Name, key, err)
			}
		}
	}
	return nil
}

// move takes subscriptions, with their state and their steps, to a lane at the same place.
func (l *Lane) move(names []string, to *Lane) error {
	moving := map[string]bool{}
	for _, name := range names {
		if moving[name] = true; l.partition.homes[name] == l {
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
	for i := len(p.freeLanes()) - 1; i >= 0 && len(p.freeLanes()) > 1; i-- {
		l := p.freeLanes()[i]
		if len(l.fatal) > 0 { // It may have one to report.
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

// heirOf finds a lane of the same priority at the same place. The one that stores less is the one to move.
func (p *Partition) heirOf(l *Lane) *Lane {
	for _, other := range p.freeLanes() {
		if other != l && other.priority == l.priority && other.position.Sequence == l.position.Sequence &&
			!other.isMuted() && !l.isMuted() && other.weight() >= l.weight() {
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
