package eventgraph_test

import (
	"cmp"
	"slices"
)

// A watcher is a guard and the occurrences of its operand, oldest first.
type watcher struct {
	guard
	input *detector
	seen  []*occurrence
}

// watch lets the guards see the current step.
func (d *detector) watch() {
	for _, w := range slices.Backward(d.watchers) {
		w.seen = append(w.seen, w.input.detect()...)
		limitWork(len(w.seen))
		if w.sign == "NOT" {
			continue
		}
		var kept []*occurrence
		keys := intersection(w.of.keys(), d.keys())
		w.seen = keep(w.seen, func(x *occurrence) bool { return !d.hasPassed(x) })
		for _, group := range groupBy(w.seen, func(x *occurrence) string { return x.keyFor(keys) }) {
			kept = append(kept, newest(group, d.last)...)
		}
		w.seen = keep(w.seen, func(x *occurrence) bool { return slices.Contains(kept, x) })
	}
}

// A gap tells whether a guard is to look at x.
type gap func(w *watcher, x *occurrence) bool

func (d *detector) inGap(w *watcher, o *occurrence, holds gap) []*occurrence {
	return keep(w.seen, func(x *occurrence) bool {
		isDropped := w.sign != "NOT" && d.hasPassed(x)
		return !isDropped && holds(w, x) && !shareElement(o, x) && fits(o, x, w.predicates)
	})
}

// applyGuards returns o with what the guards collect, or nil if one fails.
func (d *detector) applyGuards(o *occurrence, holds gap) *occurrence {
	result := o
	for _, w := range d.watchers {
		xs, isBroken := d.runAmong(w, o, d.inGap(w, o, holds))
		if isBroken || len(xs) < w.least || w.sign == "NOT" && len(xs) > 0 || w.sign == "+" && len(xs) == 0 {
			return nil
		}
		if len(xs) > 0 {
			result = combine(w.predicates, result, gather(xs...))
			result.keys = o.keys
		}
	}
	return result
}

// runAmong applies a guard's WHILE, and then its {n,m}.
func (d *detector) runAmong(w *watcher, o *occurrence, xs []*occurrence) (run []*occurrence, isBroken bool) {
	passes := func(run []*occurrence) bool {
		var rows []row
		for _, x := range run {
			rows = append(rows, passing(joinRows(o.rows, x.rows), w.predicates)[0])
		}
		return w.continues(rows)
	}
	for _, x := range xs {
		if longer := append(slices.Clip(run), x); w.tested == nil || passes(longer) {
			run = longer
		} else if d.operator == leading {
			run = []*occurrence{x}
		} else {
			isBroken = d.operator != waiting
			break
		}
	}
	if d.operator == leading || w.most == 0 {
		return newest(run, w.most), isBroken
	}
	return run[:min(len(run), w.most)], isBroken
}

// lookBack runs a guard that starts a chain.
func (d *detector) lookBack() []*occurrence {
	var found []*occurrence
	for _, b := range d.inputs[0].detect() {
		o := d.applyGuards(b, func(w *watcher, x *occurrence) bool {
			length := w.length
			if length == 0 {
				length = d.window
			}
			return x.first.time >= b.first.time-length && precedes(x, b)
		})
		if o != nil {
			found = append(found, o)
		}
	}
	d.watch()
	return found
}

// deadline returns the end of a guard's gap after a, or 0 if it cannot be read.
func (d *detector) deadline(w *watcher, a *occurrence) int {
	switch due, ok := a.rows[0][w.until]; {
	case ok:
		return max(due.value, a.finish)
	case w.until != "":
		return 0
	case w.length > 0:
		return a.finish + w.length
	}
	return a.start + d.window
}

func (d *detector) gapAfter(a *occurrence) gap {
	return func(w *watcher, x *occurrence) bool { return precedes(a, x) && x.finish <= d.deadline(w, a) }
}

// wait runs guards that end a chain.
func (d *detector) wait() []*occurrence {
	var found []*occurrence
	if e, ok := d.due(); ok {
		if o := d.applyGuards(e.occurrence, d.gapAfter(e.occurrence)); o != nil {
			o = gather(o)
			o.start, o.finish, o.last, o.waitedFrom = e.start, d.run.now.time, d.run.now, e.last
			found = append(found, o)
		}
	}
	d.watch()
	d.stored = keep(d.stored, func(a entry) bool {
		return !slices.ContainsFunc(d.watchers, func(w *watcher) bool {
			return w.sign == "NOT" && len(d.inGap(w, a.occurrence, d.gapAfter(a.occurrence))) > 0
		})
	})
	for _, a := range d.inputs[0].detect() {
		var deadlines []int
		for _, w := range d.watchers {
			deadlines = append(deadlines, d.deadline(w, a))
		}
		if slices.Min(deadlines) > 0 {
			e := entry{occurrence: a, key: a.allKeys()}
			d.store(e, d.capacity())
			d.run.setTimer(timer{time: slices.Max(deadlines), owner: d, entry: e})
		}
	}
	return found
}

// due removes and returns the entry that the current step is the timer of.
func (d *detector) due() (entry, bool) {
	t := d.run.timer
	if t == nil || t.owner != d || !slices.Contains(d.stored, t.entry) {
		return entry{}, false
	}
	d.remove([]entry{t.entry})
	return t.entry, true
}

// listen runs a silence.
func (d *detector) listen() []*occurrence {
	var found []*occurrence
	if e, ok := d.due(); ok {
		e.finish, e.last = d.run.now.time, d.run.now
		found = append(found, e.occurrence)
	}
	for _, x := range d.inputs[0].detect() {
		d.startSilence(x.keys)
	}
	return found
}

func (d *detector) startSilence(keys map[string]int) {
	now := d.run.now
	o := &occurrence{start: now.time, first: now, keys: keys, rows: []row{keyRow(keys)}}
	e := entry{occurrence: o, key: o.allKeys()}
	d.store(e, 1)
	d.run.setTimer(timer{time: now.time + d.length, owner: d, entry: e})
}

// start begins the silences that have no key, from right to left.
func (d *detector) start() {
	for i, input := range slices.Backward(d.inputs) {
		if i == 0 && d.operator != leading {
			d.startGuards()
		}
		input.start()
	}
	if d.operator == leading {
		d.startGuards()
	}
	if d.operator == silence && len(d.keys()) == 0 {
		d.startSilence(map[string]int{})
	}
}

func (d *detector) startGuards() {
	for _, w := range slices.Backward(d.watchers) {
		w.input.start()
	}
}

// tumble runs x* EVERY d, and x* OVER d EVERY hop.
func (d *detector) tumble() []*occurrence {
	var found []*occurrence
	now, hop := d.run.now, cmp.Or(d.hop, d.length)
	if t := d.run.timer; t != nil && t.owner == d {
		xs := d.storedFor(t.entry.key)
		d.remove(keep(xs, func(x entry) bool { return x.finish < now.time+hop-d.length }))
		o := gather(occurrencesIn(xs)...)
		o.start, o.finish, o.last = now.time-d.length, now.time, now
		found = append(found, o)
		if len(d.storedFor(t.entry.key)) > 0 {
			d.run.setTimer(timer{time: now.time + hop, endsPeriod: true, owner: d, entry: t.entry})
		}
	}
	for _, x := range d.inputs[0].detect() {
		end := (x.finish/hop + 1) * hop
		e := entry{occurrence: x, key: x.allKeys()}
		if d.hop == 0 {
			e.key += seconds(end).String()
		}
		if len(d.storedFor(e.key)) == 0 {
			d.run.setTimer(timer{time: end, endsPeriod: true, owner: d, entry: e})
		}
		d.store(e, d.last)
	}
	return found
}

// gatherSessions runs x* GAP d, and a {n,m} or a WHILE that stands alone. A timer's entry has the start of its session.
func (d *detector) gatherSessions() []*occurrence {
	var found []*occurrence
	r := d.run
	cancel := func(key string) (start int) {
		start = endOfTime
		r.timers = keep(r.timers, func(t timer) bool {
			if t.owner == d && t.entry.key == key {
				start = t.entry.start
			}
			return t.owner != d || t.entry.key != key
		})
		return start
	}
	end := func(key string) {
		xs := d.storedFor(key)
		d.remove(xs)
		cancel(key)
		if len(xs) >= max(d.least, 1) {
			o := gather(occurrencesIn(xs)...)
			o.finish, o.last = r.now.time, r.now
			found = append(found, o)
		}
	}
	if t := r.timer; t != nil && t.owner == d {
		end(t.entry.key)
	}
	for _, x := range keep(d.inputs[0].detect(), d.isInWindow) {
		key := x.allKeys()
		var rows []row
		for _, e := range d.storedFor(key) {
			rows = append(rows, e.rows[0])
		}
		if !d.continues(append(rows, x.rows[0])) {
			end(key)
		}
		whole := *x
		whole.start = min(x.start, cancel(key))
		d.store(entry{occurrence: x, key: key}, d.last)
		deadline := min(x.finish+cmp.Or(d.length, endOfTime), whole.start+cmp.Or(d.window, endOfTime))
		r.setTimer(timer{time: deadline, owner: d, entry: entry{occurrence: &whole, key: key}})
		if len(d.storedFor(key)) == d.most {
			end(key)
		}
	}
	return found
}

// slide runs x* OVER d.
func (d *detector) slide() []*occurrence {
	var found []*occurrence
	d.stored = keep(d.stored, func(x entry) bool { return x.finish >= d.run.timeFor(x.occurrence)-d.length })
	for _, x := range d.inputs[0].detect() {
		if !d.hasPassed(x) {
			d.store(entry{occurrence: x, key: x.allKeys()}, d.last)
			found = append(found, gather(occurrencesIn(d.storedFor(x.allKeys()))...))
		}
	}
	return found
}
