package eventgraph_test

import (
	"cmp"
	"slices"
)

// documentTime is the order of steps under AT. It tries every second of the arrival clock twice: at it, and just after.
// So its clocks count half seconds.
type documentTime struct {
	halves   int
	queue    []waiter
	clock    estimate
	floor    int
	keys     map[string]*keyTime
	lastStep int
	// stepKeys are the keys that take the current step.
	stepKeys []string
}

// An estimate is the greatest f so far, and when it came.
type estimate struct{ greatest, broughtAt int }

type keyTime struct {
	estimate
	lastStep, slowUntil, horizon int
}

// A waiter is what one element has for one key, or a timer.
type waiter struct {
	key string
	// rank puts the ends of periods before the events of their time, and deadlines after.
	time, rank  int
	member      member
	timer       *timer
	isStraggler bool
}

func (n *node) longestDuration() int {
	longest := max(n.window, n.length)
	for _, g := range n.guards {
		longest = max(longest, g.length)
	}
	for _, child := range n.children() {
		longest = max(longest, child.longestDuration())
	}
	return longest
}

func (q *query) span() int { return cmp.Or(q.top.longestDuration(), 3600) }

func (q *query) keyOf(o *occurrence) string {
	common := q.blocks[0].keys
	for _, b := range q.blocks {
		common = intersection(common, b.keys)
	}
	return o.keyFor(common)
}

func (r *run) key(name string) *keyTime {
	if r.keys[name] == nil {
		r.keys[name] = &keyTime{}
	}
	return r.keys[name]
}

// timeFor returns the time by which the windows of o's key have passed.
func (r *run) timeFor(o *occurrence) int {
	if !r.onDocumentTime {
		return r.now.time
	}
	return r.key(r.keyOf(o)).lastStep
}

func (r *run) shows(e estimate) int { return 2*(e.greatest-e.broughtAt-r.late) + r.halves }

func (r *run) subscriptionClock() int {
	if r.clock.greatest == 0 {
		return 0
	}
	return max(r.floor, min(r.shows(r.clock), r.halves-2*r.late))
}

func (r *run) enqueue(doc *document) {
	clock, horizon := r.subscriptionClock(), r.lastStep-r.span()
	r.floor = clock
	for _, e := range doc.elements {
		m := member{element: e, document: doc, start: e.start, finish: e.finish}
		for _, name := range r.keysOf(m) {
			k := r.key(name)
			if k.slowUntil == 0 {
				k.horizon = horizon
			}
			if m.finish < max(k.lastStep, k.horizon) {
				r.transcript = noteLate(r.transcript)
				continue
			}
			w := waiter{key: name, time: m.finish, rank: 1, member: m, isStraggler: 2*m.finish < clock}
			if w.isStraggler {
				k.slowUntil = max(k.slowUntil, m.finish+r.span())
			}
			for _, e := range []*estimate{&r.clock, &k.estimate} {
				if m.finish > e.greatest {
					*e = estimate{m.finish, doc.finish}
				}
			}
			r.queue = append(r.queue, w)
		}
	}
	r.takeDue()
}

func (r *run) keysOf(m member) (keys []string) {
	for _, m.block = range r.blocks {
		for _, o := range r.occurrencesOf(m) {
			if key := r.keyOf(o); !slices.Contains(keys, key) {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

func (r *run) pass(arrival int) {
	for r.halves < 2*arrival {
		if r.halves++; len(r.queue)+len(r.timers) == 0 {
			r.halves = 2 * arrival
		}
		r.takeDue()
	}
}

func (r *run) isDue(w waiter) bool {
	k, time := r.key(w.key), 2*w.time+w.rank/2
	switch isSlow := k.slowUntil > 0; {
	case isSlow && w.isStraggler:
		return r.halves >= 2*(w.member.document.finish+r.late)
	case isSlow && w.timer != nil && r.shows(k.estimate) < time:
		return false
	}
	return r.subscriptionClock() >= time
}

// ready lists the first of each key, if it or an occurrence behind it is due.
func (r *run) ready() (ready []waiter) {
	all := slices.Clone(r.queue)
	for i, t := range r.timers {
		w := waiter{key: r.keyOf(t.entry.occurrence), time: t.time, rank: 2, timer: &r.timers[i]}
		if t.endsPeriod {
			w.rank = 0
		}
		all = append(all, w)
	}
	slices.SortStableFunc(all, func(a, b waiter) int { return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.rank, b.rank)) })
	for i, w := range all {
		isFirst := !slices.ContainsFunc(all[:i], func(other waiter) bool { return other.key == w.key })
		bringsOn := func(other waiter) bool { return other.key == w.key && other.timer == nil && r.isDue(other) }
		if isFirst && (r.isDue(w) || slices.ContainsFunc(all, bringsOn)) {
			ready = append(ready, w)
		}
	}
	return ready
}

func (r *run) takeDue() {
	for _, k := range r.keys {
		if r.shows(k.estimate) >= 2*k.slowUntil {
			k.slowUntil = 0
		}
	}
	for ready := r.ready(); len(ready) > 0; ready = r.ready() {
		first := ready[0]
		if first.timer == nil {
			ready = keep(ready, func(w waiter) bool { return w.member == first.member })
			r.queue = keep(r.queue, func(w waiter) bool { return !slices.Contains(ready, w) })
			r.beginStep(ready...)
			r.take(first.member)
			continue
		}
		t := *first.timer
		r.timers = keep(r.timers, func(other timer) bool { return other != t })
		if t.owner.detectsAt(t) {
			r.beginStep(first)
			r.fire(t)
		} else if t.owner.operator == session {
			t.owner.remove(t.owner.storedFor(t.entry.key))
		} else {
			t.owner.remove([]entry{t.entry})
		}
	}
}

func (r *run) beginStep(all ...waiter) {
	r.stepKeys = nil
	for _, w := range all {
		r.stepKeys = append(r.stepKeys, w.key)
		r.key(w.key).lastStep, r.lastStep = w.time, max(r.lastStep, w.time)
	}
}

// detectsAt reports whether a timer of d detects something, and so is a step.
func (d *detector) detectsAt(t timer) bool {
	if d.operator == every {
		return true
	}
	if d.operator == session {
		return len(d.storedFor(t.entry.key)) >= d.least
	}
	if !slices.Contains(d.stored, t.entry) || d.window > 0 && t.time-t.entry.start > d.window {
		return false
	}
	k := d.run.key(d.run.keyOf(t.entry.occurrence))
	defer func(before int) { k.lastStep = before }(k.lastStep)
	k.lastStep = t.time
	return d.operator == silence || d.applyGuards(t.entry.occurrence, d.gapAfter(t.entry.occurrence)) != nil
}
