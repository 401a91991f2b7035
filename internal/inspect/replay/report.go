package replay

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/words"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/inspect/corpus"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// maxAlike is how many notes of one kind are logged. The rest are only counted.
const maxAlike = 10

// Totals count what a replay did.
type Totals struct {
	// Documents includes those that were refused.
	Documents, Refused, Results int
	// SetAside counts what single subscriptions could not use.
	SetAside map[core.Reason]int
	// Faults counts the values that could not be read or computed.
	Faults int
	// Pending counts the timers that had not fired at the end.
	Pending int
	// Controls counts the control characters that were read as U+FFFD.
	Controls int
}

// Failed reports whether a document was refused, or a subscription could not do its work on one.
// What is late or evicted is no failure: the subscription and its limits ask for that.
func (t Totals) Failed() bool {
	return t.Refused+t.SetAside[core.OverLimit]+t.SetAside[core.Failed] > 0
}

func (t Totals) String() string {
	parts := []string{words.Count(t.Documents, "document"), words.Count(t.Results, "result")}
	if t.Refused > 0 {
		parts = append(parts, fmt.Sprintf("%d refused", t.Refused))
	}
	for _, reason := range slices.Sorted(maps.Keys(t.SetAside)) {
		parts = append(parts, fmt.Sprintf("%d set aside (%s)", t.SetAside[reason], reason))
	}
	if t.Controls > 0 {
		parts = append(parts, words.Count(t.Controls, "control character")+" replaced")
	}
	if t.Faults > 0 {
		parts = append(parts, words.Count(t.Faults, "bad value"))
	}
	if t.Pending > 0 {
		parts = append(parts, words.Count(t.Pending, "timer")+" pending")
	}
	return strings.Join(parts, ", ")
}

// report tells the user of everything but results.
type report struct {
	log    io.Writer
	totals Totals
	alike  map[kind]int
	misses misses
}

type kind struct{ what, subscription string }

func newReport(log io.Writer) *report {
	return &report{log: log, totals: Totals{SetAside: map[core.Reason]int{}}, alike: map[kind]int{}, misses: misses{}}
}

func (r *report) printf(format string, args ...any) {
	fmt.Fprintln(r.log, words.Printable(fmt.Sprintf(format, args...)))
}

// note logs a line, unless there have been enough of its kind.
func (r *report) note(k kind, format string, args ...any) {
	switch r.alike[k]++; {
	case r.alike[k] <= maxAlike:
		r.printf(format, args...)
	case r.alike[k] == maxAlike+1:
		r.printf("(more like that are not shown)")
	}
}

func (r *report) unreadable(err *corpus.Error) {
	r.totals.Refused++
	if err.Oversized {
		r.printf("%v; see --max-document-size, or --each for an export of many records", err)
		return
	}
	r.printf("%v", err)
}

func (r *report) noteControls(place corpus.Place, count int) {
	r.totals.Controls += count
	r.note(kind{what: "controls"}, "%v: %s read as U+FFFD", place, words.Count(count, "control character"))
}

func (r *report) aside(place corpus.Place, aside core.Aside) {
	where := ""
	if place.File != "" {
		where = place.String() + ": "
	}
	if aside.Subscription == "" {
		r.totals.Refused++
		r.printf("%s%s", where, aside.Cause)
		return
	}
	if aside.Reason != core.BadValue {
		r.totals.SetAside[aside.Reason]++
	}
	r.note(kind{string(aside.Reason), aside.Subscription}, "%s%s: %s: %s", where, aside.Subscription, aside.Reason, aside.Cause)
}

// close logs what is left over, and the likely causes of missing results.
func (r *report) close(e *core.Engine) {
	r.totals.Faults = int(e.Stats().Faults)
	for _, name := range e.Subscriptions("", e.Stats().Subscriptions) {
		status, _ := e.Status(name)
		r.explain(status)
	}
	for _, pending := range e.Pending() {
		r.totals.Pending += pending.Count + pending.OpenRuns
		if pending.OpenRuns > 0 {
			r.note(kind{what: "pending"}, "%s: %s still open; --drain ends runs", pending.Subscription, words.Count(pending.OpenRuns, "run"))
		}
		if pending.Count > 0 {
			r.note(kind{what: "pending"}, "%s: %s pending, the first due at %s; --drain or --until fires timers",
				pending.Subscription, words.Count(pending.Count, "timer"), formatTime(pending.Next))
		}
	}
}

func (r *report) explain(status core.Status) {
	if status.Faults > 0 {
		r.note(kind{what: "faults"}, "%s: %s", status.Name, words.Faults(status.Faults, status.FaultSample))
	}
	if status.Results > 0 || r.totals.Documents == r.totals.Refused {
		return
	}
	if why := r.misses.describe(status); why != "" {
		r.note(kind{what: "unmatched"}, "%s: no results, and %s", status.Name, why)
	}
}

// noteMissingTables names the tables that are read, but that nothing loads or sets.
func (r *report) noteMissingTables(subscriptions []*exmlql.Subscription, filled map[string]bool) {
	planOf := func(s *exmlql.Subscription) *plan.Plan { return (*plan.Handle)(s).Subscription().Plan }
	for _, s := range subscriptions {
		for _, output := range planOf(s).Outputs {
			if output.Kind == plan.Set {
				filled[output.Table] = true
			}
		}
	}
	for _, s := range subscriptions {
		for _, table := range planOf(s).Tables {
			if !filled[table] {
				r.note(kind{what: "table"}, "%s: the table %s is empty; load it with --table %[2]s=FILE", s.Name(), table)
			}
		}
	}
}
