package eventgraph

import (
	"encoding/binary"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/internal/data/trace"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/interval"
)

// offer is a new occurrence on one side of a pairing node, and what it has found.
type offer struct {
	node *node
	side int
	new  *event.Occurrence
	// pairs has an occurrence for each candidate, and partners the stored entries in them.
	pairs    []*event.Occurrence
	partners []*state.Entry
}

// satisfied reports whether the context wants no more candidates.
func (o *offer) satisfied() bool {
	return len(o.pairs) > 0 && (o.node.Context == plan.Chronicle || o.node.Context == plan.Exclusive)
}

// pairSides offers a step's occurrences to a pairing node, the rightmost side first.
func (v *Evaluator) pairSides(n *node) []*event.Occurrence {
	sides := len(n.operands)
	if n.inside != nil {
		sides--
		v.observe(n.inside)
	}
	var found []*event.Occurrence
	var done completions
	for side := sides - 1; side >= 0; side-- {
		if side == 0 {
			v.observeGuards(n)
		}
		if v.defers(n.operands[side]) {
			v.extend(n)
			break
		}
		for i, o := range v.detect(n.operands[side]) {
			if done.excludes(v, n, o, i == 0) || !v.fits(n, o) || v.isBarred(n, o) {
				continue
			}
			offered, before := offer{node: n, side: side, new: o}, len(found)
			v.attempt(n, func() { found = v.take(found, &offered) })
			// A pair of ⊥ with nothing inside detects nothing, but under EXCLUSIVE still closes its key.
			if len(found) > before || n.Context == plan.Exclusive && len(offered.pairs) > 0 {
				done.add(v, n, o)
			}
		}
	}
	return found
}

// take finds the candidates for a new occurrence, and then does what the node's context says.
func (v *Evaluator) take(found []*event.Occurrence, o *offer) []*event.Occurrence {
	n := o.node
	o.partners = v.partners[:0]
	switch {
	case n.Op == plan.Any && (n.Count != 2 || len(n.operands) != 2):
		v.findSets(o)
	case o.side == 1 || len(n.stores) == 2:
		v.findPairs(o)
	}
	pairs := o.pairs
	if n.Context == plan.Cumulative && len(pairs) > 1 {
		pairs = v.accumulate(o)
	}
	for _, pair := range pairs {
		if n.inside != nil {
			found = v.enclose(found, n, pair)
		} else {
			found = v.Arena.Lists.Append(found, pair)
		}
	}
	if keeps := n.Context == plan.Recent || n.Context == plan.Globe; len(pairs) > 0 && !keeps {
		for _, e := range o.partners {
			v.drop(trace.UsedUp, n, e, o.new)
		}
		if n.Context == plan.Exclusive {
			v.clearKey(n, o.new)
		}
	} else if o.side < len(n.stores) {
		e := v.put(n, o.side, o.new, v.lastChance(n, o.side, o.new))
		v.noteUntil(trace.Stored, n, o.new, e.Due)
		v.limit(n, e, n.capacity(), o.new)
	}
	clear(o.partners)
	v.partners = o.partners
	return found
}

// accumulate merges the pairs into one for each set of key values.
func (v *Evaluator) accumulate(o *offer) []*event.Occurrence {
	n := o.node
	keys := n.Keys
	if n.inside != nil {
		keys = common(keys, n.Operands[0].Keys, n.Operands[1].Keys)
	}
	var merged []*event.Occurrence
	for _, group := range v.Group(o.pairs, keys) {
		all := v.Concatenate(group)
		if o.side == 0 && len(o.new.Rows) > 1 && (n.Op != plan.Any || len(n.operands) == 2) {
			v.leftSlowest(all.Rows, o.new.Rows, n.Operands[0].Vars)
		}
		merged = v.Arena.Lists.Append(merged, all)
	}
	return merged
}

// leftSlowest reorders joined rows by the left row that each came from.
func (v *Evaluator) leftSlowest(joined, left []event.Row, vars []plan.Var) {
	position := map[string]int{}
	for i := len(left) - 1; i >= 0; i-- {
		position[string(v.nodesOf(left[i], vars))] = i
	}
	byLeft := make([][]event.Row, len(left))
	for _, row := range joined {
		i := position[string(v.nodesOf(row, vars))]
		byLeft[i] = append(byLeft[i], row)
	}
	joined = joined[:0]
	for _, rows := range byLeft {
		joined = append(joined, rows...)
	}
}

func (v *Evaluator) nodesOf(row event.Row, vars []plan.Var) []byte {
	v.key = v.key[:0]
	for _, column := range vars {
		v.key = binary.LittleEndian.AppendUint64(v.key, row[column].Node)
	}
	return v.key
}

// clearKey drops all that n stores for o's key, and bars what has already begun.
func (v *Evaluator) clearKey(n *node, o *event.Occurrence) {
	key := v.Key(o, n.keys)
	for _, store := range n.stores {
		for b := v.store(store).Find(key); b.Len() > 0; {
			v.drop(trace.Cleared, n, b.Oldest(), o)
		}
	}
	if n.barriers != noStore {
		barriers := v.store(n.barriers)
		barriers.Find(key).Clear()
		barriers.Mark(key, &o.Extent, v.step.Time.Add(n.Window))
	}
}

// isBarred reports whether o began no later than an EXCLUSIVE detection for its key.
func (v *Evaluator) isBarred(n *node, o *event.Occurrence) bool {
	if n.barriers == noStore {
		return false
	}
	barrier := v.store(n.barriers).Find(v.Key(o, n.keys)).Oldest()
	if barrier == nil || o.First > barrier.Last {
		return false
	}
	v.note(trace.Cleared, n, o, nil)
	return true
}

// completions holds the keys for which the current step has completed a detection at one node.
type completions struct {
	// latest are those of the side being offered. Most steps end before anything asks about them.
	latest []*event.Occurrence
	keys   event.KeySet
}

func (c *completions) add(v *Evaluator, n *node, o *event.Occurrence) {
	if n.Context == plan.Chronicle || n.Context == plan.Cumulative || n.Context == plan.Exclusive {
		c.latest = v.Arena.Lists.Append(c.latest, o)
	}
}

// excludes reports whether o's key is done with. Under EXCLUSIVE that holds even on the side that completed it.
func (c *completions) excludes(v *Evaluator, n *node, o *event.Occurrence, firstOnSide bool) bool {
	if firstOnSide || n.Context == plan.Exclusive {
		for _, completed := range c.latest {
			c.keys.Add(v.Arena, v.Key(completed, n.keys))
		}
		c.latest = nil
	}
	if c.keys.Len() == 0 {
		return false
	}
	_, done := c.keys.Find(v.Key(o, n.keys))
	if done {
		v.note(trace.UsedUp, n, o, nil)
	}
	return done
}

// lastChance returns the last time at which an occurrence that is stored on one side of n can pair.
func (v *Evaluator) lastChance(n *node, side int, o *event.Occurrence) interval.Time {
	due := o.Span.Start.Add(n.Window)
	for i := range n.Lifetimes {
		l := &n.Lifetimes[i]
		if l.Side != side {
			continue
		}
		latest := interval.Earliest
		for _, row := range o.Rows {
			from, ok := v.Eval.Value(l.From, row, nil).AsTime()
			if !ok {
				from = interval.Latest
			}
			latest = max(latest, from)
		}
		if length := l.Length(v.Eval.Params); latest != interval.Latest && length != plan.Forever {
			due = min(due, max(latest.Add(length), o.Span.Finish))
		}
	}
	return due
}
