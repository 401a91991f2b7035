package core

import (
	"cmp"
	"math/bits"
	"slices"
	"sort"

	"github.com/exmlql/exmlqld/internal/base/codec"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/table"
)

// Operators compare the steps of occurrences, and each engine numbers only the steps that it takes. So when an occurrence
// goes from one piece of a subscription to another, its members must get numbers there, between those of steps long past.
//
// Each piece has a ledger, which lists the places in the common order that it has given numbers to, and leaves room
// between them. The numbers rise with the places. When there is no room left, the piece renumbers all that it stores.
// Steps from before the subscription was cut are below firstApart, and the same in all pieces.

const (
	firstApart event.Step = 1 << 48
	spacing    event.Step = 1 << 32
	lastApart  event.Step = 1 << 62
)

// Place is that of a document in the order on which all pieces of a subscription agree. Finish is in Unix nanoseconds.
type Place struct {
	Finish int64
	// Origin names the log that first took the document, as its entry Sequence. It is not empty.
	Origin   string
	Sequence uint64
}

func (a Place) compare(b Place) int {
	return cmp.Or(cmp.Compare(a.Finish, b.Finish), cmp.Compare(a.Origin, b.Origin), cmp.Compare(a.Sequence, b.Sequence))
}

// distance guesses how much may lie between a place and a later one.
func (a Place) distance(b Place) uint64 {
	distance := uint64(b.Finish-a.Finish) + 1
	if a.Origin == b.Origin && b.Sequence > a.Sequence {
		distance += b.Sequence - a.Sequence
	}
	return min(distance, 1<<62)
}

// base names the document's nodes in every piece, apart from those of table entries and of whole subscriptions.
// The stride is the golden section of the range, which keeps the documents of one origin furthest apart.
func (a Place) base() uint64 {
	const stride, size = 0x278dde6e5fd3, 1 << 46
	return 3*size | (table.Base("", a.Origin, nil)+a.Sequence*stride)%size
}

// A posting gives the elements of a document, or the timers of a moment, the numbers from first on.
type posting struct {
	Place
	first, count event.Step
}

func (p *posting) end() event.Step { return p.first + p.count }

// A ledger is in order of place, and so of number.
type ledger []posting

func (l ledger) search(place Place) (int, bool) {
	return slices.BinarySearchFunc(l, place, func(p posting, place Place) int { return p.compare(place) })
}

// holding returns the index of the posting of a step that is not below firstApart.
func (l ledger) holding(step event.Step) int {
	return sort.Search(len(l), func(i int) bool { return l[i].end() > step })
}

func (l ledger) end() event.Step {
	if len(l) == 0 {
		return firstApart
	}
	return l[len(l)-1].end()
}

// post gives numbers to a place that has none, and reports whether there was room.
func (l *ledger) post(place Place, count event.Step) bool {
	i, isKnown := l.search(place)
	if isKnown {
		return true
	}
	from := (*l)[:i].end()
	first := from + spacing
	if i < len(*l) {
		next := &(*l)[i]
		if next.first-from < count {
			return false
		}
		after := place.distance(next.Place)
		before := after
		if i > 0 {
			before = (*l)[i-1].distance(place)
		}
		high, low := bits.Mul64(uint64(next.first-from-count), before)
		offset, _ := bits.Div64(high, low, before+after)
		first = from + event.Step(offset)
	} else if first > lastApart {
		return false
	}
	*l = slices.Insert(*l, i, posting{place, first, count})
	return true
}

// merged returns the places of two ledgers, numbered from a step on with some room before each.
func (l ledger) merged(other ledger, from, room event.Step) ledger {
	all := slices.Concat(l, other)
	slices.SortFunc(all, func(a, b posting) int { return a.compare(b.Place) })
	all = slices.CompactFunc(all, func(a, b posting) bool { return a.Place == b.Place })
	for i := range all {
		all[i].first = from + room
		from = all[i].end()
	}
	return all
}

// into returns what turns l's numbers into those of a ledger that has all its places.
func (l ledger) into(other ledger) func(event.Step) event.Step {
	return func(step event.Step) event.Step {
		if step < firstApart {
			return step
		}
		own := &l[l.holding(step)]
		i, _ := other.search(own.Place)
		return other[i].first + step - own.first
	}
}

// used returns the postings of the steps that a walk meets.
func (l ledger) used(walk func(meet func(event.Step) event.Step)) (used ledger) {
	var indexes []int
	walk(func(step event.Step) event.Step {
		if step >= firstApart {
			indexes = append(indexes, l.holding(step))
		}
		return step
	})
	slices.Sort(indexes)
	for _, i := range slices.Compact(indexes) {
		used = append(used, l[i])
	}
	return used
}

func (l ledger) write(w *codec.Writer) {
	w.Count(len(l))
	var last posting
	for _, p := range l {
		w.Int(p.Finish - last.Finish)
		w.Bool(p.Origin != last.Origin)
		if p.Origin != last.Origin {
			w.String(p.Origin)
		}
		w.Int(int64(p.Sequence - last.Sequence))
		w.Uint(uint64(p.first - last.end()))
		w.Uint(uint64(p.count))
		last = p
	}
}

func readLedger(r *codec.Reader) (l ledger) {
	var p posting
	for range r.Count() {
		p.Finish += r.Int()
		if r.Bool() {
			p.Origin = r.String()
		}
		p.Sequence += uint64(r.Int())
		p.first = p.end() + event.Step(r.Uint())
		p.count = event.Step(r.Uint())
		l = append(l, p)
	}
	return l
}

// renumber changes the steps of an occurrence that nothing else holds.
func renumber(o *event.Occurrence, number func(event.Step) event.Step) *event.Occurrence {
	o.First, o.Last, o.WaitedFrom = number(o.First), number(o.Last), number(o.WaitedFrom)
	for i := range o.Members {
		o.Members[i].Step = number(o.Members[i].Step)
	}
	return o
}
