package core

import (
	"cmp"
	"container/heap"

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
		l.places[q.number] = int32(len(q.items))
		heap.Fix(q, len(q.items)-1)
	case time == interval.Latest:
		heap.Remove(q, at)
	case q.items[at] != item:
		q.items[at] = item
		heap.Fix(q, at)
	}
}

func (q *laneQueue) Len() int { return len(q.items) }

// Less ends with the key, so that the order does not depend on how the heap was built.
func (q *laneQueue) Less(i, j int) bool {
	a, b := &q.items[i], &q.items[j]
	if order := cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.rank, b.rank)); order != 0 {
		return order < 0
	}
	return a.lane.key < b.lane.key
}

func (q *laneQueue) Swap(i, j int) {
	q.items[i], q.items[j] = q.items[j], q.items[i]
	q.items[i].lane.places[q.number], q.items[j].lane.places[q.number] = int32(i+1), int32(j+1)
}

// Push is not used, as it would allocate: set appends.
func (q *laneQueue) Push(any) { panic("core: Push on a laneQueue") }

func (q *laneQueue) Pop() any {
	last := len(q.items) - 1
	q.items[last].lane.places[q.number] = 0
	q.items[last], q.items = queued{}, q.items[:last]
	return nil
}
