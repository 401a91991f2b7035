package server

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/partition"
)

// BenchmarkSnapshot reports how long the engine is held for a snapshot of a million open matches.
func BenchmarkSnapshot(b *testing.B) {
	r := startRig(b, Options{SnapshotInterval: time.Hour, Subscriptions: map[string]string{"paid": paidQuery}})
	for first := 0; first < 1e6; first += 1e5 {
		r.publishMany(`<order id="%08d"/>`, first, first+1e5)
	}
	r.settle()
	var size int
	for b.Loop() {
		r.must(r.server.node.BetweenRounds(b.Context(), 0, func(p *partition.Partition) { size = len(p.Snapshot()) }))
	}
	b.ReportMetric(float64(size)/1e6, "MB")
	r.stop()
	began := time.Now()
	r.start()
	b.ReportMetric(time.Since(began).Seconds(), "s-to-recover")
}

// BenchmarkPipeline sends documents of 600 bytes over loopback, and waits until each one's result is stored.
func BenchmarkPipeline(b *testing.B) {
	r := startRig(b, Options{Subscriptions: map[string]string{"echo": echoQuery}})
	padding := strings.Repeat("<line>some text of a line</line>", 18)
	publisher := r.api.Publisher()
	b.ResetTimer()
	for n := range b.N {
		if err := publisher.Publish(b.Context(), client.Document{Subject: "xml.in", XML: fmt.Appendf(nil, `<a n="%d">%s</a>`, n, padding)}); err != nil {
			b.Fatal(err)
		}
	}
	r.must(publisher.Flush(b.Context()))
	r.settle()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "documents/s")
}
