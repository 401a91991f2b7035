package warm

import (
	"strings"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// Ties are what connects a subscription to others.
type Ties struct {
	// Reads and Changes name tables.
	Reads, Changes []string
	// Results are the subject filters with which it reads results.
	Results []string
}

// TiesOf returns the ties of s.
func TiesOf(s *exmlql.Subscription) Ties {
	source := (*plan.Handle)(s).Subscription()
	ties := Ties{Reads: source.Plan.Tables}
	for _, o := range source.Plan.Outputs {
		if o.Kind == plan.Set || o.Kind == plan.Delete {
			ties.Changes = append(ties.Changes, o.Table)
		}
	}
	for _, b := range source.Plan.Blocks {
		if b.Subject == plan.NoParam {
			continue
		}
		if filter := source.Params[b.Subject].String(); strings.HasPrefix(filter, wire.OutPrefix) {
			ties.Results = append(ties.Results, filter)
		}
	}
	return ties
}
