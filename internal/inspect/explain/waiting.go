package explain

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/trace"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// A wait says what a stored occurrence is kept for. Fates and pending lists word it alike.
type wait struct {
	text string
	pos  plan.Pos
}

// waitOf words an event of the kind Held, Stored, Waiting or Opened.
func (q *query) waitOf(e trace.Event, now time.Time) wait {
	until := ", with no time limit"
	if t := moment(e.Until); !t.IsZero() {
		until = " until " + clockTime(t, now)
	}
	switch n := e.Node; {
	case e.Kind == trace.Held:
		return wait{"waits for the document clock to reach " + clockTime(e.Until.UTC(), now), startOf(q.Plan.Blocks[e.Occurrence.Members[0].Block].From)}
	case e.Kind == trace.Opened:
		return wait{fmt.Sprintf("holds the trigger open for each %s%s", q.blockName(e.Output.Blocks[0]), until), e.Output.Pos}
	case n == nil:
		return wait{"is kept for a detection to release" + until, e.Output.Pos}
	case e.Guard != nil && moment(e.Until).IsZero():
		return wait{fmt.Sprintf("is kept for %s, as long as an earlier %s waits", q.guard(n, e.Guard), q.inner(n.Operands[0])), e.Guard.Pos}
	case e.Guard != nil:
		return wait{"is kept for " + q.guard(n, e.Guard) + until, e.Guard.Pos}
	}
	return wait{q.waitAtNode(e, until), e.Node.Pos}
}

func (q *query) waitAtNode(e trace.Event, until string) string {
	switch n := e.Node; n.Op {
	case plan.Repeat:
		return fmt.Sprintf("is number %d of the %d that %s wants, and counts%s", e.Count, n.Count, q.node(n), until)
	case plan.Over:
		return "counts for " + q.node(n) + until
	case plan.Every:
		return "is collected by " + q.node(n) + until
	case plan.Session:
		return "is collected by " + q.node(n) + " until its session or run ends"
	case plan.Silence:
		return fmt.Sprintf("starts a silence, which is detected if no %s comes%s", q.inner(n.Operands[0]), strings.Replace(until, "until", "by", 1))
	case plan.Deadline:
		return "waits" + until + " " + q.purposeOf(n.Guards)
	}
	return "waits for " + q.partnersOf(e.Node, e.Occurrence) + until
}

func (q *query) purposeOf(guards []*plan.Guard) string {
	var purposes []string
	for _, g := range guards {
		form := map[plan.GuardKind]string{plan.None: "to see that no %s comes", plan.Collect: "to collect any %s", plan.Some: "to collect at least one %s"}
		purposes = append(purposes, fmt.Sprintf(form[g.Kind], q.inner(g.Operand)))
	}
	return listOf(purposes, "and")
}

// partnersOf names what a pairing node needs besides a stored o.
func (q *query) partnersOf(n *plan.Node, o *event.Occurrence) string {
	if n.Op != plan.Any && n.Op != plan.Parallel {
		return q.inner(n.Operands[1])
	}
	var others []string
	for _, operand := range n.Operands {
		others = append(others, q.inner(operand))
	}
	side := max(q.sideOf(n, o), 0)
	others = slices.Delete(others, side, side+1)
	if n.Op == plan.Any && n.Count-1 < len(others) {
		return fmt.Sprintf("%d of %s", n.Count-1, listOf(others, "and"))
	}
	return listOf(others, "and")
}
