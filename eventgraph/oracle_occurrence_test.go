package eventgraph_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A step is the taking of one element, or the firing of one timer.
type step struct{ number, time int }

type member struct {
	*element
	document      *document
	block         *block
	step          step
	start, finish int
}

// A cell is a variable's value and the node that gave it. A key has no node.
type cell struct {
	value, node int
	spelling    *spelling // of a <v>, in place of value
}

func (c cell) read() spelling {
	if c.spelling != nil {
		return *c.spelling
	}
	return spelling{text: fmt.Sprint(c.value), cents: 100 * c.value, isNumber: true, isAmount: true}
}

type row map[string]cell

type occurrence struct {
	members       []member // in step order
	start, finish int
	first, last   step
	keys          map[string]int
	rows          []row

	waitedFrom step // of one that a deadline detected: the last step before the wait
}

// keyFor spells out the values of some keys, for use in a map.
func (o *occurrence) keyFor(names []string) string {
	text := ""
	for _, name := range names {
		text += fmt.Sprint(name, o.keys[name])
	}
	return text
}

func (o *occurrence) allKeys() string { return fmt.Sprint(o.keys) }

func agree(a, b *occurrence) bool {
	for name, value := range a.keys {
		if other, ok := b.keys[name]; ok && other != value {
			return false
		}
	}
	return true
}

func shareElement(a, b *occurrence) bool {
	return slices.ContainsFunc(a.members, func(x member) bool {
		return slices.ContainsFunc(b.members, func(y member) bool { return x.element == y.element })
	})
}

func precedes(a, b *occurrence) bool { return a.last.number < b.first.number }

func isSequence(a, b *occurrence) bool {
	// A silence, which has no members, begins at an instant.
	startsWithInstant := len(b.members) == 0 || b.members[0].step != b.first || b.members[0].start == b.members[0].finish
	return precedes(a, b) && (a.finish < b.start || a.finish == b.start && startsWithInstant)
}

// inOrder is the last column of the table of nodes.
func inOrder(operator string, a, b *occurrence) bool {
	switch operator {
	case "->":
		return precedes(a, b)
	case ";", inside:
		return isSequence(a, b)
	case ":":
		return a.last.number < b.last.number && a.start <= b.start && b.start <= a.finish && !isSequence(a, b)
	case "||":
		return a.start <= b.finish && b.start <= a.finish
	}
	return true
}

// gather makes one occurrence of several, with their rows one after another.
func gather(parts ...*occurrence) *occurrence {
	o := *parts[0]
	o.members, o.rows, o.keys = nil, nil, map[string]int{}
	for _, part := range parts {
		o.members = append(o.members, part.members...)
		o.rows = append(o.rows, part.rows...)
		o.start, o.finish = min(o.start, part.start), max(o.finish, part.finish)
		if part.first.number < o.first.number {
			o.first = part.first
		}
		if part.last.number > o.last.number {
			o.last = part.last
		}
		maps.Copy(o.keys, part.keys)
	}
	slices.SortStableFunc(o.members, func(a, b member) int { return cmp.Compare(a.step.number, b.step.number) })
	limitWork(len(o.members) + len(o.rows))
	return &o
}

// combine makes one occurrence of several, with their joined rows that pass.
func combine(predicates []predicate, parts ...*occurrence) *occurrence {
	o := gather(parts...)
	o.rows = parts[0].rows
	for _, part := range parts[1:] {
		o.rows = joinRows(o.rows, part.rows)
	}
	o.rows = passing(o.rows, predicates)
	return o
}

func joinRows(left, right []row) []row {
	limitWork(len(left) * len(right))
	var all []row
	for _, l := range left {
		for _, r := range right {
			joined := maps.Clone(r)
			maps.Copy(joined, l)
			all = append(all, joined)
		}
	}
	return all
}

func passing(rows []row, predicates []predicate) []row {
	return keep(rows, func(r row) bool {
		return !slices.ContainsFunc(predicates, func(p predicate) bool { return !p.holds(r) })
	})
}

func (p predicate) holds(r row) bool {
	left, hasLeft := r[p.left]
	right, hasRight := r[p.right]
	if p.operator == lag {
		return hasLeft && hasRight && left.value-right.value <= p.constant
	}
	if p.right == "" {
		right, hasRight = cell{value: p.constant}, true
	}
	a, b := left.read(), right.read()
	order := strings.Compare(a.text, b.text)
	switch isEquality := p.operator == "=" || p.operator == "!="; {
	case !hasLeft || !hasRight:
		return false
	case isEquality && p.right != "":
		if a.isAmount && b.isAmount && strings.Contains(a.text+b.text, ".") {
			order = a.cents - b.cents
		}
	case a.isNumber != b.isNumber:
		return false
	case a.isNumber:
		order = a.cents - b.cents
	}
	return map[string]bool{"<": order < 0, "<=": order <= 0, "=": order == 0, "!=": order != 0, ">=": order >= 0}[p.operator]
}

// fits reports whether x may join o as a guard's, a ⊥'s or a trigger's event.
func fits(o, x *occurrence, predicates []predicate) bool {
	return agree(o, x) && len(passing(joinRows(o.rows, x.rows), predicates)) > 0
}

// occurrencesOf matches a member's element against its block.
func (q *query) occurrencesOf(m member) []*occurrence {
	b := m.block
	if !slices.Contains(b.names, m.name) {
		return nil
	}
	ks := m.ks
	if !slices.Contains(b.keys, "k") {
		ks = ks[:1]
	}
	filters := keep(q.predicates, func(p predicate) bool {
		return p.right == "" && (p.left == b.variable("v") || slices.Contains(b.keys, p.left))
	})
	var all []*occurrence
	for _, k := range ks {
		o := &occurrence{members: []member{m}, start: m.start, finish: m.finish, first: m.step, last: m.step, keys: map[string]int{}}
		for _, key := range b.keys {
			o.keys[key] = map[string]int{"j": m.j, "k": k}[key]
		}
		for i, v := range m.vs {
			r := keyRow(o.keys)
			r[b.variable("n")] = cell{value: m.number, node: m.number}
			r[b.variable("B")] = cell{value: m.finish}
			r[b.variable("due")] = cell{value: m.due, node: m.number}
			if !spellings[v].isNil {
				r[b.variable("v")] = cell{node: 10*m.number + i, spelling: &spellings[v]}
			}
			if b.isExtended && m.hasTwins {
				r[b.variable("note")] = cell{value: 5, node: m.number}
			}
			o.rows = append(o.rows, r)
		}
		if o.rows = passing(o.rows, filters); len(o.rows) > 0 {
			all = append(all, o)
		}
	}
	return all
}

func keyRow(keys map[string]int) row {
	r := row{}
	for name, value := range keys {
		r[name] = cell{value: value}
	}
	return r
}

func keep[V any](values []V, wanted func(V) bool) []V {
	return slices.DeleteFunc(slices.Clone(values), func(v V) bool { return !wanted(v) })
}

// newest returns the last n values, or all of them if n is 0.
func newest[V any](values []V, n int) []V {
	if n == 0 || len(values) <= n {
		return values
	}
	return values[len(values)-n:]
}

// groupBy splits values into groups, in order of first appearance.
func groupBy[V any](values []V, keyOf func(V) string) [][]V {
	var groups [][]V
	positions := map[string]int{}
	for _, v := range values {
		key := keyOf(v)
		if _, ok := positions[key]; !ok {
			positions[key] = len(groups)
			groups = append(groups, nil)
		}
		groups[positions[key]] = append(groups[positions[key]], v)
	}
	return groups
}

// tooMuchWork is the panic that gives up on a case whose results multiply.
type tooMuchWork struct{}

func limitWork(size int) {
	if size > 200 {
		panic(tooMuchWork{})
	}
}
