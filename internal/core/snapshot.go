package core

import (
	"encoding/binary"
	"hash/crc32"
	"maps"
	"slices"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/table"
)

// A snapshot is the magic, the format as one byte, the body, and a CRC-32C of all before it.
// Subscriptions are stored as text, and their state by the names of stores and variables.
const (
	snapshotMagic  = "EXMLQLSNAP"
	snapshotFormat = 2
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// AppendSnapshot appends all of the engine's state to dst. Restore reads it, in this release and in every later one.
func (e *Engine) AppendSnapshot(dst []byte) []byte {
	c := &Capture{}
	c.head.Bytes = dst
	e.write(c)
	return binary.BigEndian.AppendUint32(c.head.Bytes, crc32.Checksum(c.head.Bytes[len(dst):], castagnoli))
}

func (e *Engine) write(c *Capture) {
	w := &c.head
	w.Bytes = append(append(w.Bytes, snapshotMagic...), snapshotFormat)
	limits := e.config.Limits.fields()
	w.Count(len(limits))
	for _, limit := range limits {
		w.Count(*limit)
	}
	w.Int(int64(e.now))
	for _, counter := range e.counters() {
		w.Uint(*counter)
	}
	w.Uint(e.stats.Controls)
	e.outage.write(w)
	e.writeTables(c)
	c.account(e.orphans)
	w.Count(e.subscriptions.Len())
	stems := map[*stem]int{}
	e.subscriptions.Scan(func(s *subscription) bool {
		s.write(c, stems)
		return true
	})
}

func (e *Engine) counters() []*uint64 {
	return []*uint64{&e.steps, &e.stats.Documents, &e.stats.Results, &e.stats.SetAside, &e.stats.Faults}
}

func (e *Engine) writeTables(c *Capture) {
	c.head.Count(len(e.tables))
	for _, name := range slices.Sorted(maps.Keys(e.tables)) {
		entries := make(tableEntries, 0, e.tables[name].Len())
		e.tables[name].From("", func(entry *table.Entry) bool {
			entries = append(entries, entry)
			return true
		})
		c.head.String(name)
		c.part(entries)
	}
}

type tableEntries []*table.Entry

func (entries tableEntries) Encode(w *event.Encoder) {
	w.Count(len(entries))
	for _, entry := range entries {
		w.String(entry.Key)
		w.Blob(entry.Source.Bytes)
		w.Uint(entry.Source.Base)
		w.MaySpill()
	}
}

func (s *subscription) write(c *Capture, stems map[*stem]int) {
	c.head.String(s.Name)
	c.text(s.Text)
	c.head.Uint(s.howItRuns())
	if s.graft != nil {
		c.head.String(s.graft.part.Path)
		s.graft.stem.write(c, stems)
	}
	s.writeState(c)
}

// write writes the stem the first time, and after that its number.
func (t *stem) write(c *Capture, numbers map[*stem]int) {
	w := &c.head
	if number, known := numbers[t]; known {
		w.Count(number)
		return
	}
	w.Count(len(numbers))
	numbers[t] = len(numbers)
	w.String(t.Text)
	w.String(t.part.Path)
	c.account(t.account)
}

func (s *subscription) writeState(c *Capture) {
	w := &c.head
	w.Uint(s.results)
	w.Uint(s.setAside)
	for i := range s.uses {
		w.Uint(s.matches(i))
	}
	all := s.allFaults()
	if w.Uint(all.count); all.count > 0 {
		w.String(all.problem)
		w.Blob(all.sample)
		all.reported.write(w)
	}
	if s.timeline != nil {
		s.timeline.write(c)
	}
	hasState := s.account != nil && !s.account.IsEmpty()
	w.Bool(hasState)
	if hasState {
		c.account(s.account)
	}
}
