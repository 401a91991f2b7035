package eval

import (
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

// LacksZone reports whether the time that e gives, in a row of b, comes from text that names no zone. It reports no faults.
func (c *Context) LacksZone(b *plan.Block, e *plan.Expr, row event.Row) bool {
	quiet := Context{Params: c.Params, Now: c.Now, Arena: c.Arena, XPath: c.XPath}
	return quiet.lacksZone(b, e, row)
}

func (c *Context) lacksZone(b *plan.Block, e *plan.Expr, row event.Row) bool {
	switch isTime := e.Op == plan.Call && e.Name == "time"; {
	case isTime && len(e.Args) > 1:
		_, omitted := value.LayoutOmits(c.Value(e.Args[1], row, nil).String())
		return omitted && len(e.Args) == 2
	case isTime || e.Op == plan.Add || e.Op == plan.Subtract || e.Op == plan.Coalesce:
		for _, arg := range e.Args {
			if c.lacksZone(b, arg, row) {
				return true
			}
			if e.Op == plan.Coalesce && !c.Value(arg, row, nil).IsMissing() {
				break
			}
		}
		return false
	case e.Op == plan.If && c.True(e.Args[0], row, nil):
		return c.lacksZone(b, e.Args[1], row)
	case e.Op == plan.If:
		return c.lacksZone(b, e.Args[2], row)
	}
	for _, step := range b.Steps {
		if e.Op == plan.Read && step.Kind == plan.Let && step.Var == e.Var && len(step.Given) == 0 {
			return c.lacksZone(b, step.Expr, row)
		}
	}
	return c.Value(e, row, nil).LacksZone()
}
