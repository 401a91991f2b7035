package placement

import "math"

// A choice is a set of items with gains and losses, some of which need others.
// The best subset is the near side of a minimum cut between the gains and the losses.
type choice struct {
	// Arcs come in pairs, each the other's reverse. Items 0 and 1 are the source and the sink.
	arcs []arc
	out  [][]int
}

type arc struct {
	to   int
	room float64
}

const source, sink = 0, 1

func newChoice() *choice { return &choice{out: make([][]int, 2)} }

// add returns a new item.
func (c *choice) add(gain float64) int {
	item := len(c.out)
	if c.out = append(c.out, nil); gain > 0 {
		c.connect(source, item, gain)
	} else if gain < 0 {
		c.connect(item, sink, -gain)
	}
	return item
}

func (c *choice) require(item, needed int) { c.connect(item, needed, math.Inf(1)) }

func (c *choice) connect(from, to int, room float64) {
	c.out[from], c.out[to] = append(c.out[from], len(c.arcs)), append(c.out[to], len(c.arcs)+1)
	c.arcs = append(c.arcs, arc{to, room}, arc{from, 0})
}

// best tells which items are in the smallest subset with the greatest gain.
func (c *choice) best() (isChosen []bool) {
	reached, by := make([]bool, len(c.out)), make([]int, len(c.out))
	for c.search(reached, by); reached[sink]; c.search(reached, by) {
		room := math.Inf(1)
		for at := sink; at != source; at = c.arcs[by[at]^1].to {
			room = min(room, c.arcs[by[at]].room)
		}
		for at := sink; at != source; at = c.arcs[by[at]^1].to {
			c.arcs[by[at]].room -= room
			c.arcs[by[at]^1].room += room
		}
	}
	return reached
}

// search goes breadth first along the arcs with room, and notes by which it reached each item.
func (c *choice) search(reached []bool, by []int) {
	clear(reached)
	reached[source] = true
	for queue := []int{source}; len(queue) > 0 && !reached[sink]; queue = queue[1:] {
		for _, i := range c.out[queue[0]] {
			if a := c.arcs[i]; a.room > 0 && !reached[a.to] {
				reached[a.to], by[a.to], queue = true, i, append(queue, a.to)
			}
		}
	}
}
