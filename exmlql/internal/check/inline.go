package check

import (
	"slices"

	"github.com/exmlql/exmlqld/exmlql/internal/syntax"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// An inliner replaces each call of a FUNCTION that gives a value by a copy of its expression,
// with the arguments in place. All later stages then see only what could have been written out.
type inliner struct {
	library *Library
	// open are the functions whose own calls are being replaced.
	open  []*syntax.Function
	parts int
}

func (in *inliner) function(f *syntax.Function) {
	in.open = append(in.open, f)
	in.unit(&f.Unit)
	in.open = in.open[:len(in.open)-1]
}

func (in *inliner) unit(u *syntax.Unit) {
	for _, call := range u.Inlined {
		f := in.library.byName[foldName(call.Text)]
		checkArguments(call, len(f.Params), len(f.Params))
		switch i := slices.IndexFunc(call.Args, isBlock); {
		case i >= 0:
			syntax.Fail(call.Args[i].At, "a FUNCTION takes values; pass it what it needs of %s, as in %s(finish(%[1]s))", call.Args[i].Text, call.Text)
		case slices.Contains(in.open, f):
			syntax.Fail(call.At, "a FUNCTION that gives a value cannot call itself, directly or through others")
		case len(in.open) == maxCallDepth:
			syntax.Fail(call.At, "calls of functions can nest at most %d deep", maxCallDepth)
		case len(f.Inlined) > 0:
			in.function(f)
		}
		*call = *in.copy(f.Value, u, func(name syntax.Word) *syntax.Expr {
			i := slices.IndexFunc(f.Params, func(param syntax.Word) bool { return param.Text == name.Text })
			if i < 0 {
				syntax.Fail(name.At, "a FUNCTION sees only its arguments, and %s is none of them", name.Text)
			}
			return in.copy(call.Args[i], u, nil)
		})
		if f.Value.Op == plan.Constant {
			// Its callers share the constant, so none of them may compile it as a pattern.
			*call = syntax.Expr{Word: syntax.Word{At: call.At, Text: "coalesce"}, Op: plan.Call, Args: []*syntax.Expr{f.Value}}
		}
	}
	u.Inlined = nil
}

// copy puts what argument gives in the place of each variable, unless that is nil.
func (in *inliner) copy(e *syntax.Expr, u *syntax.Unit, argument func(syntax.Word) *syntax.Expr) *syntax.Expr {
	if e.Op == plan.Read && argument != nil {
		return argument(e.Word)
	}
	countPart(&in.parts, e.At)
	copied := *e
	copied.Args = make([]*syntax.Expr, len(e.Args))
	for i, arg := range e.Args {
		copied.Args[i] = in.copy(arg, u, argument)
	}
	if argument != nil && e.Op == plan.Call {
		// Only what has come as an argument is marked, as the function's own constants are shared by its callers.
		given := copied
		given.Args = slices.Clone(copied.Args)
		for i, arg := range e.Args {
			if arg.Op == plan.Constant {
				given.Args[i] = &syntax.Expr{Op: plan.Read}
			}
		}
		u.MarkLiterals(&given)
	}
	return &copied
}
