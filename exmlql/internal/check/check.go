// Package check finds the mistakes in a query's tree, and compiles it to a plan.
package check

import (
	"github.com/exmlql/exmlqld/exmlql/internal/syntax"
	"github.com/exmlql/exmlqld/internal/plan"
	"github.com/exmlql/exmlqld/internal/value"
)

// Compiled is what a query compiles to.
type Compiled struct {
	Plan     *plan.Plan
	Implied  []value.Value
	Warnings []*syntax.Mistake
	Parts    int
}

// Compile checks and compiles a query.
func Compile(_ *syntax.Source, q *syntax.Query, _ Needed) *Compiled {
	syntax.Fail(q.At, "queries cannot be checked yet")
	return nil
}

// CheckFunction checks a function that no query calls.
func (l *Library) CheckFunction(*syntax.Source, *syntax.Function) {}
