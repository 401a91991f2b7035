package server

import (
	"math"
	"slices"
	"time"

	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
)

// meter turns a subscription's counters into its mean rates since it was added, or since the server started.
// It belongs to the processor's goroutine.
type meter struct {
	started time.Time
	// marks has the subscriptions that came after the start, and those that had counted something before it.
	marks map[string]mark
}

// A mark is a subscription's counters at a time, in Unix nanoseconds. Nil stands for zeros.
type mark struct {
	at     int64
	counts []uint64
}

// countsOf returns the results, and then the matches of each block.
func countsOf(status core.Status) []uint64 {
	counts := []uint64{status.Results}
	for _, block := range status.Blocks {
		counts = append(counts, block.Matches)
	}
	return counts
}

func isAnyCount(counts []uint64) bool { return slices.Max(counts) > 0 }

func (m *meter) start(e *core.Engine, now time.Time) {
	m.started, m.marks = now, map[string]mark{}
	for _, name := range e.Subscriptions("", math.MaxInt32) {
		status, _ := e.Status(name)
		if counts := countsOf(status); isAnyCount(counts) {
			m.marks[name] = mark{now.UnixNano(), counts}
		}
	}
}

// note follows a command that has been applied.
func (m *meter) note(entry *journal.Entry, outcome journal.Outcome) {
	switch {
	case m.marks == nil:
	case (entry.Kind == journal.PutSubscription || entry.Kind == journal.WarmCommit) && outcome != journal.Unchanged:
		m.marks[entry.Name] = mark{at: entry.Time.UnixNano()}
	case entry.Kind == journal.DeleteSubscription:
		delete(m.marks, entry.Name)
	case entry.Kind == journal.ResetClock:
		m.started, m.marks = entry.Time, map[string]mark{}
	}
}

func (m *meter) hasMark(name string) bool {
	_, ok := m.marks[name]
	return ok
}

// rates returns nothing for a subscription that has seen nothing, as that says little about what it will see.
func (m *meter) rates(status core.Status, now time.Time) (results *float64, blocks []float64) {
	return m.ratesOf(status.Name, countsOf(status), now)
}

func (m *meter) ratesOf(name string, counts []uint64, now time.Time) (results *float64, blocks []float64) {
	from, ok := m.marks[name]
	if !ok {
		from.at = m.started.UnixNano()
	}
	for i := range min(len(counts), len(from.counts)) {
		counts[i] -= min(from.counts[i], counts[i]) // A partition's fall back when it changes hands.
	}
	if !isAnyCount(counts) {
		return nil, nil
	}
	rates := make([]float64, len(counts))
	for i, count := range counts {
		rates[i] = float64(count) / max(now.Sub(time.Unix(0, from.at)), time.Second).Seconds()
	}
	return &rates[0], rates[1:]
}
