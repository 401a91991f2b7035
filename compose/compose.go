// Package compose tells which subscriptions detect the same, and which can be built from others.
//
// A [Catalog] describes subscriptions, and services hosted elsewhere, as event services. [Catalog.Plan] gives
// one's canonical form, its equivalents, what it can reuse, and the composition with the least estimated traffic.
// A canonical form says what is detected. It leaves out the outputs, and the order of a detection's rows.
// The rules are in docs/reuse.md.
package compose

import (
	"github.com/exmlql/exmlqld/compose/internal/form"
	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// Canonical returns a text that is equal for subscriptions that detect the same. It is for
// reading and comparing, and may change between releases. To follow chains, use a [Catalog].
func Canonical(s *exmlql.Subscription) string { return form.Exact(planOf(s), noSources).Text }

// Reduced is [Canonical] with every rewrite, also those that are right
// only if windows, keys and the using up of events are ignored.
func Reduced(s *exmlql.Subscription) string { return form.Loose(planOf(s), noSources).Text }

func planOf(s *exmlql.Subscription) *plan.Subscription { return (*plan.Handle)(s).Subscription() }

func noSources(string) *plan.Subscription { return nil }
