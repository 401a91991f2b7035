package core

import (
	"fmt"
	"hash/fnv"

	"github.com/exmlql/exmlqld/internal/data/match"
	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

// A search that finds nothing in a table may have missed an evicted entry. So such an entry leaves a trace of each of
// its values, for as long as it would have lived. Past a limit, the oldest traces become a doubt about every value.

var (
	traceSpec      = state.Spec{Name: "evicted-values", OnArrival: true, Uncounted: true}
	tableDoubtSpec = state.Spec{Name: "table-doubts", OnArrival: true, Uncounted: true}
)

// A key of either store is a table's name, a zero byte, and then a value's hash or one of these.
const (
	// someEvicted is for a search that is not by value.
	someEvicted = "some"
	anyValue    = "any"
)

func tableKey(table, rest string) []byte { return []byte(table + "\x00" + rest) }

// valueKey has an empty attribute for an element's text. The hash is stored, so it cannot change.
func valueKey(table, attribute, text string) []byte {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(attribute + "=" + value.EqualityKey(text))) // It never fails.
	return hash.Sum(tableKey(table, ""))
}

// doubtTable notes that the entry of a claim is about to be evicted.
func (e *Engine) doubtTable(claim *state.Entry) {
	name, _ := claimed(claim)
	tree := e.claimedEntry(claim).Source.Tree
	traces, doubts := e.orphans.Store(evictedValues), e.orphans.Store(tableDoubts)
	widenDoubt(doubts, tableKey(name, someEvicted), e.now, claim.Due)
	for i := range tree.Elements {
		widenDoubt(traces, valueKey(name, "", tree.Value(int32(i))), e.now, claim.Due)
	}
	for i := range tree.Attrs {
		widenDoubt(traces, valueKey(name, tree.AttrLocal(int32(i)), tree.AttrValue(int32(i))), e.now, claim.Due)
	}
	for traces.Len() > max(e.config.Limits.Stored, fewestDoubts) {
		oldest := traces.Oldest()
		of, _ := claimed(oldest)
		widenDoubt(doubts, tableKey(of, anyValue), e.now, oldest.Due)
		oldest.Remove()
	}
}

func (e *Engine) forgetEvictions(table string) {
	for _, store := range [...]int{evictedValues, tableDoubts} {
		for mark := e.orphans.Store(store).Oldest(); mark != nil; {
			next := mark.Newer()
			if of, _ := claimed(mark); of == table {
				mark.Remove()
			}
			mark = next
		}
	}
}

// doubtSearch gives up the work at hand if it would go on as if an evicted entry had never been.
func (e *Engine) doubtSearch(search match.EmptySearch) {
	doubts := e.orphans.Store(tableDoubts)
	if doubts.Len() == 0 || doubts.Find(tableKey(search.Table, someEvicted)) == nil {
		return
	}
	if search.IsByValue && doubts.Find(tableKey(search.Table, anyValue)) == nil &&
		e.orphans.Store(evictedValues).Find(valueKey(search.Table, search.Field.Attribute, search.Value)) == nil {
		return
	}
	e.input.missedEvicted = true
	if search.GoesOn {
		panic(&failure{Evicted, fmt.Sprintf("it finds nothing in table %s, where it may have found an entry that was evicted", search.Table)})
	}
}

// doubtUsers treats the event that a block may have lost as an evicted one, of any key.
func (e *Engine) doubtUsers(b *block) {
	lists := []*use{b.direct}
	if b.crowd != nil {
		lists = append(lists, b.crowd.users)
	}
	for _, u := range lists {
		for ; u != nil; u = u.next {
			s := u.subscription
			for number := range s.uses {
				if sway, matters := s.program.blockSways[number]; matters && &s.uses[number] == u && !s.isStem() {
					e.accountOf(s)
					start := e.now.Add(sway.Margin)
					s.doubtAll(start, start.Add(sway.Lasts))
				}
			}
		}
	}
}
