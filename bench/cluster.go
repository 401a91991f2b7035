package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/bench/internal/race"
	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/partition"
	"github.com/exmlql/exmlqld/server"
)

// The cluster's load: every rule stores every order, and detects the one payment in ten that is short.
const (
	clusterNodes, clusterRules = 3, 10
	clusterOrders              = 60_000
	clusterResults             = clusterRules * clusterOrders / 2 / 10
)

func shortPaymentRules() map[string]string {
	rules := map[string]string{}
	for i := range clusterRules { // Their windows differ, so that they share no state.
		rules[fmt.Sprint("short", i)] = fmt.Sprintf(
			`WHERE <order id=$i total=$t/> #O, <pay id=$i sum=$s/> #P, $s < $t, #O ; #P WITHIN %dh CONSTRUCT <short id=$i/>`, i+1)
	}
	return rules
}

func ordersAndPayments() (documents [][]byte) {
	for n := range clusterOrders {
		documents = append(documents, fmt.Appendf(nil, `<order id="o%d" total="100"/>`, n))
		if n%2 == 1 {
			documents = append(documents, fmt.Appendf(nil, `<pay id="o%d" sum="%d"/>`, n/2, 99+n/2%10))
		}
	}
	return documents
}

// A system is some servers in this process, on loopback, with a client.
type system struct {
	folder  string
	servers []*server.Server
	conn    *nats.Conn
	api     *client.Client
}

// startSystem starts a server for each of the options. Its stop must be called even after an error.
func startSystem(ctx context.Context, nodes ...server.Options) (s *system, err error) {
	s = &system{servers: make([]*server.Server, len(nodes))}
	if s.folder, err = os.MkdirTemp("", "exmlqld-bench-"); err != nil {
		return s, err
	}
	var starting sync.WaitGroup
	failures := make([]error, len(nodes))
	for i, options := range nodes {
		options.DataDir, options.Listen = filepath.Join(s.folder, fmt.Sprint(i)), "127.0.0.1:0"
		starting.Go(func() { s.servers[i], failures[i] = server.Start(ctx, options) })
	}
	starting.Wait()
	if err = errors.Join(failures...); err == nil {
		s.conn, err = nats.Connect(s.servers[0].URL())
	}
	if err == nil {
		s.api, err = client.New(s.conn, client.Options{})
	}
	return s, err
}

func (s *system) stop() (err error) {
	s.conn.Close()
	for _, running := range s.servers {
		if running != nil {
			err = errors.Join(err, running.Stop())
		}
	}
	return errors.Join(err, os.RemoveAll(s.folder))
}

func (s *system) waitFor(ctx context.Context, what string, holds func(client.Status) bool) (client.Status, error) {
	for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		if status, err := s.api.Status(ctx); err == nil && holds(status) {
			return status, nil
		}
	}
	return client.Status{}, fmt.Errorf("waited in vain until %s", what)
}

func isCaughtUp(status client.Status) bool { return status.Lag == 0 }

func freeRoutes(nodes int) (routes []string, err error) {
	for range nodes {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		routes = append(routes, listener.Addr().String())
	}
	return routes, nil
}

func clusterOptions() (nodes []server.Options, err error) {
	routes, err := freeRoutes(clusterNodes)
	if err != nil {
		return nil, err
	}
	for i, route := range routes {
		nodes = append(nodes, server.Options{Node: fmt.Sprint("n", i), Cluster: route, Routes: routes})
	}
	nodes[0].Partitions, nodes[0].Subscriptions = clusterNodes, shortPaymentRules()
	return nodes, nil
}

// measureCluster shows how three nodes share a load, and then what is left for each however many there are.
func measureCluster(t *table) error {
	nodes, err := clusterOptions()
	if err != nil {
		return err
	}
	for _, nodes := range [][]server.Options{{{Subscriptions: shortPaymentRules()}}, nodes} {
		if err := measureSystem(t, nodes); err != nil {
			return err
		}
	}
	return measureShares(t)
}

func measureSystem(t *table, nodes []server.Options) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	s, err := startSystem(ctx, nodes...)
	defer func() { err = errors.Join(err, s.stop()) }()
	if err != nil {
		return err
	}
	if _, err := s.waitFor(ctx, "each node has a partition", func(status client.Status) bool {
		owners := map[string]bool{"": true}
		for _, p := range status.Partitions {
			owners[p.Node] = true
		}
		return len(owners) == len(nodes)+1 || len(nodes) == 1
	}); err != nil {
		return err
	}
	documents, began := ordersAndPayments(), time.Now()
	results, err := s.run(ctx, documents)
	if err != nil {
		return err
	}
	rate := float64(len(documents)) / time.Since(began).Seconds()
	status, err := s.waitFor(ctx, "all is handled", isCaughtUp)
	if len(nodes) == 1 {
		t.plain("one server, 10 keyed sequences", rate, "")
	} else {
		t.plain("three nodes and three replicas, on the same cores", rate, describeShares(status.Partitions, results))
	}
	return err
}

// run publishes the documents, and counts the stored results by partition.
func (s *system) run(ctx context.Context, documents [][]byte) (results [clusterNodes]float64, err error) {
	publisher := s.api.Publisher()
	for _, xml := range documents {
		if err := publisher.Publish(ctx, client.Document{Subject: "xml.shop", XML: xml}); err != nil {
			return results, err
		}
	}
	if err := publisher.Flush(ctx); err != nil {
		return results, err
	}
	watcher, err := s.api.Watch(ctx, client.WatchOptions{FromStart: true})
	if err != nil {
		return results, err
	}
	defer watcher.Close()
	seen := map[string]bool{}
	for range clusterResults {
		result, err := watcher.Next(ctx)
		if err != nil {
			return results, err
		}
		id, _ := wire.ParseIdentity(result.ID)
		results[id.Partition]++
		seen[result.Subscription+string(result.XML)] = true
	}
	return results, race.Counted(len(seen), clusterResults)
}

func describeShares(partitions []client.Partition, results [clusterNodes]float64) string {
	var stored, busy []float64
	for _, p := range partitions {
		stored, busy = append(stored, float64(p.StoredBytes)), append(busy, p.BusySeconds)
	}
	return fmt.Sprintf("of the state %s; of the detections %s; of the engines' time %s", percentages(stored), percentages(results[:]), percentages(busy))
}

func percentages(parts []float64) string {
	sum, texts := 0.0, []string{}
	for _, part := range parts {
		sum += part
	}
	for _, part := range parts {
		texts = append(texts, fmt.Sprintf("%.0f%%", 100*part/sum))
	}
	return strings.Join(texts, " ")
}

// measureShares runs the same log through one partition of ever more, with no NATS, and keeps the best of some rounds.
func measureShares(t *table) error {
	const rounds = 5
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	var log []journal.Entry
	add := func(record journal.Record, xml []byte) {
		at := wire.Position{Sequence: uint64(len(log) + 1), Time: origin.Add(time.Duration(len(log)) * time.Millisecond)}
		log = append(log, journal.Entry{Position: at, Record: record, Document: core.Document{Subject: "xml.shop", XML: xml, Finish: at.Time, Sequence: at.Sequence}})
	}
	for name, text := range shortPaymentRules() {
		add(journal.Record{Kind: journal.PutSubscription, Name: name, Body: []byte(text)}, nil)
	}
	for _, xml := range ordersAndPayments() {
		add(journal.Record{Kind: journal.Document}, xml)
	}
	counts, spent := []int{1, clusterNodes, 32}, map[int][]time.Duration{}
	for _, count := range slices.Repeat(counts, rounds) {
		took, err := runShare(log, count)
		if spent[count] = append(spent[count], took); err != nil {
			return err
		}
	}
	for _, count := range counts {
		best := slices.Min(spent[count]).Seconds()
		t.plain(fmt.Sprintf("the engine of one partition in %d, one core", count), float64(len(log))/best,
			fmt.Sprintf("%.2f times the whole", slices.Min(spent[1]).Seconds()/best))
	}
	return nil
}

// messageCount is a sink that only counts.
type messageCount int

func (c *messageCount) Send(partition.Message)        { *c++ }
func (*messageCount) Hand(partition.Handover, []byte) {}

func runShare(log []journal.Entry, count int) (time.Duration, error) {
	// The last partition is like most: it has no lane for tied subscriptions, unless it is the only one.
	p, results := partition.New(core.Share{Index: count - 1, Count: count}), messageCount(0)
	p.Sink = &results
	runtime.GC()
	lane, began := p.Lanes()[len(p.Lanes())-1], time.Now()
	for i := range log {
		for more := true; more; more = lane.IsAmid() {
			if _, err := lane.Apply(&log[i]); err != nil {
				return 0, err
			}
		}
	}
	if share := float64(int(results)*count) / clusterResults; share < 0.7 || share > 1.3 {
		return 0, fmt.Errorf("one partition in %d has %d of %d results", count, results, clusterResults)
	}
	return time.Since(began), nil
}
