package eventgraph_test

import (
	"cmp"
	"slices"
)

// A detector is a node and what it remembers.
type detector struct {
	*node
	run          *run
	window, last int
	context      string
	inputs       []*detector // for the operands
	watchers     []*watcher  // for the guards

	stored  []entry        // oldest first
	barrier map[string]int // for each key, the step of the last EXCLUSIVE detection
}

type entry struct {
	*occurrence
	side int
	key  string
}

// newDetector hands down the window, LAST and context of the node above.
func newDetector(r *run, n *node, window, last int, context string) *detector {
	d := &detector{
		node: n, run: r, barrier: map[string]int{},
		window: cmp.Or(n.window, window), last: cmp.Or(n.last, last), context: cmp.Or(n.context, context),
	}
	below := d.context
	if below == "EXCLUSIVE" {
		below = "CONTINUOUS"
	}
	for _, g := range n.guards {
		d.watchers = append(d.watchers, &watcher{guard: g, input: newDetector(r, g.of, d.window, d.last, below)})
	}
	if n.operator == "|" || n.operator == waiting || n.operator == leading {
		below = d.context
	}
	for _, operand := range n.operands {
		d.inputs = append(d.inputs, newDetector(r, operand, d.window, d.last, below))
	}
	return d
}

// detect returns what the node detects at the current step.
func (d *detector) detect() []*occurrence {
	if d.operator == leaf {
		return d.run.occurrencesOfBlock(d.block)
	}
	d.stored = keep(d.stored, func(e entry) bool { return d.keepsAll() || !d.hasPassed(e.occurrence) })
	var found []*occurrence
	switch d.operator {
	case "|":
		found = d.inputs[1].detect()
		found = append(found, d.inputs[0].detect()...)
	case repeated:
		found = d.repeat()
	case waiting:
		found = d.wait()
	case leading:
		found = d.lookBack()
	case silence:
		found = d.listen()
	case every:
		found = d.tumble()
	case session:
		found = d.gatherSessions()
	case over:
		found = d.slide()
	default:
		found = d.pair()
	}
	limitWork(len(found) + len(d.stored))
	return keep(found, d.isInWindow)
}

// keepsAll reports whether only its timers take out what it stores.
func (d *detector) keepsAll() bool { return d.operator == every || d.operator == session }

func (d *detector) isInWindow(o *occurrence) bool {
	return d.window == 0 || o.finish-o.start <= d.window
}

func (d *detector) hasPassed(o *occurrence) bool {
	return d.window > 0 && d.run.timeFor(o)-o.start > d.window
}

// store adds an entry, and keeps only the newest few of its side and key.
func (d *detector) store(e entry, few int) {
	if !d.keepsAll() && d.hasPassed(e.occurrence) {
		return
	}
	d.stored = append(d.stored, e)
	same := keep(d.stored, func(other entry) bool { return other.side == e.side && other.key == e.key })
	d.remove(same[:len(same)-len(newest(same, few))])
}

func (d *detector) remove(entries []entry) {
	d.stored = keep(d.stored, func(e entry) bool { return !slices.Contains(entries, e) })
}

func (d *detector) storedFor(key string) []entry {
	return keep(d.stored, func(e entry) bool { return e.key == key })
}

func (d *detector) isBarred(e entry) bool {
	barrier, ok := d.barrier[e.key]
	return ok && e.first.number <= barrier
}

func (d *detector) isOrdered() bool {
	return d.operator != "AND" && d.operator != "||" && d.operator != anyOf
}

// pair runs a pairing node for one step, from its rightmost side to its leftmost.
func (d *detector) pair() []*occurrence {
	var found []*occurrence
	completedAt := map[string]int{}
	usesStepOnce := d.context == "CHRONICLE" || d.context == "CUMULATIVE" || d.context == "EXCLUSIVE"
	for side, input := range slices.Backward(d.inputs) {
		if side == 0 {
			d.watch()
		}
		for _, o := range input.detect() {
			if side == 2 && d.operator == inside {
				d.store(entry{o, side, o.keyFor(intersection(d.operands[2].keys(), keysOfAny(d.operands[:2], (*node).keys)))}, d.last)
				continue
			}
			e := entry{o, side, o.keyFor(d.storeKeys())}
			if at, ok := completedAt[e.key]; ok && at != side && usesStepOnce || d.isBarred(e) {
				continue
			}
			detections := d.offer(e)
			if len(detections) > 0 {
				completedAt[e.key] = side
			}
			found = append(found, detections...)
		}
	}
	return found
}

func (d *detector) storeKeys() []string {
	if d.operator == inside {
		return sharedKeys(d.operands[:2])
	}
	return sharedKeys(d.operands)
}

// offer is the table of parameter contexts.
func (d *detector) offer(e entry) []*occurrence {
	var candidates [][]entry
	if !d.isOrdered() || e.side == 1 {
		candidates = d.candidates(e)
	}
	if d.context == "CHRONICLE" || d.context == "EXCLUSIVE" {
		candidates = candidates[:min(len(candidates), 1)]
	}
	var found []*occurrence
	for _, group := range d.groups(candidates, e) {
		found = append(found, d.complete(group, e)...)
	}

	stays := d.context == "RECENT" || d.context == "GLOBE"
	if !stays {
		d.remove(slices.Concat(candidates...))
	}
	if d.context == "EXCLUSIVE" && len(candidates) > 0 {
		d.remove(keep(d.storedFor(e.key), d.isPartner))
		d.barrier[e.key] = d.run.now.number
	}
	if (!d.isOrdered() || e.side == 0) && (stays || len(candidates) == 0) {
		d.store(e, d.capacity())
	}
	return found
}

func (d *detector) capacity() int {
	if d.context == "RECENT" {
		return 1
	}
	return d.last
}

func (d *detector) isPartner(e entry) bool { return d.operator != inside || e.side != 2 }

// candidates lists the sets of stored entries that pair with e, oldest first.
func (d *detector) candidates(e entry) [][]entry {
	size := 1
	if d.operator == anyOf {
		size = d.count - 1
	}
	others := keep(d.storedFor(e.key), func(other entry) bool { return other.side != e.side && d.isPartner(other) })
	if d.context == "RECENT" {
		others = newest(others, size)
	}
	return keep(subsets(others, size), func(set []entry) bool { return d.pairs(bySide(set, e)) })
}

// subsets lists the ways to choose entries of different sides, in order.
func subsets(entries []entry, size int) [][]entry {
	if size == 0 {
		return [][]entry{nil}
	}
	var all [][]entry
	for i, e := range entries {
		later := keep(entries[i+1:], func(other entry) bool { return other.side != e.side })
		for _, rest := range subsets(later, size-1) {
			all = append(all, append([]entry{e}, rest...))
		}
	}
	limitWork(len(all))
	return all
}

// bySide puts a set and a new entry in the written order of their operands.
func bySide(set []entry, e entry) []*occurrence {
	entries := append(slices.Clone(set), e)
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.side, b.side) })
	return occurrencesIn(entries)
}

func occurrencesIn(entries []entry) []*occurrence {
	var all []*occurrence
	for _, e := range entries {
		all = append(all, e.occurrence)
	}
	return all
}

func (d *detector) pairs(parts []*occurrence) bool {
	for i, b := range parts {
		for _, a := range parts[:i] {
			if !agree(a, b) || shareElement(a, b) || !inOrder(d.operator, a, b) {
				return false
			}
		}
	}
	joined := d.join(parts)
	return joined != nil && d.isInWindow(joined)
}

// join joins the operands of one pairing, or returns nil if a predicate or a guard fails.
func (d *detector) join(parts []*occurrence) *occurrence {
	pairing, _ := d.splitPredicates()
	joined := combine(pairing, parts...)
	if len(joined.rows) == 0 {
		return nil
	}
	return d.applyGuards(joined, func(_ *watcher, x *occurrence) bool {
		from := parts[0].last
		if d.operands[0].operator == waiting && d.isInChain() {
			from = parts[0].waitedFrom
		}
		return from.number < x.first.number && precedes(x, parts[1])
	})
}

// splitPredicates sets apart the predicates that name the c of a ⊥.
func (d *detector) splitPredicates() (pairing, inner []predicate) {
	for _, p := range d.predicates {
		isNamed := func(b *block) bool { return p.right == b.variable("v") }
		if d.operator == inside && slices.ContainsFunc(d.operands[2].leaves(), isNamed) {
			inner = append(inner, p)
		} else {
			pairing = append(pairing, p)
		}
	}
	return pairing, inner
}

// groups splits the candidates into those of each detection.
func (d *detector) groups(candidates [][]entry, e entry) [][][]entry {
	if d.context == "CUMULATIVE" {
		return groupBy(candidates, func(set []entry) string { return gather(bySide(set, e)...).allKeys() })
	}
	return slices.Collect(slices.Chunk(candidates, 1))
}

func (d *detector) complete(group [][]entry, e entry) []*occurrence {
	var pairs []*occurrence
	for _, set := range group {
		pairs = append(pairs, d.join(bySide(set, e)))
	}
	o := gather(pairs...)
	if (d.operator != anyOf || len(d.operands) == 2 && d.count == 2) && e.side == 0 {
		o.rows = combine(d.predicates, e.occurrence, gather(occurrencesIn(slices.Concat(group...))...)).rows
	}
	if d.operator == inside {
		return d.withEventsInside(o, gather(occurrencesIn(slices.Concat(group...))...), e.occurrence)
	}
	return []*occurrence{o}
}

// withEventsInside finishes (a ⊥ b) c, given the pair of a and b.
func (d *detector) withEventsInside(pair, a, b *occurrence) []*occurrence {
	_, predicates := d.splitPredicates()
	cs := occurrencesIn(keep(d.stored, func(c entry) bool {
		isInside := c.start >= a.start && c.first.number > a.first.number && c.last.number < b.last.number
		return c.side == 2 && isInside && !shareElement(pair, c.occurrence) && fits(pair, c.occurrence, predicates)
	}))
	groups := slices.Collect(slices.Chunk(cs, 1))
	switch d.context {
	case "RECENT":
		groups = newest(groups, 1)
	case "CUMULATIVE":
		groups = groupBy(cs, func(c *occurrence) string { return gather(pair, c).allKeys() })
	}
	var found []*occurrence
	for _, group := range groups {
		found = append(found, combine(predicates, pair, gather(group...)))
	}
	return found
}

// repeat runs a{n}.
func (d *detector) repeat() []*occurrence {
	var found []*occurrence
	for _, o := range d.inputs[0].detect() {
		e := entry{occurrence: o, key: o.allKeys()}
		before := d.storedFor(e.key)
		if d.isBarred(e) || d.hasPassed(o) || len(before) > 0 && !precedes(before[len(before)-1].occurrence, o) {
			continue
		}
		d.store(e, d.last)
		gathered := d.storedFor(e.key)
		if len(gathered) < d.count {
			continue
		}
		found = append(found, gather(occurrencesIn(gathered)...))
		if d.context == "RECENT" || d.context == "CONTINUOUS" || d.context == "GLOBE" {
			gathered = gathered[:1]
		}
		d.remove(gathered)
		if d.context == "EXCLUSIVE" {
			d.barrier[e.key] = d.run.now.number
		}
	}
	return found
}
