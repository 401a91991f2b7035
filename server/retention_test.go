package server

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

func (r *rig) tryPublish(xml string) error {
	_, err := r.api.Publish(r.context(), client.Document{Subject: "xml.in", XML: []byte(xml)})
	if err != nil && !errors.Is(err, client.ErrFull) {
		r.t.Fatal(err)
	}
	return err
}

func TestARefusalIsFullEvenIfThereIsRoomAgain(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{Connect: startNATS(t, natsserver.Options{JetStream: true}).server.ClientURL()})
	// The status says that there is room, and the stream is as it was before that.
	r.must(r.server.link.Configure(r.context(), wire.LogStream, func(config *jetstream.StreamConfig) {
		config.Subjects = []string{wire.LogPrefix + ">"}
	}))
	for subject, isFull := range map[string]bool{"xml.in": true, "other.in": false} {
		_, err := r.api.Publish(r.context(), client.Document{Subject: subject, XML: []byte("<a/>")})
		if err == nil || errors.Is(err, client.ErrFull) != isFull {
			t.Errorf("%s: %v", subject, err)
		}
	}
}

func TestFullLog(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{MaxBytes: minMaxBytes, MaxOutBytes: 1 << 20, HTTP: "127.0.0.1:0"})
	r.subscribe("echo", echoQuery)
	release := r.holdEngine()
	var want []string
	for r.tryPublish(fmt.Sprintf(`<a n="%d"/>`, len(want))) == nil {
		want = append(want, fmt.Sprintf(`<b n="%d"/>`, len(want)))
	}
	r.wantOutput("the log has reached --max-bytes")

	last, added := r.state(wire.LogStream).Last, make(chan error)
	go func() {
		_, err := r.api.PutSubscription(t.Context(), "paid", paidQuery)
		added <- err
	}()
	servertest.Eventually(t, "the command is in the log", func() bool { return r.state(wire.LogStream).Last > last })
	if status, _ := r.get("/readyz", ""); status != http.StatusServiceUnavailable || r.tryPublish("<a/>") == nil {
		t.Errorf("a document took the room for commands, or /readyz gave %d", status)
	}
	release()
	r.must(<-added)

	servertest.Eventually(t, "there is room again", func() bool { return r.tryPublish(`<a n="last"/>`) == nil })
	r.wantStored(append(want, `<b n="last"/>`)...)
}

func TestPublisherTellsOfDocumentsStoredAfterARefusal(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{MaxBytes: minMaxBytes})
	publisher := r.api.Publisher()
	for _, size := range []int{1, minMaxBytes, 1, 1} {
		r.must(publisher.Publish(r.context(), client.Document{Subject: "xml.in", XML: []byte("<a/>" + strings.Repeat(" ", size))}))
	}
	err := publisher.Flush(r.context())
	wantError(t, err, "of the 2 sent after it, 2 are known to be stored")
	if !errors.Is(err, client.ErrFull) || !strings.HasPrefix(err.Error(), "document 2:") || publisher.Acknowledged() != 3 {
		t.Errorf("%d are acknowledged, with %v", publisher.Acknowledged(), err)
	}
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("free room is not known on this system")
	}
	r := startRig(t, Options{Subscriptions: map[string]string{"unpaid": unpaidQuery("500ms")}})
	r.publish(`<order id="1"/>`)
	r.options.MinFreeBytes = math.MaxInt64 / 2
	r.restart()
	servertest.Eventually(t, "documents are refused", func() bool { return r.tryPublish("<other/>") != nil })
	r.subscribe("echo", echoQuery)
	r.next(r.watch(client.WatchOptions{FromStart: true}))
	r.options.MinFreeBytes = 0
	r.restart()
	r.publish(`<a n="1"/>`)
	r.wantStored(`<unpaid id="1"/>`, `<b n="1"/>`)
}

func TestRetentionBySizeKeepsWhatRecoveryNeeds(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{MaxBytes: 64 << 10, SnapshotInterval: 20 * time.Millisecond})
	r.subscribe("paid", paidQuery)
	filler := "<other>" + strings.Repeat("x", 2000) + "</other>"
	var want []string
	for n := range 4 {
		for _, xml := range []string{fmt.Sprintf(`<order id="%d"/>`, n), filler} {
			for range 1 + len(xml)/50 {
				servertest.Eventually(t, "there is room", func() bool { return r.tryPublish(xml) == nil })
			}
		}
		r.abort()
		r.start()
		want = append(want, fmt.Sprintf(`<paid id="%d"/>`, n))
	}
	for n := range want {
		servertest.Eventually(t, "there is room", func() bool { return r.tryPublish(fmt.Sprintf(`<pay id="%d"/>`, n)) == nil })
	}
	r.wantStored(want...)
}

func TestLowerLimitDropsNoUnreadInput(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{})
	r.subscribe("echo", echoQuery)
	r.stop()
	r.offline(func(l *durable.Link) {
		for n := range 1000 {
			servertest.AppendToLog(t, l, document(fmt.Sprintf(`<a n="%d"/>`, n)))
		}
	})
	r.options.MaxBytes, r.options.MaxOutBytes = minMaxBytes, 1<<20
	r.start()
	servertest.Eventually(t, "there is room", func() bool { return r.tryPublish(`<other/>`) == nil })
	if n, size := len(r.stored()), r.state(wire.LogStream).Bytes; n != 1000 || size > minMaxBytes {
		t.Errorf("%d results are stored, and the log has %d bytes", n, size)
	}
}

func TestRetentionByAge(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{Retention: 50 * time.Millisecond, SnapshotInterval: 20 * time.Millisecond})
	r.subscribe("paid", paidQuery)
	r.publishMany(`<order id="%d"/>`, 1, 3)
	last := r.publish(`<pay id="1"/>`)
	r.settle()
	servertest.Eventually(t, "documents and results are gone", func() bool {
		return r.state(wire.LogStream).First > last && r.state(wire.OutStream).Messages == 0
	})
	r.abort()
	r.options.Retention = 0
	r.start()
	r.publish(`<pay id="2"/>`)
	r.wantStored(`<paid id="2"/>`)
	if n := len(r.manifests(r.server.link)); n > 3 {
		t.Errorf("%d snapshots are stored", n)
	}
}
