package eventgraph

import (
	"fmt"

	"github.com/exmlql/exmlqld/internal/data/event"
)

// An allowance bounds the work of one node, or of the outputs, on one document or timer.
//
// Each node has its own, and one that runs out gives up only the occurrence at hand. So what a node
// detects depends on nothing above it or beside it, even at the limit, and it can be shared.
type allowance struct {
	event.Budget
	// kept counts the rows that it has made in a step.
	kept int
	step event.Step
}

// fewestKept keeps a low limit on a detection's rows from refusing an inner node that has more.
const fewestKept = 1 << 20

// BeginTurn starts one subscription's work on a document or timer.
func (v *Evaluator) BeginTurn() {
	v.allowances, v.Overrun = v.allowances[:0], ""
	v.outputs.Renew(v.MaxRows)
	v.use(&v.outputs)
}

func (v *Evaluator) use(a *allowance) { v.budget, v.Eval.Budget = a, &a.Budget }

// Work returns what the nodes and the outputs have done in this turn.
func (v *Evaluator) Work() int64 {
	work := v.outputs.Work()
	for i := range v.allowances {
		work += v.allowances[i].Work()
	}
	return work
}

// attempt does some of n's own work, and notes it if that passes the allowance.
func (v *Evaluator) attempt(n *node, work func()) {
	for len(v.allowances) <= n.number {
		v.allowances = append(v.allowances, allowance{})
		v.allowances[len(v.allowances)-1].Renew(v.MaxRows)
	}
	v.use(&v.allowances[n.number])
	finished := false
	defer func() {
		v.use(&v.outputs)
		if finished {
			return
		}
		problem := recover()
		overrun, isOverrun := problem.(event.Overrun)
		if !isOverrun {
			panic(problem)
		}
		v.Overrun = overrun
	}()
	work()
	finished = true
}

func (v *Evaluator) tooMuchWork() event.Overrun {
	return event.Overrun(fmt.Sprintf("takes more work than the limit of %d rows allows", v.MaxRows))
}

// keepRows counts n more rows that last to the end of the step.
func (v *Evaluator) keepRows(n int) {
	if v.budget.step != v.step.Number {
		v.budget.kept, v.budget.step = 0, v.step.Number
	}
	v.budget.kept += n
	v.holdRows(v.budget.kept)
}

// holdRows checks that there is memory for n rows.
func (v *Evaluator) holdRows(n int) {
	if n > max(v.MaxRows, fewestKept) {
		panic(v.tooMuchWork())
	}
}
