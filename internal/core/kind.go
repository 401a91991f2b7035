package core

import (
	"slices"

	"github.com/exmlql/exmlqld/fsm"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

// A kind is a block without its constants, compiled once for all the programs that have an equal one.
// It goes by the columns and constants of the first.
type kind struct {
	shape *fsm.Shape
	plan.Signature
	users int
}

// A view is one program's block, as an instance of a kind.
type view struct {
	kind *kind
	// own is nil if the kind was compiled from this very block.
	own *plan.Signature
}

func (e *Engine) viewOf(p *plan.Plan, number int, isPrivate bool) view {
	// The reports of AT name the block's variables.
	if isPrivate || p.DocumentTime {
		k := newKind(p, number)
		for v := range plan.Var(len(p.Vars)) {
			k.Vars = append(k.Vars, v)
		}
		return view{kind: k}
	}
	signature := p.Sign(nil, []int{number})
	if k := e.kinds[signature.Text]; k != nil {
		k.users, signature.Text = k.users+1, k.Text
		return view{k, &signature}
	}
	k := newKind(p, number)
	k.Signature, k.users, e.kinds[signature.Text] = signature, 1, k
	k.shape.Sign(k.Text)
	return view{kind: k}
}

func newKind(p *plan.Plan, number int) *kind {
	k := &kind{shape: fsm.Compile(p, number)}
	k.shape.Owner = k
	return k
}

func (e *Engine) releaseKind(k *kind) {
	if k.users--; k.users == 0 {
		delete(e.kinds, k.Text)
	}
}

// params puts a subscription's constants where the kind looks for them.
func (v view) params(own []value.Value) []value.Value {
	if v.own == nil || slices.Equal(v.own.Params, v.kind.Params) {
		return own
	}
	params := make([]value.Value, slices.Max(v.kind.Params)+1)
	for rank, p := range v.kind.Params {
		params[p] = own[v.own.Params[rank]]
	}
	return params
}

// columns returns the kind's columns for some of the program's.
func (v view) columns(own []plan.Var) []plan.Var {
	if v.own == nil {
		return own
	}
	columns := make([]plan.Var, len(own))
	for i, column := range own {
		columns[i] = v.kind.Vars[slices.Index(v.own.Vars, column)]
	}
	return columns
}

// occurrencesFor returns what a block has found, with the columns and number that it has in s.
func (e *Engine) occurrencesFor(s *subscription, number int, found []*event.Occurrence) []*event.Occurrence {
	v := s.program.views[number]
	if v.own == nil {
		return found
	}
	own := e.arena.Lists.Take(len(found))
	for i, o := range found {
		own[i] = e.arena.Renumber(o, v.kind.Vars, v.own.Vars, len(s.Plan.Vars))
		own[i].Members[0].Block = int32(number)
	}
	return own
}
