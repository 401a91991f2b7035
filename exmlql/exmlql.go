// Package exmlql reads, checks and formats subscriptions written in EXML-QL.
//
// [Parse] turns the text of a query file into subscriptions, which package engine runs.
// All mistakes are found here, before anything runs, and each comes with its place.
// The language is described in docs/language.md.
package exmlql

import (
	"github.com/exmlql/exmlqld/exmlql/internal/syntax"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// Subscription is a named query that has been checked and compiled. It is immutable, and safe to share.
type Subscription plan.Handle

// Name returns the subscription's name.
func (s *Subscription) Name() string { return (*plan.Handle)(s).Subscription().Name }

// Text returns the query with the declarations that it needs, in UTF-8 with LF line ends.
// [Compiler.ParseOne] makes the same subscription from it.
func (s *Subscription) Text() string { return (*plan.Handle)(s).Subscription().Text }

// Warnings returns what is legal in the subscription but seldom meant, in the order of the text.
// It compiles the query again, so that a subscription need not hold on to them.
func (s *Subscription) Warnings() []*Error {
	handle := (*plan.Handle)(s)
	if handle.IsQuiet() {
		return nil
	}
	from, place := handle.Origin()
	f, compiled := from.(origin).recompile(handle.Subscription(), place)
	var warnings []*Error
	for _, doubt := range compiled.Warnings {
		warning := f.errorOf(doubt)
		warning.Warning = true
		warnings = append(warnings, warning)
	}
	return warnings
}

// Parse is [Compiler.Parse] with the default limits.
func Parse(filename string, src []byte) ([]*Subscription, error) {
	return new(Compiler).Parse(filename, src)
}

// ValidName reports whether a subscription or a table can have a name:
// up to 200 bytes of letters, digits, _ and -, not starting with -.
func ValidName(name string) bool { return syntax.IsName(name) }
