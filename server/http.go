package server

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/exmlql/exmlqld/internal/serve/console"
)

func (s *Server) serveHTTP() error {
	address := s.options.HTTP
	if address == "" {
		return nil
	}
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return optionError{fmt.Errorf("--http %q: want a host and a port, or off", address)}
	}
	if !isLoopback(host) && s.options.HTTPToken == "" && !s.options.Insecure {
		return optionError{fmt.Errorf("--http %s is beyond loopback; set --http-token, or allow this with --insecure", address)}
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("%w; name another address with --http, or turn it off", err)
	}
	s.httpURL = "http://" + listener.Addr().String()
	web := &http.Server{Handler: s.routes(), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	s.spawn("serving HTTP", func(ctx context.Context) error {
		context.AfterFunc(ctx, func() { _ = web.Close() })
		return web.Serve(listener)
	})
	return nil
}

func (s *Server) routes() http.Handler {
	s.metrics.registry.MustRegister(&liveCollector{server: s})
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if why := s.whyNotReady(); why != "" {
			http.Error(w, why, http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	routes.Handle("GET /metrics", promhttp.HandlerFor(s.metrics.registry, promhttp.HandlerOpts{}))
	routes.HandleFunc("POST /publish/{subject...}", s.publishOverHTTP)
	console.Mount(routes, consoleSource{s})
	return s.guard(routes)
}

func (s *Server) whyNotReady() string {
	switch {
	case !s.ready.Load():
		return "starting or stopping"
	case !s.link.conn.IsConnected():
		return "not connected to NATS"
	case s.log.isFull():
		return "the log or the disk is full"
	case s.writer.stalled.Load() || s.node.totals().isStalled:
		return "results cannot be stored"
	}
	return s.whyNodeIsNotReady()
}
