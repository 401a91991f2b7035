package plan

import "slices"

// NeedsOrder reports whether the order in which documents arrive can change what one of them causes.
// Document time has an order of its own.
func (p *Plan) NeedsOrder() bool {
	if p.DocumentTime {
		return false
	}
	return !p.PerDocument || p.OncePer > 0 || slices.ContainsFunc(p.Outputs, func(o *Output) bool { return o.Kind == Trigger }) || p.ChangesTables()
}

// ChangesTables reports whether it has a SET or a DELETE.
func (p *Plan) ChangesTables() bool {
	return slices.ContainsFunc(p.Outputs, func(o *Output) bool { return o.Kind == Set || o.Kind == Delete })
}
