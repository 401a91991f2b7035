package core

import (
	"maps"
	"slices"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/interval"
)

func (t *timeline) times() []*interval.Time {
	return []*interval.Time{&t.greatest, &t.arrived, &t.floor, &t.latestStep}
}

func (l *lane) times() []*interval.Time {
	return []*interval.Time{&l.own.greatest, &l.own.arrived, &l.lastStep, &l.slowUntil, &l.horizon}
}

func writeTimes(w *event.Encoder, times ...*interval.Time) {
	for _, t := range times {
		w.Int(int64(*t))
	}
}

func readTimes(r *event.Decoder, times ...*interval.Time) {
	for _, t := range times {
		*t = interval.Time(r.Int())
	}
}

// write leaves out the lanes' entries, which are the account's.
func (t *timeline) write(w *event.Encoder) {
	writeTimes(w, t.times()...)
	writeTimes(w, &t.forgotten)
	w.Count(len(t.lanes))
	for _, key := range slices.Sorted(maps.Keys(t.lanes)) {
		w.String(key)
		writeTimes(w, t.lanes[key].times()...)
	}
}

func (t *timeline) read(r *event.Decoder) {
	readTimes(r, t.times()...)
	if r.Format == 1 {
		// It knew only the last step of all keys together, which may thus have been any key's.
		t.forgotten = t.latestStep
		return
	}
	readTimes(r, &t.forgotten)
	for range r.Count() {
		readTimes(r, t.touch(r.Blob()).times()...)
	}
}
