package sitenet

import (
	"errors"
	"hash/crc32"
	"testing"
	"time"
)

func TestPiecesMakeTheirFrame(t *testing.T) {
	frame, a := []byte("\x01 a frame in pieces"), assembly{}
	for _, step := range []struct {
		sender   string
		from, to int
		isWhole  bool
		err      error
	}{
		{sender: "x", from: 4, to: 8, err: errPieceLost},
		{sender: "x", from: 0, to: 4},
		{sender: "x", from: 4, to: 12},
		{sender: "y", from: 0, to: len(frame), isWhole: true},
		{sender: "x", from: 4, to: 8}, // sent again, and shorter
		{sender: "x", from: 12, to: len(frame), err: errPieceLost},
		{sender: "x", from: 8, to: len(frame), isWhole: true},
		{sender: "x", from: 8, to: len(frame), isWhole: true},
	} {
		got, err := a.take(step.sender, cutPiece(frame, crc32.ChecksumIEEE(frame), step.from, step.to))
		if !errors.Is(err, step.err) || step.isWhole && string(got) != string(frame) || !step.isWhole && got != nil {
			t.Fatalf("%+v gives %q, %v", step, got, err)
		}
	}
}

func TestPaceSuitsTheLink(t *testing.T) {
	for _, link := range []struct {
		bytesPerSecond int
		latency        time.Duration
	}{{2_000, 50 * time.Millisecond}, {8_000, 0}, {64_000, 600 * time.Millisecond}, {100e6, time.Millisecond}} {
		var p pace
		sending := func(bytes int) time.Duration {
			return time.Duration(bytes) * time.Second / time.Duration(link.bytesPerSecond)
		}
		p.crossed(100, link.latency+sending(100))
		for range 20 {
			p.crossed(p.size(), link.latency+sending(p.size()))
		}
		if took := sending(p.size()); took < link.latency || took > 3*link.latency+time.Second {
			t.Errorf("on %+v a piece takes %v to send", link, took)
		}
	}
}
