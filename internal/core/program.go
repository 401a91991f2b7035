package core

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/exmlql/exmlqld/eventgraph"
	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/patterns"
)

// A program is a compiled plan, shared by all the subscriptions that differ only in their constants.
type program struct {
	state.Layout
	// spareAccounts are empty, and have no owner.
	spareAccounts []*state.Account
	views         []view
	graph         *eventgraph.Graph
	outputs       *patterns.Outputs
	parts         []*part
	schedules     []*schedule
	users         int
	// Under document time, waiting has a store for each block, and wake the timer of the next step.
	waiting []int
	wake    int
	// stragglers has, by lane, when each waiting straggler arrived. sweep has the time of the next sweep.
	stragglers, sweep int
	span              time.Duration
	// claims holds an entry for each table entry that SET has made.
	claims       int
	splitKey     plan.Var
	places       func() []plan.Pos
	hasDeadlines bool
	// commonKeys are those that every block binds. Lanes and doubts go by them.
	commonKeys []plan.Var
	// sways is nil if no eviction can make a detection false, and there are then no stores for doubts.
	sways              map[*state.Spec]eventgraph.Sway
	doubts, doubtOfAll int
	// blockSways has the blocks of which a lost event can make a detection false.
	blockSways map[int]eventgraph.Sway
}

// The roles of the engine's own stores.
type role int

const (
	waitingRole role = iota
	wakeRole
	sweepRole
	claimRole
)

func compile(p *plan.Plan) *program {
	g := &program{Layout: state.Layout{Plan: p}, claims: noStore, places: sync.OnceValue(p.Places)}
	g.splitKey, _ = p.SplitKey()
	g.commonKeys = p.CommonKeys()
	g.graph = eventgraph.Compile(&g.Layout)
	g.hasDeadlines = g.graph.HasDeadlines()
	g.outputs = patterns.Compile(&g.Layout, g.graph)
	if p.DocumentTime {
		for i, b := range p.Blocks {
			g.waiting = append(g.waiting, g.Add(state.Spec{Name: fmt.Sprint("waiting", i), Vars: b.Keep, Phase: state.Event, Role: waitingRole}))
		}
		wake := state.Spec{Name: "wake", Phase: state.PeriodEnd, OnArrival: true, Uncounted: true, IsRevised: true, Role: wakeRole}
		g.wake = g.Add(wake)
		wake.Name, wake.Phase = "wake-after", state.Deadline
		g.Add(wake)
		g.stragglers = g.Add(state.Spec{Name: "stragglers", Uncounted: true})
		g.sweep = g.Add(state.Spec{Name: "sweep", OnArrival: true, Uncounted: true, Role: sweepRole})
		g.span = p.Span()
	}
	if slices.ContainsFunc(p.Outputs, func(o *plan.Output) bool { return o.Kind == plan.Set }) {
		g.claims = g.Add(claimSpec)
	}
	g.addSchedules()
	g.addDoubts()
	g.parts = partsOf(g)
	return g
}

const noStore = -1

// programFor compiles a plan of a new shape. A private one shares no block with other programs.
func (e *Engine) programFor(p *plan.Plan, isPrivate bool) *program {
	g := e.programs[p.Shape]
	if g == nil {
		g = compile(p)
		e.programs[p.Shape] = g
		for number := range p.Blocks {
			g.views = append(g.views, e.viewOf(p, number, isPrivate))
		}
	}
	g.users++
	return g
}

func (e *Engine) releaseProgram(g *program) {
	if g.users--; g.users > 0 {
		return
	}
	delete(e.programs, g.Plan.Shape)
	for _, v := range g.views {
		e.releaseKind(v.kind)
	}
	for _, name := range g.Plan.Tables {
		e.tables[name].DropIndexes()
	}
}
