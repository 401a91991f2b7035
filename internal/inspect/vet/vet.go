// Package vet finds what a subscription needs and a server does not have, so that the subscription can never work there.
package vet

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// Server is what a server has. Its fields must not change once Warnings has been called.
type Server struct {
	// Inputs are the subjects that take documents. With none, subjects are not checked.
	Inputs []string
	// Tables names those that have entries.
	Tables []string
	// Subscriptions is read at most once, and only for a subscription that reads results or a table not in Tables.
	Subscriptions iter.Seq[*exmlql.Subscription]

	byName map[string]*plan.Subscription
	// setters names, for each table, the subscriptions that set entries in it.
	setters map[string][]string
}

// Warnings returns what keeps a subscription from ever working on the server, in the order of its text.
// The subscription stands in for any of its name. Its own Warnings are not among these.
func (server *Server) Warnings(subscription *exmlql.Subscription) []*exmlql.Error {
	handle := (*plan.Handle)(subscription)
	if len(server.doubts(handle.Subscription())) == 0 {
		return nil
	}
	// A shared plan has the positions of another text.
	s := handle.Unshared()
	origin, _ := handle.Origin()
	file, text := origin.File(s)
	lines := strings.Split(text, "\n")
	warnings := server.doubts(s)
	for _, w := range warnings {
		w.Filename, w.SourceLine = file, lines[w.Line-1]
	}
	slices.SortStableFunc(warnings, func(a, b *exmlql.Error) int { return slices.Compare([]int{a.Line, a.Column}, []int{b.Line, b.Column}) })
	// A function that is called twice gives its warnings twice.
	return slices.CompactFunc(warnings, func(a, b *exmlql.Error) bool { return *a == *b })
}

func (server *Server) doubts(s *plan.Subscription) (all []*exmlql.Error) {
	warn := func(at plan.Pos, message string) {
		if message != "" {
			all = append(all, &exmlql.Error{Line: int(at.Line), Column: int(at.Column), Message: message, Warning: true})
		}
	}
	var steps []*plan.Step
	for _, b := range s.Plan.Blocks {
		steps = append(steps, b.Steps...)
		if b.Subject != plan.NoParam {
			warn(b.Pos, server.subjectDoubt(s, s.Params[b.Subject].String()))
		}
	}
	for _, output := range s.Plan.Outputs {
		if output.Item != nil {
			steps = appendSteps(steps, output.Item)
		}
	}
	for _, step := range steps {
		if step.Kind == plan.InTable {
			warn(step.Pos, server.tableDoubt(s, step))
		}
	}
	return all
}

func appendSteps(steps []*plan.Step, item *plan.Item) []*plan.Step {
	steps = append(steps, item.Steps...)
	for _, inner := range item.Items {
		steps = appendSteps(steps, inner)
	}
	return steps
}

func (server *Server) index() {
	if server.byName != nil || server.Subscriptions == nil {
		return
	}
	server.byName, server.setters = map[string]*plan.Subscription{}, map[string][]string{}
	for subscription := range server.Subscriptions {
		s := (*plan.Handle)(subscription).Subscription()
		server.byName[s.Name] = s
		for _, table := range tablesSetBy(s) {
			server.setters[table] = append(server.setters[table], s.Name)
		}
	}
}

func tablesSetBy(s *plan.Subscription) (tables []string) {
	for _, output := range s.Plan.Outputs {
		if output.Kind == plan.Set {
			tables = append(tables, output.Table)
		}
	}
	return tables
}

func (server *Server) tableDoubt(s *plan.Subscription, step *plan.Step) string {
	if slices.Contains(server.Tables, step.Table) || slices.Contains(tablesSetBy(s), step.Table) {
		return ""
	}
	server.index()
	if slices.ContainsFunc(server.setters[step.Table], func(name string) bool { return name != s.Name }) {
		return ""
	}
	effect := "this pattern never matches"
	if step.Not {
		effect = "this NOT lets everything through"
	}
	return fmt.Sprintf("there is no table %s, and no subscription sets it, so %s until it is loaded", step.Table, effect)
}

func (server *Server) subjectDoubt(s *plan.Subscription, filter string) string {
	overlaps := func(subjects string) bool { return wire.Overlap(filter, subjects) }
	rest, readsResults := strings.CutPrefix(filter, wire.OutPrefix)
	name, _, _ := strings.Cut(rest, ".")
	switch {
	// The compiler warns of the server's other subjects.
	case !readsResults && (len(server.Inputs) == 0 || strings.HasPrefix(filter, wire.Root) || slices.ContainsFunc(server.Inputs, overlaps)):
		return ""
	case !readsResults:
		return fmt.Sprintf("%q is outside --inputs, which is %s, so this block can never match", filter, strings.Join(server.Inputs, ","))
	}
	server.index()
	if name == "*" || name == ">" {
		for _, other := range server.byName {
			if other.Name != s.Name && slices.ContainsFunc(other.Subjects(), overlaps) {
				return ""
			}
		}
		return fmt.Sprintf("no other subscription sends to %q, so this block cannot match", filter)
	}
	sender := server.byName[name]
	if name == s.Name {
		sender = s
	}
	if sender == nil {
		return fmt.Sprintf("there is no subscription %s, so this block cannot match until that is added", name)
	}
	switch subjects := sender.Subjects(); {
	case len(subjects) == 0:
		return fmt.Sprintf("%s only changes tables and sends nothing, so this block can never match", name)
	case !slices.ContainsFunc(subjects, overlaps):
		return fmt.Sprintf("%s sends only to %s, so this block can never match; write IN %q", name, strings.Join(subjects, " and "), subjects[0])
	}
	return ""
}
