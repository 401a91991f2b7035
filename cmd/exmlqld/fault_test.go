//go:build unix

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/node"
	"github.com/exmlql/exmlqld/internal/node/sitenet"
	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

var shapes = map[string]func(*testing.T) *system{
	"one partition":     func(t *testing.T) *system { return alone(t) },
	"partitions":        func(t *testing.T) *system { return alone(t, "--partitions=3") },
	"cluster":           func(t *testing.T) *system { return threeNodes(t) },
	"cluster with logs": threeNodesWithLogs,
	"existing NATS":     onReplicatedNATS,
	"site":              site,
}

// faults happen to one system in turn. Each finds orders waiting, which are paid after it.
var faults = []struct {
	name   string
	strike func(*system)
	// isSlow says that it takes several elections if the streams are replicated.
	isSlow bool
}{
	{name: "stray acknowledgements", strike: (*system).strayAcknowledgements},
	{name: "SIGKILL", strike: (*system).sigkill},
	{name: "damaged snapshot", strike: (*system).damageSnapshots},
	{name: "full disk", strike: (*system).fillDisk, isSlow: true},
	{name: "flipped bit", strike: (*system).flipBits, isSlow: true},
	{name: "results lose their end", strike: func(s *system) { s.loseEnd(wire.OutStream) }, isSlow: true},
	{name: "log loses its end", strike: func(s *system) { s.loseEnd(wire.LogStream) }, isSlow: true},
	{name: "fatal entry", strike: (*system).fatalEntry, isSlow: true},
}

// TestFaults holds every shape to docs/guarantees.md. The slow combinations need $EXMLQLD_TEST_CLUSTER.
func TestFaults(t *testing.T) {
	if testing.Short() {
		t.Skip("systems are processes")
	}
	t.Parallel()
	var running sync.WaitGroup
	for name, shape := range shapes { // All run at once, whatever -parallel says, as they mostly wait.
		running.Go(func() { t.Run(name, func(t *testing.T) { shape(t).goThroughFaults() }) })
	}
	running.Wait()
}

func (s *system) goThroughFaults() {
	s.begin()
	shape := s.t
	for _, fault := range faults {
		isSound := shape.Run(fault.name, func(t *testing.T) {
			if fault.isSlow && s.isReplicated() && !isLongForm() {
				t.Skip("it waits for elections")
			}
			s.t = t
			pay := s.order(s.far)
			s.order(s.far)(s.conn)
			s.awaitResults()
			fault.strike(s)
			s.startStopped()
			pay(s.conn)
			s.awaitResults()
			if !s.isScarred {
				s.checkAgainstReplay()
			}
		})
		if !isSound {
			return
		}
	}
}

// strayAcknowledgements has NATS answer on each subject of the server's own streams, as it does whoever asks it to.
func (s *system) strayAcknowledgements() {
	s.awaitSnapshots()
	js, _ := jetstream.New(s.conn)
	var subjects []string
	for name := range js.StreamNames(s.t.Context()).Name() {
		found, err := js.Stream(s.t.Context(), name)
		s.must(err)
		info, err := found.Info(s.t.Context(), jetstream.WithSubjectFilter(wire.Root+">"))
		s.must(err)
		subjects = slices.AppendSeq(subjects, maps.Keys(info.State.Subjects))
	}
	defer s.trade(s.far, s.conn)()
	for range 3 {
		for _, subject := range subjects {
			s.must(s.conn.PublishRequest("xml.in", subject, []byte("<other/>")))
		}
		s.order(s.far)(s.conn)
		s.awaitResults()
	}
	s.awaitSnapshots()
}

// sigkill takes the leader of the results, and then a server if that was none.
func (s *system) sigkill() {
	defer s.trade(s.far, s.conn)()
	leader := s.leaderOf(wire.OutStream)
	leader.kill()
	if s.isReplicated() { // The others go on without it.
		s.order(s.far)(s.conn)
		s.awaitResults()
	}
	if !slices.Contains(s.servers, leader) {
		s.servers[0].kill()
	}
	s.startStopped()
}

// awaitSnapshots returns the newest of each machine, once each has stored another.
func (s *system) awaitSnapshots() (newest []durable.Manifest) {
	before, link := s.stream(wire.StateStream).State.LastSeq, &durable.Link{Conn: s.conn}
	s.order(s.far)(s.conn)
	s.succeed("all have stored snapshots", func(ctx context.Context) error {
		all, err := node.Series(ctx, link)
		if s.far != s.conn {
			all = append(all, link.Series(sitenet.Series))
		}
		newest = nil
		for _, series := range all {
			manifests, _ := series.Manifests(ctx)
			if len(manifests) < 2 || manifests[0].Chunks[0] <= before {
				return durable.ErrNotYet
			}
			newest = append(newest, manifests[0])
		}
		return err
	})
	return newest
}

// damageSnapshots tries again if a newer snapshot has come between the damage and the kill.
func (s *system) damageSnapshots() {
	const report = "a snapshot is damaged"
	before := s.count(report)
	s.until("the damage is met", func() bool {
		for _, m := range s.awaitSnapshots() {
			_ = stream.Stream{Conn: s.conn, Name: wire.StateStream}.Remove(s.t.Context(), m.Chunks[0]) // It may have been trimmed.
		}
		s.servers[0].kill()
		s.startStopped()
		return s.count(report) > before
	})
}

func (s *system) killAll() {
	for _, m := range slices.Concat(s.servers, s.stores) {
		m.kill()
	}
}

func streamFolder(name string) string { return filepath.Join("jetstream", "$G", "streams", name) }

// flipBits damages the last snapshot of each kind on every disk.
func (s *system) flipBits() {
	s.awaitSnapshots()
	s.stream(wire.StateStream)
	s.killAll()
	for _, m := range s.stores {
		blocks, _ := filepath.Glob(filepath.Join(m.data, streamFolder(wire.StateStream), "msgs", "*.blk"))
		data, err := os.ReadFile(blocks[len(blocks)-1])
		s.must(err)
		for _, subject := range []string{"share.0.", "directory.chunk", sitenet.Series + ".chunk"} {
			if at := bytes.LastIndex(data, []byte(wire.StatePrefix+subject)); at >= 0 {
				data[at+100] ^= 1
			}
		}
		s.must(os.WriteFile(blocks[len(blocks)-1], data, 0o600))
	}
}

// fillDisk makes every write of the log's leader fail. A server then stops, and says why.
func (s *system) fillDisk() {
	defer s.trade(s.far, s.conn)()
	full := s.leaderOf(wire.LogStream)
	full.signal(syscall.SIGUSR1)
	if slices.Contains(s.servers, full) {
		servertest.Eventually(s.t, "the server stops", full.hasEnded)
		if !strings.Contains(full.said(), "the data folder cannot be written to") {
			s.t.Error("it does not say why")
		}
	} else {
		s.until("NATS fails to write", func() bool { return strings.Contains(full.said(), syscall.EFBIG.Error()) })
	}
	full.kill()
	s.startStopped()
}

// loseEnd puts back an older copy of a stream on every disk, as a loss of power can.
func (s *system) loseEnd(name string) {
	folders := []string{streamFolder(name)}
	if info := s.stream(name); s.isReplicated() {
		folders = append(folders, filepath.Join("jetstream", "$SYS", "_js_", info.Cluster.RaftGroup))
	}
	copies := map[string]string{}
	for _, m := range s.stores {
		m.signal(syscall.SIGSTOP)
		for _, folder := range folders {
			path := filepath.Join(m.data, folder)
			copies[path] = s.t.TempDir()
			s.must(os.CopyFS(copies[path], os.DirFS(path)))
		}
		m.signal(syscall.SIGCONT)
	}
	reported := len(s.asides(journal.Lost))
	s.order(s.far)(s.conn)
	s.awaitResults()
	s.awaitSnapshots()
	s.killAll()
	for path, older := range copies {
		s.must(errors.Join(os.RemoveAll(path), os.CopyFS(path, os.DirFS(older))))
	}
	s.startStopped()
	s.until("the loss is reported", func() bool { return len(s.asides(journal.Lost)) > reported })
	s.isScarred = s.isScarred || name == wire.LogStream
}

// fatalEntry publishes a document with a billion rows, and starts whatever dies of it again.
func (s *system) fatalEntry() {
	s.subscribe("greedy", `WHERE <all><n v=$x/><n v=$y/><n v=$z/></all> CONSTRUCT <sum>{$x + $y + $z}</sum>`)
	var rows strings.Builder
	for n := range 1000 {
		fmt.Fprintf(&rows, `<n v="%d"/>`, n)
	}
	fatal, deaths := "<all>"+rows.String()+"</all>", 0
	s.must(s.conn.Publish("xml.in", []byte(fatal)))
	s.isScarred = true
	for len(s.asides(journal.Crashed)) == 0 {
		for _, m := range s.servers {
			if m.hasEnded() {
				deaths++
				m.start()
			}
		}
		if deaths > 3*len(s.servers) || s.t.Context().Err() != nil {
			s.t.Fatalf("there have been %d deaths", deaths)
		}
		time.Sleep(50 * time.Millisecond)
	}
	s.startStopped()
	asides, most := s.asides(journal.Crashed), 1
	if s.isDivided { // Each partition that has not got past it reports it.
		most = 3
	}
	if deaths < 3 || len(asides) > most || slices.ContainsFunc(asides, func(m wire.Message) bool { return string(m.Data) != fatal }) {
		s.t.Errorf("after %d deaths, %d entries are set aside", deaths, len(asides))
	}
	s.sigkill() // It stays set aside.
}
