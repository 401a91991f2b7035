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
	w := &event.Encoder{}
	w.Bytes = append(append(dst, snapshotMagic...), snapshotFormat)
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
	e.writeTables(w)
	e.orphans.Encode(w)
	w.Count(e.subscriptions.Len())
	stems := map[*stem]int{}
	e.subscriptions.Scan(func(s *subscription) bool {
		s.write(w, stems)
		return true
	})
	return binary.BigEndian.AppendUint32(w.Bytes, crc32.Checksum(w.Bytes[len(dst):], castagnoli))
}

func (e *Engine) counters() []*uint64 {
	return []*uint64{&e.steps, &e.stats.Documents, &e.stats.Results, &e.stats.SetAside, &e.stats.Faults}
}

func (e *Engine) writeTables(w *event.Encoder) {
	w.Count(len(e.tables))
	for _, name := range slices.Sorted(maps.Keys(e.tables)) {
		w.String(name)
		w.Count(e.tables[name].Len())
		e.tables[name].From("", func(entry *table.Entry) bool {
			w.String(entry.Key)
			w.Blob(entry.Source.Bytes)
			w.Uint(entry.Source.Base)
			return true
		})
	}
}

func (s *subscription) write(w *event.Encoder, stems map[*stem]int) {
	w.String(s.Name)
	w.String(s.Text)
	if w.Uint(s.howItRuns()); s.graft != nil {
		w.String(s.graft.part.Path)
		s.graft.stem.write(w, stems)
	}
	s.writeState(w)
}

// write writes the stem the first time, and after that its number.
func (t *stem) write(w *event.Encoder, numbers map[*stem]int) {
	if number, known := numbers[t]; known {
		w.Count(number)
		return
	}
	w.Count(len(numbers))
	numbers[t] = len(numbers)
	w.String(t.Text)
	w.String(t.part.Path)
	t.account.Encode(w)
}

func (s *subscription) writeState(w *event.Encoder) {
	w.Uint(s.results)
	w.Uint(s.setAside)
	for i := range s.uses {
		w.Uint(s.uses[i].matches())
	}
	all := s.allFaults()
	if w.Uint(all.count); all.count > 0 {
		w.String(all.problem)
		w.Blob(all.sample)
		all.reported.write(w)
	}
	if s.timeline != nil {
		s.timeline.write(w)
	}
	hasState := s.account != nil && !s.account.IsEmpty()
	if w.Bool(hasState); hasState {
		s.account.Encode(w)
	}
}
