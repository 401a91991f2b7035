//go:build unix

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/exmlql/exmlqld/client"
)

// churnQueries are split, whole and tied. The readers move the state of others to partition 0.
var churnQueries = []string{
	`WHERE <order id=$i/> #O, <pay id=$i/> #P, #O ; #P WITHIN 20s CONSTRUCT <x id=$i/>`,
	`WHERE <order id=$i who=$w/> #O, #O* EVERY 2s BY $w CONSTRUCT <x id=$w n={count(#O)}/>`,
	`WHERE <order id=$i/> #O, <pay id=$i/> #P, #O ; NOT #P WITHIN 3s PRIORITY 2 FORWARD #O`,
	`WHERE <pay id=$i/> BY $i ONCE PER 2s CONSTRUCT <x id=$i/>`,
	`WHERE <x id=$i/> IN "exmlql.out.churn0" CONSTRUCT <y id=$i/>`,
	`WHERE <x id=$i/> IN "exmlql.out.churn1" PRIORITY -1 CONSTRUCT <y id=$i/>`,
}

// startChurn adds, replaces and removes subscriptions and changes their priorities, whatever state the cluster is in.
func (c *cluster) startChurn() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for random := rand.New(rand.NewPCG(3, 4)); ctx.Err() == nil; time.Sleep(150 * time.Millisecond) {
			api, _ := client.New(c.anyNode(), client.Options{Timeout: time.Second})
			// The log says which of them took effect.
			switch name, n := fmt.Sprint("churn", random.IntN(4)), random.IntN(10); {
			case n < 3:
				_, _ = api.PutSubscription(ctx, name, churnQueries[random.IntN(len(churnQueries))])
			case n < 4:
				_, _ = api.DeleteSubscription(ctx, name)
			default:
				_, _ = api.SetPriority(ctx, name, random.IntN(4)-1)
			}
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	c.Cleanup(stop)
	return stop
}

func (c *cluster) killAll() {
	names := []string{"a", "b", "c"}
	for _, name := range names {
		_ = c.nodes[name].command.Process.Kill()
	}
	for _, name := range names {
		c.stop(name, syscall.SIGKILL)
	}
	for _, name := range names {
		c.launch(name)
	}
	for _, name := range names {
		c.admit(name)
	}
	c.waitForResults("the start of all nodes after a SIGKILL")
}

func (c *cluster) replaceDisk() {
	name := c.waitForBalance()[0]
	c.stop(name, syscall.SIGKILL)
	if err := os.RemoveAll(filepath.Join(c.dir, name)); err != nil {
		c.Fatal(err)
	}
	c.bringBack(name)
	c.waitForResults("a node came back with an empty folder")
}
