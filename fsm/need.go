package fsm

import (
	"cmp"
	"slices"
)

// A need is something that every match of a block meets: an atom, all of some parts, or one of them.
// It may pass more than the block does, never less. The zero need passes everything.
type need struct {
	atom
	parts    []need
	isChoice bool
}

func (n *need) isFree() bool { return n.place == nil && len(n.parts) == 0 }

func all(needs ...need) need {
	parts := make([]need, 0, len(needs))
	for _, n := range needs {
		if n.place != nil || n.isChoice {
			parts = append(parts, n)
		} else {
			parts = append(parts, n.parts...)
		}
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return need{parts: parts}
}

func anyOf(needs ...need) need {
	if len(needs) == 1 {
		return needs[0]
	}
	var parts []need
	for _, n := range needs {
		switch {
		case n.isFree():
			return need{}
		case n.isChoice:
			parts = append(parts, n.parts...)
		default:
			parts = append(parts, n)
		}
	}
	return need{parts: parts, isChoice: len(parts) > 0}
}

// count counts the atoms that pass a test.
func (n *need) count(test func(*atom) bool) (count int) {
	if n.place != nil && test(&n.atom) {
		return 1
	}
	for i := range n.parts {
		count += n.parts[i].count(test)
	}
	return count
}

func anyAtom(*atom) bool { return true }

// ways counts the leaves that a block with this need has.
func (n *need) ways() int {
	sum, product := 0, 1
	for i := range n.parts {
		ways := n.parts[i].ways()
		sum, product = sum+ways, product*ways
	}
	if n.isChoice {
		return sum
	}
	return product
}

// arranged returns as much of n as is worth filing, in the order of the way down.
func (n need) arranged() need {
	arranged, _ := n.split()
	return arranged
}

// split is arranged, and also returns the telling parts that would multiply into too many leaves.
func (n need) split() (_ need, rest []need) {
	if len(n.parts) == 0 {
		return n, nil
	}
	parts := make([]need, len(n.parts))
	for i := range parts {
		parts[i] = n.parts[i].arranged()
	}
	if n.isChoice {
		return anyOf(parts...), nil
	}
	parts, rest = withinBudget(joinRanges(parts), n.count(anyAtom))
	slices.SortStableFunc(parts, func(a, b need) int { return cmp.Or(cmp.Compare(a.rank(), b.rank()), narrower(a, b)) })
	return all(parts...), rest
}

// Many texts hold any given literal that is shorter than telling.
const telling = 4

// strength is the length of the longest literal that a text is sure to hold. Any other atom counts as a long one.
func (n *need) strength() (strength int) {
	switch {
	case n.place != nil && n.kind == literal:
		return len(n.text)
	case n.place != nil:
		return longestLiteral
	}
	for i := range n.parts {
		own := n.parts[i].strength()
		if i == 0 || n.isChoice == (own < strength) {
			strength = own
		}
	}
	return strength
}

// rank puts single atoms before choices, which would multiply them, and ranges last, which may have to be searched widely.
func (n *need) rank() int {
	switch {
	case n.count(func(a *atom) bool { return a.kind == inRange }) > 0:
		return int(inRange) + 2
	case n.strength() < telling:
		return int(inRange) + 1
	case n.place != nil && n.kind < inRange:
		return int(n.kind)
	}
	return int(inRange)
}

// joinRanges makes one range of those on the same value.
func joinRanges(parts []need) []need {
	joined := parts[:0]
	for _, n := range parts {
		i := -1
		if n.kind == inRange {
			i = slices.IndexFunc(joined, func(other need) bool { return other.kind == inRange && other.place == n.place })
		}
		if i < 0 {
			joined = append(joined, n)
		} else {
			joined[i].low, joined[i].high = max(joined[i].low, n.low), min(joined[i].high, n.high)
		}
	}
	return joined
}

// withinBudget sets apart the choices that would multiply into too many leaves. The longest that is telling stays,
// as it most likely sets the block apart. A single byte is not worth searching for beside anything else.
func withinBudget(parts []need, atoms int) (kept, rest []need) {
	const leavesAllowed, leavesPerAtom, mostParts = 64, 4, 32
	slices.SortStableFunc(parts, func(a, b need) int { return min(b.strength(), telling) - min(a.strength(), telling) })
	longest, leaves := 0, parts[0].ways()
	for i := range parts {
		if ways := parts[i].ways(); ways > leaves && parts[i].strength() >= telling {
			longest, leaves = i, ways
		}
	}
	kept = parts[:0]
	for i, n := range parts {
		switch ways := n.ways(); {
		case i == longest:
			kept = append(kept, n)
		case n.strength() > 1 && len(kept) < mostParts && (ways == 1 || leaves*ways <= max(leavesAllowed, leavesPerAtom*atoms)):
			kept, leaves = append(kept, n), leaves*ways
		case n.strength() >= telling:
			rest = append(rest, n)
		}
	}
	return kept, rest
}

func narrower(a, b need) int { return cmp.Compare(a.width(), b.width()) }

// flat lists needs that together are n.
func (n need) flat() []need {
	if n.place != nil || n.isChoice {
		return []need{n}
	}
	return n.parts
}
