package partition

import (
	"errors"

	"github.com/exmlql/exmlqld/internal/core"
)

// ErrUnsettled says that a partition is in the middle of a command, or of what one log entry sends.
var ErrUnsettled = errors.New("its work was interrupted")

// Reshare makes a system's only partition one of several. It keeps just that one's subscriptions and keys.
func (p *Partition) Reshare(share core.Share) error {
	for _, l := range p.lanes {
		if len(l.agenda)+len(l.fatal) > 0 || l.isMuted() && l.stored.Count > 0 {
			return ErrUnsettled
		}
	}
	p.share, p.directory.count = share, share.Count
	if share.Index != TiedPartition {
		p.lanes, p.tied = p.freeLanes(), nil
	}
	for _, name := range sortedKeys(p.homes) {
		l, m := p.homes[name], p.directory.members[name]
		if m.Kind == Whole {
			m.Partition = core.Spread(name, share.Count)
		}
		if !m.isIn(share.Index) {
			l.drop(name)
			delete(p.homes, name)
		} else if m.Kind == Split {
			l.confine(name)
			l.Engine().Shed(name)
		}
	}
	return nil
}
