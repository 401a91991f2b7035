package server

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

// forGood is a retention that keeps a fixture's entries.
const forGood = 200 * 365 * 24 * time.Hour

// fixtures are data folders of format 1, which must load for good, each with what it must then do.
var fixtures = map[string]func(*rig){"testdata/format-1": (*rig).goOnFromPlain, "testdata/format-1-divided": (*rig).goOnFromDivided}

// The folder has a snapshot from the middle of a warm start, a trimmed log, and every kind of command after it.
func (r *rig) goOnFromPlain() {
	for watcher, n := r.watch(client.WatchOptions{Subscription: "unpaid", FromStart: true}), 0; n < 2; n++ {
		if m := r.next(watcher); m.Finish.Sub(m.Start) != 2*time.Second {
			r.t.Errorf("%s runs from %v to %v", m.XML, m.Start, m.Finish)
		}
	}
	r.publishMany(`<pay id="%d"/>`, 2, 4)
	r.publishMany(`<ask id="%d"/>`, 1, 4)
	r.publish(`<unlock id="1"/>`)
	r.publish(`<unlock id="2"/>`)
	var got []string
	for _, m := range r.stored() {
		got = append(got, string(m.Data))
	}
	want := []string{`<paid id="1"/>`, `<unpaid id="2"/>`, `<unpaid id="3"/>`, `<paid id="2"/>`, `<paid id="3"/>`,
		`<known name="one"/>`, `<known name="three"/>`, `<freed id="1"/>`, `<freed id="2"/>`}
	if r.options.Partitions > 1 {
		slices.Sort(got)
		slices.Sort(want)
	}
	if !slices.Equal(got, want) {
		r.t.Errorf("stored %v, want %v", got, want)
	}
}

// The folder has two partitions, lanes of three priorities, a handover, and results beyond the snapshots.
func (r *rig) goOnFromDivided() {
	r.publishMany(`<pay id="%d"/>`, 4, 8)
	if _, out := servertest.CheckSetAgainstReplay(r.t, r.conn); len(out) != 3*8+6 {
		r.t.Errorf("%d results", len(out))
	}
	if s := r.subscription("second"); s.Priority != -1 {
		r.t.Errorf("the priority is %d", s.Priority)
	}
}

func copyOf(t *testing.T, folder string) string {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(folder)); err != nil {
		t.Fatal(err)
	}
	return dir
}

func (r *rig) goOn(check func(*rig)) {
	r.options.Retention = forGood
	r.start()
	check(r)
	if strings.Contains(r.output.String(), `"level":"error"`) {
		r.t.Error("the server logged an error")
	}
}

// restore fills the data folder from the backup of a fixture.
func (r *rig) restore(fixture string) *rig {
	backup, err := os.ReadFile(fixture + ".tar")
	r.must(err)
	r.must(Restore(r.context(), Options{DataDir: r.options.DataDir}, bytes.NewReader(backup)))
	return r
}

func eachFixture(t *testing.T, test func(t *testing.T, folder string, check func(*rig))) {
	t.Parallel()
	for folder, check := range fixtures {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			t.Parallel()
			test(t, folder, check)
		})
	}
}

func TestFormat1Folder(t *testing.T) {
	eachFixture(t, func(t *testing.T, folder string, check func(*rig)) {
		newRig(t, Options{DataDir: copyOf(t, folder)}).goOn(check)
	})
}

func TestFormat1FolderGrows(t *testing.T) {
	eachFixture(t, func(t *testing.T, folder string, check func(*rig)) {
		url := startNATS(t, natsserver.Options{JetStream: true}).server.ClientURL()
		newRig(t, Options{Connect: url, Partitions: 2, GrowFrom: copyOf(t, folder)}).goOn(check)
	})
}

// The backups were written by format 1's release, from servers that it ran on copies of the folders.
func TestFormat1Backup(t *testing.T) {
	eachFixture(t, func(t *testing.T, folder string, check func(*rig)) { newRig(t, Options{}).restore(folder).goOn(check) })
	t.Run("site", func(t *testing.T) {
		newSite(t, "centre", nil).restore(siteFixtureDir + "-centre").goOn(func(r *rig) {
			r.publish(`<a n="9"/>`)
			for watcher := r.watch(client.WatchOptions{Subscription: "echo", FromStart: true}); string(r.next(watcher).XML) != `<b n="9"/>`; {
				t.Log("a result from before")
			}
		})
	})
}

// A dyingDialer's connections carry some changes to the state stream, and then nothing more.
type dyingDialer struct {
	changes atomic.Int64
	die     func()
}

type dyingConn struct {
	net.Conn
	*dyingDialer
}

func (d *dyingDialer) Dial(network, address string) (net.Conn, error) {
	conn, err := net.Dial(network, address)
	return dyingConn{conn, d}, err
}

func (c dyingConn) Write(data []byte) (int, error) {
	changes := bytes.Count(data, []byte("PUB "+wire.StatePrefix)) + bytes.Count(data, []byte("PURGE."+wire.StateStream))
	if c.changes.Add(-int64(changes)) < 0 {
		c.die()
		return len(data), nil
	}
	return c.Conn.Write(data)
}

func TestFormat1FolderIsMigratedAcrossAKill(t *testing.T) {
	eachFixture(t, func(t *testing.T, folder string, check func(*rig)) {
		for changes, isMigrated := int64(0), false; !isMigrated && !t.Failed(); changes++ {
			t.Run(fmt.Sprint("after ", changes), func(t *testing.T) {
				url := startNATS(t, natsserver.Options{JetStream: true, StoreDir: copyOf(t, folder)}).server.ClientURL()
				ctx, die := context.WithCancel(t.Context())
				dialer := &dyingDialer{die: die}
				dialer.changes.Store(changes)
				s, err := Start(ctx, Options{Connect: url, Retention: forGood, ConnectOptions: []nats.Option{nats.SetCustomDialer(dialer)}})
				if isMigrated = err == nil; isMigrated {
					dialer.changes.Store(math.MaxInt32)
					_ = s.Stop() // It may have lost a snapshot to the dialer.
				} else if !errors.Is(err, context.Canceled) {
					t.Fatal(err)
				}
				newRig(t, Options{Connect: url}).goOn(check)
			})
		}
	})
}
