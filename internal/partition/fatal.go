package partition

import (
	"math"
	"slices"

	"github.com/exmlql/exmlqld/internal/journal"
)

// CanSetAside reports whether an entry could be set aside, should it kill the process.
// Other commands cannot be, as all lanes and nodes must agree on the subscriptions and the tables.
func CanSetAside(entry *journal.Entry) bool {
	return entry.Kind == journal.Document || entry.Kind == journal.WarmCommit || entry.Kind == journal.SyncCommit
}

// SetAside makes the lanes pass over a document, or over the state of a warm start, and one of them report it.
// A lane still takes it if one of its subscriptions is among those with stored messages from beyond the entry,
// since those messages rest on that.
func (p *Partition) SetAside(sequence uint64, cause string, gotPast []string) (changed bool) {
	if slices.ContainsFunc(p.lanes, func(l *Lane) bool { return l.isFatal(sequence) }) {
		return false
	}
	for _, l := range p.lanes {
		isPast := l.position.Sequence >= sequence || slices.ContainsFunc(gotPast, func(name string) bool { return p.LaneOf(name) == l })
		if !isPast {
			l.fatal = append(l.fatal, fatalEntry{sequence, cause})
			changed, cause = true, ""
		}
	}
	return changed
}

// A fatalEntry is one that a lane is to pass over. It has a Cause in the lane that reports it.
type fatalEntry struct {
	Sequence uint64 `json:"sequence"`
	Cause    string `json:"cause,omitempty"`
}

func (l *Lane) isFatal(sequence uint64) bool {
	return slices.ContainsFunc(l.fatal, func(f fatalEntry) bool { return f.Sequence == sequence })
}

// reportFatal comes after all else that the entry causes.
func (l *Lane) reportFatal(entry *journal.Entry) {
	for _, f := range l.fatal {
		if f.Sequence == entry.Sequence && f.Cause != "" {
			key := ordinalKey{aside: true}
			l.ordinals[key] = math.MaxUint32 // Another lane may have refused the same document.
			l.send(Message{Aside: new(entry.Aside(journal.Crashed, f.Cause))}, key)
		}
	}
	l.forgetFatal(entry.Sequence)
}

func (l *Lane) forgetFatal(through uint64) {
	l.fatal = slices.DeleteFunc(l.fatal, func(f fatalEntry) bool { return f.Sequence <= through })
}
