package serve

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/exmlql/exmlqld/compose"
	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/durable/task"
	"github.com/exmlql/exmlqld/internal/journal"
)

// Meter turns a subscription's counters into its mean rates since it was added, or since the server started.
type Meter struct {
	mu sync.Mutex
	// started is zero until the counters have been read, and marks has the subscriptions that
	// came after the start, and those that had counted something before it.
	started time.Time
	marks   map[string]mark
}

// A mark is a subscription's counters at a time, in Unix nanoseconds. Nil stands for zeros.
type mark struct {
	at     int64
	counts []uint64
}

// countsOf returns the results, and then the matches of each block.
func countsOf(s apitype.Subscription) []uint64 {
	counts := []uint64{s.Results}
	for _, block := range s.Blocks {
		counts = append(counts, block.Matches)
	}
	return counts
}

// markCounters gives the meter what the partitions had counted before this node started.
func (s *API) markCounters(ctx context.Context) error {
	m, began := s.meter, time.Now()
	m.change(func() { m.marks = map[string]mark{} })
	for names := s.names("", maxPageItems); len(names) > 0; {
		found, err := s.node.Counters(ctx, names)
		if err != nil && !task.Sleep(ctx, time.Second) {
			return err
		} else if err != nil {
			continue
		}
		m.change(func() {
			for _, subscription := range found {
				counts := countsOf(subscription)
				if _, isNew := m.marks[subscription.Name]; !isNew && slices.Max(counts) > 0 {
					m.marks[subscription.Name] = mark{time.Now().UnixNano(), counts}
				}
			}
		})
		names = s.names(names[len(names)-1], maxPageItems)
	}
	m.change(func() { m.started = began })
	return nil
}

func (m *Meter) change(do func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	do()
}

// Note follows a command that has changed something.
func (m *Meter) Note(entry *journal.Entry) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.marks == nil || entry.Keeps():
	case entry.Kind == journal.PutSubscription || entry.Kind == journal.WarmCommit:
		m.marks[entry.Name] = mark{at: entry.Time.UnixNano()}
	case entry.Kind == journal.DeleteSubscription:
		delete(m.marks, entry.Name)
	case entry.Kind == journal.ResetClock:
		m.started, m.marks = entry.Time, map[string]mark{}
	}
}

// addRates gives services the rates that the partitions have measured.
func (s *API) addRates(ctx context.Context, services []compose.Service) error {
	names := make([]string, len(services))
	for i, service := range services {
		names[i] = service.Name
	}
	found, err := s.node.Counters(ctx, names)
	for i := range services {
		if service := &services[i]; service.Query != "" && !service.Declared {
			service.Rate, service.BlockRates = s.meter.rates(found[i], time.Now())
		}
	}
	return err
}

// rates returns nothing for a subscription that has seen nothing, as that says little about what it will see.
func (m *Meter) rates(s apitype.Subscription, now time.Time) (results *float64, blocks []float64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	from, isMarked := m.marks[s.Name]
	if !isMarked {
		from.at = m.started.UnixNano()
	}
	counts := countsOf(s)
	for i := range min(len(counts), len(from.counts)) {
		counts[i] -= min(from.counts[i], counts[i]) // A partition's fall back when it changes hands.
	}
	if slices.Max(counts) == 0 || !isMarked && m.started.IsZero() {
		return nil, nil
	}
	rates := make([]float64, len(counts))
	for i, count := range counts {
		rates[i] = float64(count) / max(now.Sub(time.Unix(0, from.at)), time.Second).Seconds()
	}
	return &rates[0], rates[1:]
}
