// Package patterns holds the messaging patterns that turn a detection into messages.
//
// FORWARD routes a member's document by its content. TRIGGER lets a detection release the
// documents of another block. SPLIT and CONSTRUCT send each instance of a template, and MERGE
// joins the members in one document. SET and DELETE ask for changes to tables. Before any
// of them, HAVING and ONCE PER decide whether a detection goes out at all.
//
// Programs reach these through a query in package engine, as the examples show.
// The names here serve the engine, and may change.
package patterns

import (
	"fmt"
	"slices"

	"github.com/exmlql/exmlqld/construct"
	"github.com/exmlql/exmlqld/eventgraph"
	"github.com/exmlql/exmlqld/internal/data/match"
	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/interval"
)

// Outputs is all that a plan does after detecting. It holds no state, so all subscriptions with that plan share it.
type Outputs struct {
	plan     *plan.Plan
	clauses  []*clause
	triggers []*clause
	hasEdits bool
	// subqueries are by their first step.
	subqueries map[*plan.Step]match.Steps
	// suppressed holds the keys of ONCE PER. Under document time, forwarded holds what each document has caused to be sent on.
	suppressed, forwarded int
}

type clause struct {
	*plan.Output
	template *construct.Program
	edits    []*edit
	trigger
}

// Compile prepares the outputs of the layout's plan, and adds their stores to the layout.
func Compile(layout *state.Layout, graph *eventgraph.Graph) *Outputs {
	p := layout.Plan
	o := &Outputs{plan: p}
	forwards := false
	for i, output := range p.Outputs {
		c := &clause{Output: output}
		if o.clauses = append(o.clauses, c); c.Item != nil {
			c.template = construct.Compile(c.Item)
			o.compileSubqueries(c.Item)
		}
		for _, e := range c.Edits {
			c.edits, o.hasEdits = append(c.edits, &edit{e, match.Compile(p, e.Block), match.CompileReach(p, e)}), true
		}
		if c.Kind == plan.Trigger {
			c.compileTrigger(layout, graph, fmt.Sprint("output", i))
			o.triggers = append(o.triggers, c)
		}
		forwards = forwards || c.Kind == plan.Trigger || c.Kind == plan.Forward
	}
	if p.OncePer > 0 {
		o.suppressed = layout.Add(state.Spec{Name: "once-per", MarkKeys: layout.Plan.OnceBy, IsHeld: graph.HasDeadlines()})
	}
	if forwards && p.DocumentTime {
		o.forwarded = layout.Add(state.Spec{Name: "forwarded", Uncounted: true})
	}
	return o
}

// Suppressions returns the store of ONCE PER, if there is one.
func (o *Outputs) Suppressions() (store int, ok bool) { return o.suppressed, o.plan.OncePer > 0 }

// SuppressesUntil returns the last time that a mark of ONCE PER counts.
func (o *Outputs) SuppressesUntil(mark *state.Entry) interval.Time {
	return mark.Span.Finish.Add(o.plan.OncePer - 1)
}

// CanFollow reports whether the triggers are those of some old outputs, as far as that decides what they store.
func (o *Outputs) CanFollow(old *Outputs) bool {
	return slices.EqualFunc(o.triggers, old.triggers, func(c, was *clause) bool {
		return slices.Index(o.clauses, c) == slices.Index(old.clauses, was) && c.Blocks[0] == was.Blocks[0] && c.Context == was.Context &&
			c.For == was.For && c.reach == was.reach && (was.keepsEveryDetection() || !c.keepsEveryDetection())
	})
}

// HasTargets reports whether some block is only the target of a TRIGGER.
func (o *Outputs) HasTargets() bool { return len(o.triggers) > 0 }

func (o *Outputs) compileSubqueries(item *plan.Item) {
	if len(item.Steps) > 0 {
		if o.subqueries == nil {
			o.subqueries = map[*plan.Step]match.Steps{}
		}
		o.subqueries[item.Steps[0]] = match.CompileSteps(o.plan, item.Steps)
	}
	for _, inner := range item.Items {
		o.compileSubqueries(inner)
	}
}
