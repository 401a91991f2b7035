package plan

import (
	"fmt"
	"slices"
)

// SplitKey returns a key by whose values the subscription can be divided among engines with no change to
// its results, since all that it stores and suppresses is for one value. With none it says why, and returns NoVar.
func (p *Plan) SplitKey() (key Var, obstacle string) {
	keys := p.CommonKeys()
	switch {
	case len(keys) == 0 && len(p.Blocks) == 1:
		return NoVar, "it has no key, which BY would give it"
	case len(keys) == 0:
		return NoVar, "no key is bound by all its blocks"
	case slices.ContainsFunc(p.Blocks, func(b *Block) bool { return b.Schedule != nil }):
		return NoVar, "all its keys share one SCHEDULE"
	case p.DocumentTime:
		return NoVar, "all its keys share one clock of document time"
	case slices.ContainsFunc(p.Outputs, p.sendsDocuments):
		return NoVar, "it forwards a document once, however many keys that holds"
	case p.OncePer == 0:
		return keys[0], ""
	}
	if once := common(slices.Clone(keys), p.OnceBy); len(once) > 0 {
		return once[0], ""
	}
	return NoVar, fmt.Sprintf("its ONCE PER spans several values of %s", p.Vars[keys[0]].Name)
}

func common(vars, others []Var) []Var {
	return slices.DeleteFunc(vars, func(v Var) bool { return !slices.Contains(others, v) })
}

func (p *Plan) sendsDocuments(o *Output) bool {
	sendsOnlySilences := o.Implied && p.Root.Op == Silence
	return (o.Kind == Forward || o.Kind == Trigger) && !sendsOnlySilences
}
