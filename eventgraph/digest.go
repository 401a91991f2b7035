package eventgraph

import (
	"slices"

	"github.com/exmlql/exmlqld/internal/data/eval"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// A digest lists all that the outputs of x* OVER d read beyond the first row.
type digest struct {
	aggregates []*plan.Expr
	// checked are those of them that must be watched for a node that two events share.
	checked []*plan.Expr

	keys      []plan.Var
	needsRows bool
}

// digestOf returns nil unless the plan is one block under OVER, whose outputs can do without all the rows.
func digestOf(p *plan.Plan) *digest {
	root := p.Root
	if root.Op != plan.Over || root.Operands[0].Op != plan.Leaf || len(p.Final)+len(p.Order) > 0 {
		return nil
	}
	d := &digest{keys: root.Keys}
	d.addExpr(p.Having)
	for _, output := range p.Outputs {
		if output.Kind != plan.Construct && output.Kind != plan.Set && output.Kind != plan.Delete {
			return nil
		}
		d.addItems(output.To)
		if output.Item != nil {
			d.addItems([]*plan.Item{output.Item})
		}
		if output.Key != nil {
			d.addExpr(output.Key)
			output.Key.Visit(func(e *plan.Expr) { d.needsRows = d.needsRows || reads(e) && !slices.Contains(d.keys, e.Var) })
		}
	}
	if d.needsRows {
		return nil
	}
	return d
}

func (d *digest) addItems(items []*plan.Item) {
	varies := func(id plan.Identity) bool { return !id.ByValue || !slices.Contains(d.keys, id.Var) }
	for _, item := range items {
		d.needsRows = d.needsRows || item.Kind == plan.Query || item.Chooses() || slices.ContainsFunc(item.By, varies)
		d.addExpr(item.Expr)
		d.addExpr(item.Tag)
		d.addItems(item.Items)
		for _, attr := range item.Attrs {
			d.needsRows = d.needsRows || attr.Named != nil
			d.addItems(attr.Parts)
		}
	}
}

func (d *digest) addExpr(root *plan.Expr) {
	if root == nil {
		return
	}
	root.Visit(func(e *plan.Expr) {
		if e.Op != plan.Aggregated {
			return
		}
		d.aggregates, d.needsRows = append(d.aggregates, e), d.needsRows || !eval.CanRun(e.Aggregate) || !readsOnlyItsRow(e)
		// To count distinct values, it does not matter how often each is taken.
		if !e.Aggregate.Distinct && !slices.ContainsFunc(d.checked, func(known *plan.Expr) bool { return takesTheSame(known, e) }) {
			d.checked = append(d.checked, e)
		}
	})
}

// readsOnlyItsRow reports whether an aggregate's operand stays the same from one detection to the next.
func readsOnlyItsRow(aggregate *plan.Expr) bool {
	ok := true
	aggregate.Visit(func(e *plan.Expr) { ok = ok && (e.Op != plan.Start && e.Op != plan.Finish || e.Var != plan.NoVar) })
	return ok
}

func takesTheSame(a, b *plan.Expr) bool {
	isPlain := func(e *plan.Expr) bool { return len(e.Args) == 1 && e.Args[0].Op == plan.Read }
	return isPlain(a) && isPlain(b) && slices.Equal(a.Aggregate.Once, b.Aggregate.Once)
}
