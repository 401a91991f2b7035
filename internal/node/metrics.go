package node

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/partition"
)

// Metrics has no label whose values a user chooses. Each subscription's counters are in the API.
type Metrics struct {
	Registry *prometheus.Registry

	documents, read, dropped, results, faults, controls, losses, clockJumps, snapshots, damagedSnapshots prometheus.Counter
	logBytes, outBytes, snapshotPause, clockAhead                                                        prometheus.Gauge

	setAside *prometheus.CounterVec
	latency  prometheus.Histogram
}

// NewMetrics returns metrics that have counted nothing.
func NewMetrics() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(registry)
	counter := func(name, help string) prometheus.Counter {
		return add.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	gauge := func(name, help string) prometheus.Gauge {
		return add.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	m := &Metrics{
		Registry:         registry,
		documents:        counter("exmlqld_documents_total", "Documents handled, also in recovery."),
		read:             counter("exmlqld_documents_fetched_total", "Documents that this node has read from the document logs, to scan them."),
		results:          counter("exmlqld_results_total", "Results stored."),
		faults:           counter("exmlqld_faults_total", "Values that could not be read or computed."),
		controls:         counter("exmlqld_control_characters_total", "Control characters in documents that were read as U+FFFD."),
		dropped:          counter("exmlqld_dropped_total", "Documents with no reply subject that were not stored."),
		losses:           counter("exmlqld_losses_total", "Times that stored data was found missing."),
		clockJumps:       counter("exmlqld_clock_jumps_total", "Jumps of the wall clock."),
		snapshots:        counter("exmlqld_snapshots_total", "Snapshots stored."),
		damagedSnapshots: counter("exmlqld_damaged_snapshots_total", "Snapshots that recovery could not use."),
		logBytes:         gauge("exmlqld_log_bytes", "Size of the log."),
		outBytes:         gauge("exmlqld_out_bytes", "Size of the stored results."),
		snapshotPause:    gauge("exmlqld_snapshot_pause_seconds", "How long the last snapshot held the engine."),
		clockAhead:       gauge("exmlqld_clock_ahead_seconds", "How far the log's time is ahead of the wall clock."),
		setAside: add.NewCounterVec(prometheus.CounterOpts{Name: "exmlqld_set_aside_total", Help: "Asides stored, by reason."},
			[]string{"reason"}),
		latency: add.NewHistogram(prometheus.HistogramOpts{
			Name: "exmlqld_result_latency_seconds", Help: "Time from the storing of a log entry to that of its result.",
			Buckets: prometheus.ExponentialBuckets(0.00025, 2, 18),
		}),
	}
	for _, reason := range []core.Reason{
		core.Malformed, core.OverLimit, core.Late, core.Future, core.BadTime, core.BadValue, core.Evicted, core.Failed, journal.Crashed, journal.Lost,
	} {
		m.setAside.WithLabelValues(string(reason)) // so that a rate exists before the first one
	}
	return m
}

// countRound takes a lane's totals from before and after a round. Only one lane counts what they all see.
func (m *Metrics) countRound(before, after core.Stats, isTied bool) {
	if after.Faults > before.Faults {
		m.faults.Add(float64(after.Faults - before.Faults))
	}
	if after.Controls > before.Controls && isTied {
		m.controls.Add(float64(after.Controls - before.Controls))
	}
}

func (m *Metrics) countStored(messages []partition.Message) {
	now := time.Now()
	for i := range messages {
		if aside := messages[i].Aside; aside != nil {
			m.setAside.WithLabelValues(string(aside.Reason)).Inc()
			continue
		}
		m.results.Inc()
		m.latency.Observe(max(now.Sub(messages[i].Clock), 0).Seconds())
	}
}

// Gauges gives the figures that are not counted as they change. Each node gives its own part of the state, so that the sum is the whole.
func (n *Node) Gauges(ctx context.Context, gauge func(name, help string, value float64)) {
	if state, err := n.log.State(ctx); err == nil {
		gauge("exmlqld_lag_entries", "Log entries that the engine has yet to handle.", float64(state.Last-min(n.Handled(), state.Last)))
	}
	var subscriptions int
	n.Look(func(d *journal.Directory) { subscriptions = d.Count() })
	here := n.roster.totals()
	gauge("exmlqld_subscriptions", "Subscriptions in force.", float64(subscriptions))
	gauge("exmlqld_partitions", "Partitions that run on this node.", float64(here.running))
	gauge("exmlqld_stored_occurrences", "Occurrences that subscriptions hold.", float64(here.stored))
	gauge("exmlqld_stored_bytes", "Size of the occurrences that subscriptions hold.", float64(here.storedBytes))
	gauge("exmlqld_snapshot_bytes", "Size of the last snapshot.", float64(here.snapshotBytes))
}
