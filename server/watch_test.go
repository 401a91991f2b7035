package server

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

// What overflows its buffer is dropped, and a result is then missed until a later one reveals the gap.
func TestAWatcherThatPausesIsNoSlowConsumer(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{})
	r.subscribe("echo", echoQuery)
	const pauseAfter, results = 129, 500
	r.publishMany(`<a n="%d"/>`, 0, results)
	r.settle()
	watcher := r.watch(client.WatchOptions{FromStart: true})
	for n := range results {
		ctx, cancel := context.WithTimeout(t.Context(), servertest.Patience/3)
		m, err := watcher.Next(ctx)
		if cancel(); err != nil || string(m.XML) != fmt.Sprintf(`<b n="%d"/>`, n) {
			t.Fatalf("result %d is %s, %v", n, m.XML, err)
		}
		if n == 0 || n == pauseAfter {
			time.Sleep(100 * time.Millisecond)
		}
	}
	if err := r.conn.LastError(); err != nil {
		t.Error(err)
	}
}
