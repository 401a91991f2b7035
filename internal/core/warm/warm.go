// Package warm starts a subscription with the state that it would have built up in the past.
//
// The subscription runs in a scratch engine over a stretch of the log, and then moves, as bytes,
// into the live engine. Its later results are those of one that had been there all along.
package warm

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/data/trace"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// Run is a subscription that is warming up.
type Run struct {
	scratch *core.Engine
	name    string
	// changes is set only for a run that format 1 has saved, whose changes to tables were applied to the live ones.
	changes *changes
}

// Begin adds s to a scratch engine, which stands where the stretch of the log begins and whose
// results go nowhere. It starts afresh, even if an earlier version is there. The caller then applies
// the log, leaving out the commands that add or remove a subscription of the same name.
//
// The other subscriptions stay only if s reads their results or uses a table.
func Begin(scratch *core.Engine, s *exmlql.Subscription) (*Run, error) {
	r := &Run{scratch: scratch, name: s.Name()}
	scratch.Remove(r.name)
	if StandsAlone(s) {
		for _, name := range scratch.Subscriptions("", math.MaxInt32) {
			scratch.Remove(name)
		}
	}
	return r, scratch.Add(s)
}

// StandsAlone reports whether s depends only on documents. Its scratch engine can then
// start empty, and needs no command of the log but those that set limits.
func StandsAlone(s *exmlql.Subscription) bool {
	ties := TiesOf(s)
	return len(ties.Reads)+len(ties.Changes)+len(ties.Results) == 0
}

// Export returns the subscription with its state. What it has done to tables stays behind.
// The run can go on afterwards, and be exported again.
func (r *Run) Export() ([]byte, error) { return r.ExportNamed(r.name) }

// ExportNamed is Export for any subscription of the scratch engine. Those that stand alone can share a run.
func (r *Run) ExportNamed(name string) ([]byte, error) {
	var changed []core.TableKey
	if r.changes == nil {
		r.scratch.Disown(name)
	} else {
		changed = r.changed()
	}
	exported, ok := r.scratch.Export(name, changed)
	if !ok {
		return nil, fmt.Errorf("subscription %s was removed while it was warming up", name)
	}
	return exported, nil
}

func (r *Run) changed() []core.TableKey {
	return slices.SortedFunc(maps.Keys(r.changes.keys), func(a, b core.TableKey) int {
		return cmp.Or(cmp.Compare(a.Table, b.Table), cmp.Compare(a.Key, b.Key))
	})
}

// Adopt adds an exported subscription to the live engine, in place of any of its name. It sends
// nothing. The engine must have taken the same log as the scratch engine, up to the same entry;
// Adopt can check only that their times agree. An error changes nothing.
func Adopt(live *core.Engine, exported []byte) error { return live.Adopt(exported) }

// changes is a tracer that only lists the table entries which a subscription sets or deletes.
type changes struct {
	handle *plan.Handle
	keys   map[core.TableKey]bool
}

func (c changes) Compile(*plan.Subscription) *plan.Subscription { return c.handle.Unshared() }
func (changes) Input(*trace.Input)                              {}
func (changes) Event(trace.Event)                               {}

func (c changes) Effect(e *trace.Effect) {
	if e.Kind == trace.Set {
		c.keys[core.TableKey{Table: strings.Clone(e.Table), Key: strings.Clone(e.Key)}] = true
	}
}
