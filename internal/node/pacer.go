package node

import (
	"cmp"
	"runtime"
	"slices"
	"time"

	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/durable/task"
	"github.com/exmlql/exmlqld/internal/journal"
)

// A lane may go without work, for the sake of those that are behind, for one part in idleParts of the time, and for mostIdle at once.
// That evens out partitions with about the same load. Those with far more fall behind, and lose little by matching for themselves.
const idleParts, mostIdle = 4, 50 * time.Millisecond

// A pacer says when the reader should wait, since a lane that the feed leaves behind must read and match the log for itself.
type pacer struct {
	// unchecked weighs the entries since the lanes were last looked at.
	unchecked int
	// credit is how long lanes may yet be idle, as of checked. isIdling says that one has been since.
	credit   time.Duration
	checked  time.Time
	isIdling bool
}

// A backlog is what the lanes of a node have to do.
type backlog struct {
	lanes []apitype.Lane
	// last is the feed's last entry.
	last           uint64
	hasPlentyAfter func(sequence uint64) bool
}

// shouldWait holds while all lanes have plenty to do. It also does, within the credit, while as many of the highest priority
// have as there are cores: more work would then only let those that are ahead take the cores from them.
func (p *pacer) shouldWait(b backlog, cores int, now time.Time) bool {
	passed := now.Sub(p.checked)
	p.credit = min(p.credit+passed/idleParts, mostIdle)
	if p.isIdling {
		p.credit = max(p.credit-passed, -mostIdle)
	}
	p.checked, p.isIdling = now, false
	if len(b.lanes) == 0 {
		return false
	}
	highest := slices.MaxFunc(b.lanes, func(a, b apitype.Lane) int { return cmp.Compare(a.Priority, b.Priority) }).Priority
	var busy, urgent, idle int
	for _, l := range b.lanes {
		switch {
		case l.Sequence+2*runDocuments >= b.last: // It has only what has just come.
			idle++
		case !b.hasPlentyAfter(l.Sequence):
		case l.Priority == highest:
			urgent++
		default:
			busy++
		}
	}
	if urgent < cores || idle == 0 {
		return urgent >= cores || busy+urgent == len(b.lanes)
	}
	p.isIdling = p.credit > 0
	return p.isIdling
}

// keepPace never holds up a command, and so a node that cannot tell when another waits for one does not wait at all.
func (r *reader) keepPace(entries ...journal.Entry) {
	const checkEntries, checkBytes, pause, longestWait = 256, 1 << 20, 2 * time.Millisecond, 250 * time.Millisecond
	for i := range entries {
		r.pacer.unchecked += max(entries[i].Size(), checkBytes/checkEntries)
	}
	roster := r.roster.Load()
	if r.pacer.unchecked < checkBytes || roster == nil || r.link.IsShared {
		return
	}
	r.pacer.unchecked = 0
	for began := time.Now(); r.log.urgent.Load() == 0 && time.Since(began) < longestWait; {
		if !r.pacer.shouldWait(backlog{roster.busyLanes(), r.sequence.Load(), r.feed.HasPlentyAfter}, runtime.GOMAXPROCS(0), time.Now()) {
			return
		}
		r.feed.Announce()
		if !task.Sleep(r.ctx, pause) {
			return
		}
	}
}
