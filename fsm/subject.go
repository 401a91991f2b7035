package fsm

import (
	"strings"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

// Subject returns what the block's IN says, or "".
func (s *Shape) Subject(params []value.Value) string {
	if s.Block.Subject == plan.NoParam {
		return ""
	}
	return params[s.Block.Subject].String()
}

// ReadsResults reports whether the block reads other subscriptions' results instead of documents.
func (s *Shape) ReadsResults(params []value.Value) bool {
	return strings.HasPrefix(s.Subject(params), wire.OutPrefix)
}

func (b *Block) hears(subject string) bool {
	filter := b.Shape.Subject(b.Params)
	return filter == "" || filter == subject || wire.Matches(filter, subject)
}

func needOfSubject(filter string) need {
	literal := literalPrefix(filter)
	if literal == filter && filter != "" {
		return subjectPlace.is(filter)
	}
	return operand{place: subjectPlace}.holds(textStart + fold(literal))
}

// literalPrefix returns what stands before a filter's first wildcard.
func literalPrefix(filter string) string {
	at := 0
	for token := range strings.SplitSeq(filter, ".") {
		if token == "*" || token == ">" {
			return filter[:at]
		}
		at += len(token) + 1
	}
	return filter
}
