package core

import (
	"slices"
	"strings"
	"sync"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/interval"
)

func (t *timeline) times() []*interval.Time {
	return []*interval.Time{&t.greatest, &t.arrived, &t.floor, &t.latestStep}
}

func (l *laneTimes) times() []*interval.Time {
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
func (t *timeline) write(c *Capture) {
	writeTimes(&c.head, t.times()...)
	writeTimes(&c.head, &t.forgotten)
	// Every lane is in one of these, and copying them is far quicker than going through the map.
	f := &frozenLanes{lanes: slices.Grow(slices.Clone(t.touched), len(t.lanes)), before: map[*lane]laneTimes{}}
	for _, queue := range [...]int{runnable, lagging, expiring} {
		for _, item := range t.queues[queue].items {
			f.lanes = append(f.lanes, item.lane)
		}
	}
	if c.freeze != nil {
		t.frozen, c.timelines = f, append(c.timelines, f)
	}
	c.part(f)
}

// frozenLanes are the lanes of a timeline as they were at a capture.
type frozenLanes struct {
	lanes []*lane
	mutex sync.Mutex
	// before has the times of those that have changed since. It is nil after the capture's end.
	before map[*lane]laneTimes
}

// preserve comes before any change to a lane's times.
func (t *timeline) preserve(l *lane) {
	f := t.frozen
	if f == nil {
		return
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if _, isKept := f.before[l]; f.before == nil {
		t.frozen = nil
	} else if !isKept {
		f.before[l] = l.laneTimes
	}
}

func (f *frozenLanes) timesOf(l *lane) laneTimes {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if times, hasChanged := f.before[l]; hasChanged {
		return times
	}
	return l.laneTimes
}

func (f *frozenLanes) thaw() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.lanes, f.before = nil, nil
}

func (f *frozenLanes) Encode(w *event.Encoder) {
	slices.SortFunc(f.lanes, func(a, b *lane) int { return strings.Compare(a.key, b.key) })
	f.lanes = slices.Compact(f.lanes)
	w.Count(len(f.lanes))
	for _, l := range f.lanes {
		times := f.timesOf(l)
		w.String(l.key)
		writeTimes(w, times.times()...)
		w.MaySpill()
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
