package history

import (
	"maps"
	"slices"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
)

// A miss is a log entry that a subscription could not use.
type miss struct {
	sequence uint64
	name     string
}

// takeAmongRetries gives a draft each document once. Its text may cope with one that the live subscription
// has set aside, and it must then not get the retry as well.
func (r *scratch) takeAmongRetries(document *journal.Entry) {
	e := r.machine.Engine()
	if target := r.recipient(document.RetryFor()); r.notMissed[miss{document.Missed(), target}] {
		r.machine.Pass(document)
		return
	} else if target != document.RetryFor() {
		document = new(*document)
		document.Document.Header = maps.Clone(document.Document.Header)
		document.Document.Header[wire.RetryFor] = []string{target}
	}

	var before []core.Status
	for _, name := range r.retried[document.Sequence] {
		e.Advance(r.machine.Clock(document)) // What timers set aside has nothing to do with it.
		if status, isHere := e.Status(r.recipient(name)); isHere && !r.follows(status.Name) {
			before = append(before, status)
		}
	}
	_ = r.machine.Apply(document)
	for _, was := range before {
		is, _ := e.Status(was.Name)
		r.notMissed[miss{document.Sequence, was.Name}] = !slices.Equal(is.Blocks, was.Blocks) && is.SetAside == was.SetAside && is.Faults == was.Faults
	}
}

// recipient returns the subscription here that gets the retries for a live one.
func (r *scratch) recipient(name string) string {
	if name != "" && name == r.standsFor {
		return r.name
	}
	return name
}
