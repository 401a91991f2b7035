package core

import (
	"cmp"

	"github.com/exmlql/exmlqld/internal/data/state"
)

// LaterMembers returns up to n sequences that follow the Members of the result that OnResult is being given.
func (e *Engine) LaterMembers(n int) (sequences []uint64) {
	members, count := e.turn.sending, 0
	for i := 0; i < len(members) && len(sequences) < n; i++ {
		if !isNewElement(members, i) {
			continue
		}
		if count++; count > MaxMembers {
			sequences = append(sequences, members[i].Sequence)
		}
	}
	return sequences
}

// OldestMember returns the first document before a sequence that is in a match in progress of the subscriptions
// that are wanted, or else that sequence. It reads all that they have stored.
func (e *Engine) OldestMember(isWanted func(name string) bool, before uint64) uint64 {
	visit := func(entry *state.Entry) bool {
		defer e.arena.Reset()
		if entry.Store().Role != claimRole && !entry.IsEmpty() {
			for _, member := range entry.Occurrence().Members {
				before = min(before, cmp.Or(member.Sequence, before))
			}
		}
		return true
	}
	seen := map[*stem]bool{}
	e.subscriptions.Scan(func(s *subscription) bool {
		if !isWanted(s.Name) {
			return true
		}
		if s.account != nil {
			s.account.Entries(visit)
		}
		if s.graft != nil && !seen[s.graft.stem] {
			seen[s.graft.stem] = true
			s.graft.stem.account.Entries(visit)
		}
		return true
	})
	return before
}
