package serve

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/exmlql/exmlqld/internal/durable/task"
	"github.com/exmlql/exmlqld/internal/node"
	"github.com/exmlql/exmlqld/internal/node/broker"
	"github.com/exmlql/exmlqld/internal/serve/console"
)

// scrapeTimeout keeps a slow NATS from failing a whole scrape. Its figures are then left out.
const scrapeTimeout = 2 * time.Second

// Web serves HTTP. It answers health checks from before the node has recovered.
type Web struct {
	// URL is empty if HTTP is off.
	URL        string
	config     *Config
	life       context.Context
	natsAccess atomic.Int32
	watchers   atomic.Int32
	// conn and node are set before ready.
	ready atomic.Bool
	conn  *nats.Conn
	node  *node.Node
}

// StartWeb serves until the group shuts down.
func StartWeb(group *task.Group, config *Config, metrics *node.Metrics) (*Web, error) {
	s := &Web{config: config, life: group.Life}
	if config.HTTP == "" {
		return s, nil
	}
	return s, s.listen(group, metrics)
}

// Open lets all requests through to a node.
func (s *Web) Open(conn *nats.Conn, n *node.Node) {
	s.conn, s.node = conn, n
	s.ready.Store(true)
}

func (s *Web) isReady() bool { return s.ready.Load() && s.life.Err() == nil }

func (s *Web) listen(group *task.Group, metrics *node.Metrics) error {
	address := s.config.HTTP
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return broker.BadOption("--http %q: want a host and a port, or off", address)
	}
	if !broker.IsLoopback(host) && s.config.HTTPToken == "" && !s.config.Insecure {
		return broker.BadOption("--http %s is beyond loopback; set --http-token, or allow this with --insecure", address)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("%w; name another address with --http, or turn it off", err)
	}
	s.URL = "http://" + listener.Addr().String()
	web := &http.Server{Handler: s.routes(metrics.Registry), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	group.Go("serving HTTP", func(ctx context.Context) error {
		context.AfterFunc(ctx, func() { _ = web.Close() })
		return web.Serve(listener)
	})
	return nil
}

func (s *Web) routes(registry *prometheus.Registry) http.Handler {
	registry.MustRegister(liveCollector{s})
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if why := s.whyNotReady(); why != "" {
			http.Error(w, why, http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	routes.HandleFunc("POST /publish/{subject...}", s.publishOverHTTP)
	routes.HandleFunc("GET /watch", s.watchOverHTTP)
	routes.HandleFunc("GET /watch/{name}", s.watchOverHTTP)
	console.Mount(routes, consoleSource{s})
	return s.guard(routes)
}

func (s *Web) whyNotReady() string {
	if !s.isReady() {
		return "starting or stopping"
	}
	return s.node.WhyNotReady()
}

// liveCollector reads the figures that are not counted as they change.
type liveCollector struct{ web *Web }

func (liveCollector) Describe(chan<- *prometheus.Desc) {}

func (c liveCollector) Collect(to chan<- prometheus.Metric) {
	gauge := func(name, help string, value float64) {
		to <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, nil), prometheus.GaugeValue, value)
	}
	ready := 0.0
	if c.web.whyNotReady() == "" {
		ready = 1
	}
	gauge("exmlqld_ready", "1 while /readyz answers ok.", ready)
	if c.web.isReady() {
		ctx, cancel := context.WithTimeout(c.web.life, scrapeTimeout)
		defer cancel()
		c.web.node.Gauges(ctx, gauge)
	}
}
