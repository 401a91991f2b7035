package match

import (
	"strings"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// Miss says why a block has no occurrence in a document where its main pattern matched. It is zero if that did not.
type Miss struct {
	Reason MissReason
	// Table is that of NoEntry or ForbiddenEntry.
	Table string
}

// MissReason is what took a block's last row.
type MissReason uint8

// The reasons for a Miss.
const (
	NoEntry MissReason = iota + 1
	ForbiddenEntry
	NoExtension
	ForbiddenExtension
	// OnlyText is NoExtension for a pattern IN $v, where $v held text and no element.
	OnlyText
	FailedTest
	MissingKey
	// SetAside is a time of no use, or a failure.
	SetAside
)

func missAt(s *step) Miss {
	switch {
	case s.Pattern == nil:
		return Miss{Reason: FailedTest}
	case s.Kind == plan.InTable && s.Not:
		return Miss{ForbiddenEntry, s.Table}
	case s.Kind == plan.InTable:
		return Miss{NoEntry, s.Table}
	case s.Not:
		return Miss{Reason: ForbiddenExtension}
	}
	return Miss{Reason: NoExtension}
}

// holdsOnlyText reports whether the content at hand, which a pattern is to search, is text. If that
// is XML which was escaped or put in CDATA, the query has surely mistaken it for elements: a fault.
func (q *inquiry) holdsOnlyText(ref *event.Ref) bool {
	if ref.Form != event.AsContent || q.tree.Elements[ref.Element].Next > ref.Element+1 {
		return false
	}
	text := q.value(nodeAt(ref.Element, 0, asContent))
	if strings.HasPrefix(text, "<") && strings.HasSuffix(text, ">") && q.Eval.OnFault != nil {
		q.Eval.OnFault(&q.step.searched, "is text and not elements, so a pattern IN it finds nothing; write IN xml(…)", text)
	}
	return text != ""
}
