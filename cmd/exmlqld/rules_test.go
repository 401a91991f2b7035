package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/durable/task"
	"github.com/exmlql/exmlqld/internal/testkit/servertest"
	"github.com/exmlql/exmlqld/server"
)

// TestRuleScripts runs the same scripts on each shape of system. The cluster needs $EXMLQLD_TEST_CLUSTER.
func TestRuleScripts(t *testing.T) {
	t.Parallel()
	shapes := map[string]func() []server.Options{
		"alone": func() []server.Options { return []server.Options{{}} },
	}
	if isLongForm() {
		shapes["partitions"] = func() []server.Options { return []server.Options{{Partitions: 3}} }
		shapes["site"] = func() []server.Options { return []server.Options{{Site: server.SiteOptions{Name: "centre"}}} }
		shapes["cluster"] = func() (nodes []server.Options) {
			routes := []string{servertest.FreeAddress(t), servertest.FreeAddress(t), servertest.FreeAddress(t)}
			for i, route := range routes {
				nodes = append(nodes, server.Options{Node: fmt.Sprint("n", i), Cluster: route, Routes: routes, Partitions: 3})
			}
			return nodes
		}
	}
	for name, shape := range shapes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testscript.Run(t, testscript.Params{
				Dir: "testdata/rules",
				Setup: func(env *testscript.Env) error {
					s := &scriptSystem{dir: env.WorkDir, nodes: shape()}
					env.Setenv("GORACE", "atexit_sleep_ms=0")
					env.Values["system"] = s
					env.Defer(s.stop)
					return s.start(env.Setenv)
				},
				Cmds: map[string]func(*testscript.TestScript, bool, []string){"restart": scriptRestart, "results": scriptResults, "status": scriptStatus},
			})
		})
	}
}

type scriptSystem struct {
	dir     string
	nodes   []server.Options
	running []*server.Server
}

func (s *scriptSystem) start(setenv func(name, value string)) error {
	s.running = make([]*server.Server, len(s.nodes))
	failures := make([]error, len(s.nodes))
	var all sync.WaitGroup
	for i, options := range s.nodes {
		options.DataDir, options.Listen, options.Grace = filepath.Join(s.dir, fmt.Sprint(".data", i)), "127.0.0.1:0", -1
		all.Go(func() { s.running[i], failures[i] = server.Start(context.Background(), options) })
	}
	all.Wait()
	if err := errors.Join(failures...); err != nil {
		return err
	}
	setenv("NATS_URL", s.running[0].URL())
	return settleSystem(s.running[0].URL(), len(s.nodes))
}

// settleSystem waits until each node has a partition, and all that is in the log has been handled.
func settleSystem(url string, nodes int) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*servertest.Patience)
	defer cancel()
	conn, err := nats.Connect(url)
	if err != nil {
		return err
	}
	defer conn.Close()
	api, _ := client.New(conn, client.Options{Timeout: 3 * time.Second}) // A request can get lost in an election.
	err = task.Await(ctx, func() bool {                                  // A site's log has all that came before a command once that is answered.
		_, err := api.PutEntry(ctx, "settled", "settled", []byte("<settled/>"))
		return err == nil
	})
	return cmp.Or(err, task.Await(ctx, func() bool {
		status, err := api.Status(ctx)
		owners := map[string]bool{}
		for _, p := range status.Partitions {
			owners[p.Node] = true
		}
		return err == nil && status.Lag == 0 && len(owners) == nodes && (nodes == 1 || !owners[""])
	}))
}

func (s *scriptSystem) stop() {
	var all sync.WaitGroup
	for _, running := range s.running {
		if running != nil {
			all.Go(func() { _ = running.Stop() })
		}
	}
	all.Wait()
}

// scriptRestart starts the server again. In a cluster, where that would take elections, it turns to another node.
func scriptRestart(ts *testscript.TestScript, _ bool, _ []string) {
	s := ts.Value("system").(*scriptSystem)
	if len(s.nodes) == 1 {
		s.stop()
		ts.Check(s.start(ts.Setenv))
		return
	}
	s.running = append(s.running[1:], s.running[0])
	ts.Setenv("NATS_URL", s.running[0].URL())
	ts.Check(settleSystem(s.running[0].URL(), len(s.nodes)))
}

// scriptResults waits until the log has been handled, and prints the stored results, sorted. It sets $ASIDE to the ID of the last aside.
func scriptResults(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Check(settleSystem(ts.Getenv("NATS_URL"), len(ts.Value("system").(*scriptSystem).nodes)))
	ctx, cancel := context.WithTimeout(context.Background(), servertest.Patience)
	defer cancel()
	conn, err := nats.Connect(ts.Getenv("NATS_URL"))
	ts.Check(err)
	defer conn.Close()
	api, err := client.New(conn, client.Options{})
	ts.Check(err)

	var results []string
	out := stream.Stream{Conn: conn, Name: wire.OutStream}
	ts.Check(out.ReadMatching(ctx, 1, math.MaxUint64, wire.OutPrefix+">", func(m wire.Message) error {
		results = append(results, string(m.Data))
		return nil
	}))
	slices.Sort(results)
	fmt.Fprintln(ts.Stdout(), strings.Join(results, " "))
	for aside, err := range api.Asides(ctx, client.AsideFilter{}) {
		ts.Check(err)
		ts.Setenv("ASIDE", aside.ID)
	}
}
