package replay

import (
	"fmt"
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/internal/base/words"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/data/match"
)

type blockOf struct {
	subscription string
	number       int
}

// misses holds what became of the elements that matched blocks with no occurrence.
type misses map[blockOf][]match.Miss

func (m misses) add(subscription string, block int, miss match.Miss) {
	if b := (blockOf{subscription, block}); !slices.Contains(m[b], miss) {
		m[b] = append(m[b], miss)
	}
}

var missPhrases = map[match.MissReason]string{
	match.NoEntry:            "its lookup in table %s found nothing",
	match.ForbiddenEntry:     "its NOT found an entry in table %s",
	match.NoExtension:        "a pattern that extends it did not",
	match.ForbiddenExtension: "so did its NOT pattern",
	match.OnlyText:           "the variable that it searches with IN held only text",
	match.FailedTest:         "failed a predicate",
	match.MissingKey:         "had no value for a key",
	match.SetAside:           "was set aside",
}

// describe says why each of a subscription's blocks that had no occurrence had none.
func (m misses) describe(status core.Status) string {
	var unmatched, clauses []string
	for number, block := range status.Blocks {
		switch all := m[blockOf{status.Name, number}]; {
		case block.Matches > 0:
		// The index tests many predicates with the pattern, so failing one counts as not matching.
		case len(all) == 0 || len(all) == 1 && all[0].Reason == match.FailedTest:
			unmatched = append(unmatched, words.Block(block.Name))
		default:
			clauses = append(clauses, words.Block(block.Name)+" matched, but "+phrases(all))
		}
	}
	if len(unmatched) > 0 {
		clauses = slices.Insert(clauses, 0, "nothing matched "+strings.Join(unmatched, ", "))
	}
	return strings.Join(clauses, "; ")
}

func phrases(all []match.Miss) string {
	var texts []string
	for _, miss := range all {
		text := missPhrases[miss.Reason]
		if miss.Table != "" {
			text = fmt.Sprintf(text, miss.Table)
		}
		texts = append(texts, text)
	}
	return strings.Join(texts, ", or ")
}
