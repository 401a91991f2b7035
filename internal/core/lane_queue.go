package core

import (
	"slices"

	"github.com/exmlql/exmlqld/interval"
)

// The queues of a timeline. A lane can be in several at once.
const (
	// runnable has the lanes whose next alarm waits only for the subscription's clock, by that alarm.
	runnable = iota
	// overtaken has the other lanes, if they hold a punctual occurrence, by its time.
	overtaken
	// pausing has the slow lanes, by the moment at which the arrival clock next changes something for them.
	pausing
	// lagging has the slow lanes, by the earliest time at which they can still take a step.
	lagging
	// expiring has the lanes that are not slow, by when the horizon next takes something from them.
	expiring
	queueCount
)

// A laneQueue is a heap in which a lane can be moved.
type laneQueue struct {
	number int
	items  []queued
}

type queued struct {
	time interval.Time
	rank uint64
	lane *lane
}

// first returns the least item. If there is none, it has no lane and the time interval.Latest.
func (q *laneQueue) first() queued {
	if len(q.items) == 0 {
		return queued{time: interval.Latest}
	}
	return q.items[0]
}

// set adds or moves l, or takes it out if the time is interval.Latest.
func (q *laneQueue) set(l *lane, time interval.Time, rank uint64) {
	item, at := queued{time, rank, l}, int(l.places[q.number])-1
	switch {
	case at < 0 && time == interval.Latest:
	case at < 0:
		q.items = append(q.items, item)
		q.place(len(q.items)-1, item)
	case time == interval.Latest:
		last := q.items[len(q.items)-1]
		q.items = slices.Delete(q.items, len(q.items)-1, len(q.items))
		l.places[q.number] = 0
		if at < len(q.items) {
			q.place(at, last)
		}
	case q.items[at] != item:
		q.place(at, item)
	}
}

// before ends with the key, so that the order does not depend on how the heap was built.
func (a *queued) before(b *queued) bool {
	if a.time != b.time {
		return a.time < b.time
	} else if a.rank != b.rank {
		return a.rank < b.rank
	}
	return a.lane.key < b.lane.key
}

// place puts an item in the hole at, or as far up or down from there as the order demands. A node has four children.
func (q *laneQueue) place(at int, item queued) {
	for at > 0 && item.before(&q.items[(at-1)/4]) {
		q.put(at, q.items[(at-1)/4])
		at = (at - 1) / 4
	}
	for first := 4*at + 1; first < len(q.items); first = 4*at + 1 {
		least := first
		for child := first + 1; child < min(first+4, len(q.items)); child++ {
			if q.items[child].before(&q.items[least]) {
				least = child
			}
		}
		if !q.items[least].before(&item) {
			break
		}
		q.put(at, q.items[least])
		at = least
	}
	q.put(at, item)
}

func (q *laneQueue) put(at int, item queued) {
	q.items[at], item.lane.places[q.number] = item, int32(at+1)
}
