package partition

import (
	"slices"

	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// Reshare makes a system's only partition one of several. It keeps just that one's subscriptions and keys.
// All lanes must be at the last entry that has been foreseen.
func (p *Partition) Reshare(share core.Share) error {
	free, err := p.tied.fork(0)
	if err != nil {
		return err
	}
	guests := slices.DeleteFunc(sortedKeys(p.homes), func(name string) bool { return !p.homes[name].isTied() })
	if err := p.tied.move(guests, free); err != nil {
		return err
	}
	p.share, p.placer.shares = share, share
	if share.Index != TiedPartition {
		p.lanes, p.tied = p.freeLanes(), nil
	}
	for _, name := range sortedKeys(p.homes) {
		l := p.homes[name]
		status, _ := l.Engine().Status(name)
		compiled, err := p.placer.compiler.ParseOne(name, status.Text)
		if err != nil {
			return err
		}
		placement := p.placer.placeUntied((*plan.Handle)(compiled).Subscription())
		placement.Priority = p.placer.member(name).Priority // It may have been set since.
		p.placer.move(name, placement)
		p.misplaced[name] = true
		if !placement.isIn(share.Index) {
			l.drop(name)
			delete(p.homes, name)
		} else if placement.Kind == Split {
			l.keepShare(name)
		}
	}
	return nil
}

// CountMatchesOnce is for a partition in which split subscriptions have counted the matches and faults of all shares.
func (p *Partition) CountMatchesOnce() {
	for _, l := range p.lanes {
		for name := range l.confined {
			if p.share.Index > 0 {
				l.Engine().ForgetMatchesAndFaults(name)
			}
		}
	}
}
