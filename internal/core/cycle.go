package core

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// chains knows which subscriptions read the results of others. Only those can lie on a cycle.
type chains struct {
	readers map[string]*reader
	// heard counts the blocks that read each subscription, or anySender.
	heard map[string]int
	queue []link
	// isSpinning is set while timers set each other with no time passing.
	isSpinning bool
}

const anySender = "*"

type reader struct {
	name  string
	reads []reading
	// sends are the subjects of its outputs, with * for each token that depends on a value.
	sends []string
}

type reading struct {
	filter string
	// waits is set if whatever the block causes comes by a timer.
	waits bool
}

func senderOf(filter string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(filter, wire.OutPrefix), ".")
	if name == ">" {
		return anySender
	}
	return name
}

// resultsReadBy returns the subject filter of a block that reads results, and else "".
func resultsReadBy(s *plan.Subscription, block int) string {
	if p := s.Plan.Blocks[block].Subject; p != plan.NoParam && strings.HasPrefix(s.Params[p].String(), wire.OutPrefix) {
		return s.Params[p].String()
	}
	return ""
}

// readerOf returns nil if s reads no results.
func readerOf(s *plan.Subscription) *reader {
	var reads []reading
	for number := range s.Plan.Blocks {
		if filter := resultsReadBy(s, number); filter != "" {
			found, immediate := usesOf(s.Plan.Root, number)
			reads = append(reads, reading{filter, found && !immediate})
		}
	}
	if reads == nil {
		return nil
	}
	return &reader{name: s.Name, reads: reads, sends: s.Subjects()}
}

// usesOf reports whether a block stands under n, and whether it does so with no timer above it.
func usesOf(n *plan.Node, block int) (found, immediate bool) {
	if n.Op == plan.Leaf {
		return n.Block == block, n.Block == block
	}
	operands := slices.Clone(n.Operands)
	for _, g := range n.Guards {
		operands = append(operands, g.Operand)
	}
	for _, operand := range operands {
		f, i := usesOf(operand, block)
		found, immediate = found || f, immediate || i
	}
	return found, immediate && !n.WaitsForTimer()
}

func (c *chains) add(s *plan.Subscription) {
	r := readerOf(s)
	if r == nil {
		return
	}
	if c.readers == nil {
		c.readers, c.heard = map[string]*reader{}, map[string]int{}
	}
	c.readers[r.name] = r
	for _, read := range r.reads {
		c.heard[senderOf(read.filter)]++
	}
}

func (c *chains) remove(name string) {
	r := c.readers[name]
	if r == nil {
		return
	}
	delete(c.readers, name)
	for _, read := range r.reads {
		sender := senderOf(read.filter)
		if c.heard[sender]--; c.heard[sender] == 0 {
			delete(c.heard, sender)
		}
	}
}

// admit refuses a subscription that would close a cycle with no timer on it.
func (c *chains) admit(s *plan.Subscription) error {
	r := readerOf(s)
	if r == nil {
		return nil
	}
	if cycle := (&cycleSearch{chains: c, start: r}).run(); cycle != "" {
		return fmt.Errorf("subscription %s is refused: it would close a cycle that waits for no timer: %s", s.Name, cycle)
	}
	return nil
}

// anyCycle describes a cycle, with or without timers, or returns "".
func (c *chains) anyCycle() string {
	for _, name := range slices.Sorted(maps.Keys(c.readers)) {
		if cycle := (&cycleSearch{chains: c, start: c.readers[name], throughTimers: true}).run(); cycle != "" {
			return cycle
		}
	}
	return ""
}

// A cycleSearch goes upstream from start, which stands in for any reader of its name.
type cycleSearch struct {
	*chains
	start         *reader
	throughTimers bool
	seen          map[string]bool
}

func (s *cycleSearch) run() string {
	s.seen = map[string]bool{s.start.name: true}
	return strings.Join(s.wayTo(s.start), " → ")
}

// wayTo returns the subscriptions by which the results of start reach r, or nil.
func (s *cycleSearch) wayTo(r *reader) []string {
	for _, read := range r.reads {
		if read.waits && !s.throughTimers {
			continue
		}
		for _, sender := range s.senders(r, read.filter) {
			if sender == s.start {
				return []string{sender.name, r.name}
			}
			if !s.seen[sender.name] {
				s.seen[sender.name] = true
				if way := s.wayTo(sender); way != nil {
					return append(way, r.name)
				}
			}
		}
	}
	return nil
}

func (s *cycleSearch) senders(r *reader, filter string) (all []*reader) {
	names := []string{senderOf(filter)}
	if names[0] == anySender {
		names = append(slices.Sorted(maps.Keys(s.readers)), s.start.name)
		names = slices.DeleteFunc(names, func(name string) bool { return name == r.name })
	}
	for _, name := range names {
		sender := s.readers[name]
		if name == s.start.name {
			sender = s.start
		}
		if sender != nil && slices.ContainsFunc(sender.sends, func(subjects string) bool { return wire.Overlap(filter, subjects) }) {
			all = append(all, sender)
		}
	}
	return all
}

// Readers names, in order, the subscriptions that read results.
func (e *Engine) Readers() []string { return slices.Sorted(maps.Keys(e.chains.readers)) }
