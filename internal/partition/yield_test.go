package partition

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
)

func TestTimersYieldToAnotherLane(t *testing.T) {
	o := &owner{Partition: New(core.Share{Count: 1})}
	o.Sink = o
	var log []journal.Entry
	add := func(second int64, message wire.Message) {
		log = append(log, decode(wire.Position{Sequence: uint64(len(log) + 1), Time: time.Unix(second, 0)}, message))
	}
	put := func(name, text string) {
		add(1, journal.Record{Kind: journal.PutSubscription, Name: name, Body: []byte(text)}.Message())
	}
	put("slow", twoBlocks+`#A ; NOT #B FOR 1s CONSTRUCT <x/>`)
	put("urgent", `WHERE <c/> PRIORITY 5`)
	add(1, wire.Message{Subject: "xml.in", Data: []byte("<r>" + strings.Repeat(`<a k="1" j="1"/>`, 100) + "</r>")})
	add(9, wire.Message{Subject: "xml.in", Data: []byte("<c/>")})
	apply := func(l *Lane, entry int) {
		t.Helper()
		_, err := l.Apply(&log[entry])
		_, moveErr := o.Rearrange()
		if err != nil || moveErr != nil {
			t.Fatal(err, moveErr)
		}
	}
	apply(o.lanes[0], 0)
	apply(o.lanes[0], 1)
	slow, urgent := o.LaneOf("slow"), o.LaneOf("urgent")
	apply(slow, 2)
	apply(urgent, 2)
	apply(slow, 3)
	if !slow.IsAmid() || o.CanCapture() || slow.Position().Sequence != 3 {
		t.Fatalf("the lane has got to %d in one call", slow.Position().Sequence)
	}
	apply(urgent, 3)
	for slow.IsAmid() {
		apply(slow, 3)
	}
	place := slices.IndexFunc(o.sent, func(m Message) bool { return m.ID.Subscription == "urgent" })
	if last := o.sent[len(o.sent)-1].ID; len(o.sent) != 101 || place != timersAtOnce || last.Cause != 4 || last.Ordinal != 99 {
		t.Errorf("the urgent result is number %d of %d, and the last is %v", place, len(o.sent), last)
	}
}
