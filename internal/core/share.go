package core

import (
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// Share is one of Count parts of all the values that a key can have.
type Share struct {
	Index, Count int
	// BySubject says that each document has a home in the share that holds its subject, so subscriptions had better go there.
	BySubject bool
}

// subjectKey stands for the subject of a document, in place of a key that splits a subscription.
const subjectKey = plan.NoVar - 1

// SplitsBySubject reports whether a subscription runs in every share, for the documents that are at home there.
func (s Share) SplitsBySubject(p *plan.Plan) bool {
	return s.BySubject && !p.NeedsOrder() && !p.DocumentTime && !slices.ContainsFunc(p.Blocks, func(b *plan.Block) bool { return b.Schedule != nil })
}

// Rendezvous returns the share that is home to all the documents which a subscription can match, if there is one.
func (s Share) Rendezvous(sub *plan.Subscription) (index int, ok bool) {
	for _, b := range sub.Plan.Blocks {
		if b.Schedule != nil {
			continue
		}
		if !s.BySubject || b.Subject == plan.NoParam {
			return 0, false
		}
		subject := sub.Params[b.Subject].String()
		home := Spread(subject, s.Count)
		if strings.ContainsAny(subject, "*>") || ok && home != index {
			return 0, false
		}
		index, ok = home, true
	}
	return index, ok
}

// Holds reports whether a value falls in the share.
func (s Share) Holds(value string) bool { return Spread(value, s.Count) == s.Index }

// Spread returns a number below count for a text. Stored state rests on it, so it may never change.
func Spread(text string, count int) int {
	hash := uint64(14695981039346656037) // FNV-1a
	for i := range len(text) {
		hash = (hash ^ uint64(text[i])) * 1099511628211
	}
	// The low bits of that depend on too few of the text's.
	hash = (hash ^ hash>>32) * 0x9e3779b97f4a7c15
	return int((hash >> 32) % uint64(count))
}
