package connect

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/base/words"
)

const (
	// mostText bounds a position and an error, which travel in a node's lease.
	mostText = 500
	// repeatTime is how long the same error is not logged again.
	repeatTime = time.Minute
)

// meter holds a connector's status.
type meter struct {
	mu     sync.Mutex
	status apitype.Connector
	logged time.Time
}

func (m *meter) change(change func(*apitype.Connector)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change(&m.status)
}

func (m *meter) read() (status apitype.Connector) {
	m.change(func(s *apitype.Connector) { status = *s })
	return status
}

// Redact takes the file's secrets out of a text.
func (e *Env) Redact(text string) string { return e.secrets.redact(text) }

func (e *Env) show(text string) string { return words.Cut(words.Printable(e.Redact(text)), mostText) }

// Progress says that the connector works, where it is, and how many files, messages or results it has yet to move.
func (e *Env) Progress(position string, lag uint64) {
	position = e.show(position)
	e.meter.change(func(s *apitype.Connector) {
		if s.State == apitype.ConnectorRetrying {
			e.logger.Info().Msg("a connector works again")
		}
		s.State, s.Position, s.Lag = apitype.ConnectorRunning, position, lag
	})
}

// Lag says only how much there is to move, as that grows while the connector fails.
func (e *Env) Lag(lag uint64) {
	e.meter.change(func(s *apitype.Connector) { s.Lag = lag })
}

// Position says only where the connector stands, which is known before its far side answers.
func (e *Env) Position(position string) {
	position = e.show(position)
	e.meter.change(func(s *apitype.Connector) { s.Position = position })
}

// Moved counts documents, rows or results.
func (e *Env) Moved(n int) {
	e.meter.change(func(s *apitype.Connector) { s.Moved += uint64(n) })
}

// Trouble tells of a failure that holds the connector up until its next Progress. What Run returns is told already.
func (e *Env) Trouble(err error) {
	e.fail(err, "a connector is held up; trying again", func(s *apitype.Connector) { s.State = apitype.ConnectorRetrying })
}

// SetAside tells of one thing that cannot be moved, while the rest go on.
func (e *Env) SetAside(err error) {
	e.fail(err, "a connector has set something aside", func(s *apitype.Connector) { s.SetAside++ })
}

func (e *Env) fail(err error, message string, change func(*apitype.Connector)) {
	text, now := e.show(err.Error()), time.Now()
	e.meter.change(func(s *apitype.Connector) {
		if text != s.LastError || now.Sub(e.meter.logged) > repeatTime {
			e.logger.Warn().Str("error", text).Msg(message)
			e.meter.logged = now
		}
		s.LastError, s.LastErrorTime = text, now.UTC()
		s.Errors++
		change(s)
	})
}

// Infof writes a line in the server's log output.
func (e *Env) Infof(format string, args ...any) {
	e.logger.Info().Msg(e.show(fmt.Sprintf(format, args...)))
}

// Status describes the connectors of all nodes.
func (s *Supervisor) Status() []apitype.Connector {
	elsewhere := s.duties.Reports()
	all := []apitype.Connector{}
	for _, c := range s.connectors {
		status := c.env.meter.read()
		if status.State != apitype.ConnectorWaiting || elsewhere[c.duty] == nil {
			all = append(all, status)
			delete(elsewhere, c.duty)
		}
	}
	for _, report := range elsewhere {
		var status apitype.Connector
		if json.Unmarshal(report, &status) == nil {
			all = append(all, status)
		}
	}
	slices.SortFunc(all, func(a, b apitype.Connector) int {
		return cmp.Or(cmp.Compare(slices.Index(roles, Role(a.Role)), slices.Index(roles, Role(b.Role))), cmp.Compare(a.Name, b.Name))
	})
	return all
}

// Describe is that of a prometheus.Collector.
func (*Supervisor) Describe(chan<- *prometheus.Desc) {}

// Collect gives the figures of the connectors that run on this node, so that the sum over all nodes is the whole.
func (s *Supervisor) Collect(to chan<- prometheus.Metric) {
	for _, c := range s.connectors {
		status := c.env.meter.read()
		give := func(name, help string, kind prometheus.ValueType, value float64) {
			description := prometheus.NewDesc(name, help, []string{"role", "name"}, nil)
			to <- prometheus.MustNewConstMetric(description, kind, value, status.Role, status.Name)
		}
		up := 0.0
		if status.State == apitype.ConnectorRunning {
			up = 1
		}
		give("exmlqld_connector_up", "1 while a connector works on this node.", prometheus.GaugeValue, up)
		give("exmlqld_connector_lag", "Files, messages or results that a connector has yet to move.", prometheus.GaugeValue, float64(status.Lag))
		give("exmlqld_connector_moved_total", "Documents, rows or results that a connector has moved.", prometheus.CounterValue, float64(status.Moved))
		give("exmlqld_connector_set_aside_total", "What a connector could not move, and has passed over.", prometheus.CounterValue, float64(status.SetAside))
		give("exmlqld_connector_errors_total", "Failures of a connector.", prometheus.CounterValue, float64(status.Errors))
	}
}
