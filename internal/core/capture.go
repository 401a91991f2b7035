package core

import (
	"encoding/binary"
	"hash/crc32"
	"io"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/state"
)

// A Capture is a snapshot that has yet to be written. Taking one costs little for each subscription, and nothing for each
// stored occurrence. Any one goroutine can then write it, more than once, while the engine goes on. It must be closed.
type Capture struct {
	// head has the small fields, which were written at once, and holes what is to go between them.
	head  event.Encoder
	holes []hole
	// freeze is nil if all is written at once.
	freeze    *state.Freeze
	timelines []*frozenLanes
}

// A hole is filled with its part or, if it has none, its text.
type hole struct {
	at   int
	text string
	part interface{ Encode(*event.Encoder) }
}

// Capture returns the engine's state as it is now. While an earlier one is open, that takes as long as writing it.
func (e *Engine) Capture() *Capture {
	c := &Capture{freeze: e.space.Freeze()}
	e.write(c)
	return c
}

// text writes a string that never changes.
func (c *Capture) text(text string) {
	if c.freeze == nil {
		c.head.String(text)
	} else {
		c.holes = append(c.holes, hole{at: len(c.head.Bytes), text: text})
	}
}

// part writes something that never changes.
func (c *Capture) part(part interface{ Encode(*event.Encoder) }) {
	if c.freeze == nil {
		part.Encode(&c.head)
	} else {
		c.holes = append(c.holes, hole{at: len(c.head.Bytes), part: part})
	}
}

func (c *Capture) account(a *state.Account) {
	if c.freeze == nil {
		a.Encode(&c.head)
	} else {
		c.part(c.freeze.Add(a))
	}
}

// WriteTo writes the snapshot in pieces.
func (c *Capture) WriteTo(to io.Writer) (n int64, err error) {
	var sum uint32
	w := &event.Encoder{}
	w.Spill = func() {
		if err == nil {
			sum, n = crc32.Update(sum, castagnoli, w.Bytes), n+int64(len(w.Bytes))
			_, err = to.Write(w.Bytes)
		}
		w.Bytes = w.Bytes[:0]
	}
	from := 0
	for _, h := range c.holes {
		w.Bytes, from = append(w.Bytes, c.head.Bytes[from:h.at]...), h.at
		if h.part != nil {
			h.part.Encode(w)
		} else {
			w.String(h.text)
		}
		w.MaySpill()
		if err != nil {
			return n, err
		}
	}
	w.Bytes = append(w.Bytes, c.head.Bytes[from:]...)
	w.Spill()
	w.Bytes = binary.BigEndian.AppendUint32(w.Bytes, sum)
	w.Spill()
	return n, err
}

// Close lets the engine free and reuse what it has dropped since the capture.
func (c *Capture) Close() {
	for _, lanes := range c.timelines {
		lanes.thaw()
	}
	if c.freeze != nil {
		c.freeze.Thaw()
	}
	*c = Capture{}
}
