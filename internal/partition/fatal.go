package partition

import (
	"math"
	"slices"

	"github.com/exmlql/exmlqld/internal/journal"
)

// CanSetAside reports whether the lane's next entry could be set aside, should it kill the process.
// Other commands cannot be, as all lanes and nodes must agree on the subscriptions and the tables.
func (l *Lane) CanSetAside(entry *journal.Entry) bool {
	return (entry.Kind == journal.Document || entry.Kind == journal.WarmCommit) && !l.isKnownPast(entry.Sequence)
}

func (l *Lane) isKnownPast(sequence uint64) bool {
	return sequence <= l.position.Sequence || sequence < l.stored.Cause || sequence == l.stored.Cause && l.stored.Count > 0
}

// SetAside makes the lanes pass over a document, or over the state of a warm start, and one of them report it.
// Those that are known to have got past it still take it, since stored messages rest on that.
// If anything has changed, a snapshot must be stored before any further message.
func (p *Partition) SetAside(sequence uint64, cause string) (changed bool) {
	if slices.ContainsFunc(p.lanes, func(l *Lane) bool { return l.isFatal(sequence) }) {
		return false
	}
	for _, l := range p.lanes {
		if !l.isKnownPast(sequence) {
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
			l.ordinals = map[ordinalKey]uint32{key: math.MaxUint32} // Another lane may have refused the same document.
			l.send(Message{Aside: new(entry.Aside(journal.Crashed, f.Cause))}, key)
		}
	}
	l.forgetFatal(entry.Sequence)
}

func (l *Lane) forgetFatal(through uint64) {
	l.fatal = slices.DeleteFunc(l.fatal, func(f fatalEntry) bool { return f.Sequence <= through })
}
