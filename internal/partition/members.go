package partition

import (
	"crypto/sha256"
	"math"
)

// A member is what a placer knows of a subscription. Its Priority is its own.
// Once listed it never changes, as others may share it, and a capture may be reading it.
type member struct {
	Placement
	// Senders are the subscriptions, and Tables the tables, that it reads.
	Senders []string `json:"senders,omitempty"`
	Tables  []string `json:"tables,omitempty"`
	// Text is kept only with Senders, to find cycles.
	Text string `json:"text,omitempty"`
}

// A digest tells the texts of one subscription apart.
type digest [16]byte

func digestOf(text []byte) digest {
	sum := sha256.Sum256(text)
	return digest(sum[:])
}

type listing struct {
	*member
	digest digest
}

// members lists all of a system's subscriptions. Each partition has such a list, so it takes little for each.
type members struct {
	listings map[string]listing
	// plain has the members that read nothing, which all subscriptions with the same placement share.
	plain map[Placement]*member
	// heard counts the readers of each sender, and tiedAt the tied members at each priority.
	heard  map[string]int
	tiedAt map[int]int
}

// mostPlain keeps the placements of subscriptions that are long gone from piling up.
const mostPlain = 1024

func newMembers() members {
	return members{listings: map[string]listing{}, plain: map[Placement]*member{}, heard: map[string]int{}, tiedAt: map[int]int{}}
}

// member returns nil for a name that is not listed.
func (ms *members) member(name string) *member { return ms.listings[name].member }

func (ms *members) list(name string, m *member, text digest) {
	if len(m.Senders)+len(m.Tables) == 0 {
		m = ms.shared(m)
	}
	ms.listings[name] = listing{m, text}
	ms.count(m, 1)
}

func (ms *members) shared(m *member) *member {
	if known := ms.plain[m.Placement]; known != nil {
		return known
	}
	if len(ms.plain) == mostPlain {
		clear(ms.plain)
	}
	ms.plain[m.Placement] = m
	return m
}

func (ms *members) unlist(name string) *member {
	m := ms.member(name)
	if m != nil {
		delete(ms.listings, name)
		ms.count(m, -1)
	}
	return m
}

// move gives a listed subscription another placement.
func (ms *members) move(name string, to Placement) {
	text := ms.listings[name].digest
	moved := *ms.unlist(name)
	moved.Placement = to
	ms.list(name, &moved, text)
}

func (ms *members) setPriority(name string, priority int) {
	if m := ms.member(name); m != nil {
		placement := m.Placement
		placement.Priority = priority
		ms.move(name, placement)
	}
}

func (ms *members) count(m *member, n int) {
	for _, sender := range m.Senders {
		count(ms.heard, sender, n)
	}
	if m.Kind == Tied {
		count(ms.tiedAt, m.Priority, n)
	}
}

func count[K comparable](counts map[K]int, key K, n int) {
	if counts[key] += n; counts[key] == 0 {
		delete(counts, key)
	}
}

func (ms *members) tiedPriority() int {
	if len(ms.tiedAt) == 0 {
		return 0
	}
	highest := math.MinInt
	for priority := range ms.tiedAt {
		highest = max(highest, priority)
	}
	return highest
}
