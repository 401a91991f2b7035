package server

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/exmlql/exmlqld/internal/connect"
	"github.com/exmlql/exmlqld/internal/connect/sink"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/node"
	"github.com/exmlql/exmlqld/internal/node/broker"
	"github.com/exmlql/exmlqld/internal/node/intake"
	"github.com/exmlql/exmlqld/internal/serve"
)

func (s *Server) start() error {
	o, metrics, meter := &s.options, node.NewMetrics(), new(serve.Meter)
	config, err := o.nodeConfig()
	if err != nil {
		return err
	}
	connectors, err := o.loadConnectors()
	if err != nil {
		return err
	}
	config.AllMembers = sink.MemberFilters(connectors.Connectors())
	if config.Crashes, err = s.openFolder(); err != nil {
		return err
	}
	serving := &serve.Config{
		Version: o.Version, Inputs: o.Inputs, Limits: o.Limits, Logger: o.Logger,
		HTTP: o.HTTP, HTTPToken: o.HTTPToken, HTTPHosts: o.HTTPHosts, Insecure: o.Insecure,
		Subscriptions: config.Subscriptions, Cold: o.Cold,
	}
	web, err := serve.StartWeb(s.group, serving, metrics)
	if err != nil {
		return err
	}
	s.httpURL = web.URL
	if err := s.openNATS(o.brokerConfig()); err != nil {
		return err
	}
	if s.broker != nil { // NATS's MQTT, WebSocket and leaf ports are open already, and what they bring must outlast the recovery.
		if config.Line, err = intake.NewLine(s.group, s.broker.Login, o.Inputs); err != nil {
			return fmt.Errorf("taking documents: %w", err)
		}
	}
	web.NoteNATSAccess(s.natsNeedsCredentials())
	if err := s.grow(s.group.Life); err != nil {
		return fmt.Errorf("growing from %s: %w", o.GrowFrom, err)
	}
	config.Broker, config.Metrics, config.OnCommand = s.broker, metrics, meter.Note
	if config.Site, err = o.siteConfig(s.link.Conn); err != nil {
		return err
	}
	if s.node, err = node.Start(s.group, s.link, config); err != nil {
		return err
	}
	err = s.link.WhileStarting(s.group.Life, func(ctx context.Context) error { return sink.Prepare(ctx, s.link, connectors.Connectors()) })
	if err != nil {
		return err
	}
	serving.Connectors = connect.New(connectors, connect.Host{Node: s.node, Link: s.link, Limits: o.Limits})
	metrics.Registry.MustRegister(serving.Connectors)
	if err := serve.StartAPI(s.group, serving, s.link, s.node, meter); err != nil {
		return err
	}
	if err := s.node.Open(); err != nil {
		return err
	}
	if s.broker != nil {
		if s.url, err = s.broker.Listen(); err != nil {
			return err
		}
	}
	web.Open(s.link.Conn, s.node)
	s.group.Go("running connectors", serving.Connectors.Run)
	return nil
}

func (o *Options) nodeConfig() (node.Config, error) {
	config := node.Config{
		Name: o.Node, Partitions: o.Partitions, Logs: o.Logs, MustJoin: o.Cluster != "", Inputs: o.Inputs, Limits: o.Limits,
		Retention: o.Retention, SubjectRetention: o.SubjectRetention, SnapshotInterval: o.SnapshotInterval, Grace: o.Grace,
		MaxBytes: o.MaxBytes, MaxOutBytes: o.MaxOutBytes, MinFreeBytes: o.MinFreeBytes, MaxMemory: o.MaxMemory,
		ResetClock: o.ResetClock, AcceptLoss: o.AcceptLoss,
	}
	for _, name := range slices.Sorted(maps.Keys(o.Subscriptions)) {
		record, _, err := serve.SubscriptionRecord(name, o.Subscriptions[name], o.Limits)
		if err != nil {
			return config, err
		}
		config.Subscriptions = append(config.Subscriptions, record)
	}
	return config, nil
}

func (o *Options) brokerConfig() *broker.Config {
	return &broker.Config{
		DataDir: o.DataDir, Listen: o.Listen, NATSConfig: o.NATSConfig, Account: o.Account, SkipsFlush: o.SkipFlush, Inputs: o.Inputs, Insecure: o.Insecure,
		Node: o.Node, Cluster: o.Cluster, Routes: o.Routes, Domain: o.Site.Name, MaxPayload: largestBody(o.Limits) + payloadSlack, Logger: o.Logger,
	}
}

func (s *Server) openFolder() (*durable.CrashRecord, error) {
	dir := s.options.DataDir
	if dir == "" {
		return &durable.CrashRecord{}, nil
	}
	if err := broker.LockFolder(s.group, dir); err != nil {
		return nil, err
	}
	crashes, err := durable.OpenCrashRecord(dir, s.options.Logger)
	if err != nil {
		return nil, fmt.Errorf("the data folder: %w", err)
	}
	s.group.Defer(crashes.Close)
	return crashes, nil
}
