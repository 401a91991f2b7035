//go:build unix

package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/wire"
)

// TestNetworkCut parts the log's leader from the other nodes, with a publisher on each side.
func TestNetworkCut(t *testing.T) {
	if testing.Short() || !isLongForm() {
		t.Skip("it waits for elections")
	}
	t.Parallel()
	cuts := map[string]func(c *cable, isCut bool){"silent": func(c *cable, isCut bool) {
		if isCut {
			c.jam.Lock()
		} else {
			c.jam.Unlock()
		}
	}, "reset": (*cable).cut}
	var running sync.WaitGroup
	for name, cut := range cuts {
		running.Go(func() { t.Run(name, func(t *testing.T) { threeNodes(t).goThroughCut(cut) }) })
	}
	t.Run("with logs", func(t *testing.T) { threeNodesWithLogs(t).goThroughCut(cuts["silent"]) })
	running.Wait()
}

func (s *system) goThroughCut(cut func(*cable, bool)) {
	s.begin()
	s.stream(wire.NodeStream)
	parted := s.leaderOf(wire.LogStream)
	others := slices.DeleteFunc(slices.Clone(s.members), func(m *member) bool { return m == parted })
	near := s.connect(parted)
	s.conn = s.connect(others...)
	s.awaitShares(3)
	stopNear, stopFar := s.trade(near, near), s.trade(s.conn, s.conn)

	for _, c := range s.cables[parted] {
		cut(c, true)
	}
	began := time.Now()
	s.until("the node that is cut off is not ready", func() bool { return !parted.isReady() })
	s.t.Logf("the node was not ready %v after the cut", time.Since(began))
	s.awaitShares(2)
	s.order(s.conn)(s.conn)
	s.awaitResults()
	s.t.Logf("the majority had results %v after the cut", time.Since(began))
	s.until("the cut has lasted", func() bool { return time.Since(began) > 30*time.Second })
	s.until("the majority is ready", func() bool { return others[0].isReady() && others[1].isReady() })

	if parted.isReady() {
		s.t.Error("the node that is cut off is ready again")
	}
	missed := others[0].documents()
	for _, c := range s.cables[parted] {
		cut(c, false)
	}
	began = time.Now()
	s.until("the node is ready again", parted.isReady)
	if read := parted.documents(); read < missed {
		s.t.Errorf("it is ready with %d documents, and the log had %d", read, missed)
	}
	s.awaitShares(3)
	stopNear()
	stopFar()
	s.order(near)(near)
	s.awaitResults()
	took := time.Since(began)
	s.t.Logf("all three had results %v after the healing", took)
	if took > resumeWithin {
		s.t.Errorf("that is more than %v", resumeWithin)
	}
	s.checkAgainstReplay()
}

func (s *system) awaitShares(nodes int) {
	s.t.Helper()
	s.until(fmt.Sprint(nodes, " nodes have the partitions"), func() bool {
		owners := map[string]bool{}
		for _, p := range s.status(s.conn).Partitions {
			owners[p.Node] = true
		}
		return len(owners) == nodes && !owners[""]
	})
}

func (s *system) status(conn *nats.Conn) (status client.Status) {
	s.succeed("the API answers", func(ctx context.Context) (err error) {
		status, err = s.api(conn).Status(ctx)
		return err
	})
	return status
}

// documents returns how many a node has read from the log.
func (m *member) documents() (count int) {
	page, _ := m.get("/metrics")
	_, line, _ := strings.Cut(page, "\nexmlqld_documents_total ")
	if _, err := fmt.Sscan(line, &count); err != nil {
		m.t.Fatal(err)
	}
	return count
}
