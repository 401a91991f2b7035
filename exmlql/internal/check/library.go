package check

import (
	"maps"
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/exmlql/internal/syntax"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

const (
	xmlNamespace   = "http://www.w3.org/XML/1998/namespace"
	xmlnsNamespace = "http://www.w3.org/2000/xmlns/"
)

// Library holds the declarations of a file.
type Library struct {
	syntax.Declarations
	byPrefix map[string]*syntax.Namespace
	// byName has each function under its name in lower case.
	byName map[string]*syntax.Function
}

// NewLibrary indexes declarations. It fails with a mistake if their names clash.
func NewLibrary(d syntax.Declarations) Library {
	l := Library{Declarations: d}
	if len(d.Namespaces) > 0 {
		l.byPrefix = make(map[string]*syntax.Namespace, len(d.Namespaces))
	}
	for _, n := range d.Namespaces {
		switch prefix := n.Prefix; {
		case prefix.Text == "xmlns" || prefix.Text == "xml" && n.URI != xmlNamespace:
			syntax.Fail(prefix.At, "the prefix %s is built in, and cannot be declared", prefix.Text)
		case l.byPrefix[prefix.Text] != nil:
			syntax.Fail(prefix.At, "the prefix %s is declared twice", prefix.Text)
		}
		l.byPrefix[n.Prefix.Text] = n
	}
	if len(d.Functions) > 0 {
		l.byName = make(map[string]*syntax.Function, len(d.Functions))
	}
	for _, f := range d.Functions {
		name := strings.ToLower(f.Name.Text)
		switch {
		case syntax.IsBuiltin(name) && !syntax.CanBeHidden(name) || name == "each" || name == "where" || name == "not":
			syntax.Fail(f.Name.At, "%s is part of the language; give the FUNCTION another name", name)
		case l.byName[name] != nil:
			syntax.Fail(f.Name.At, "the FUNCTION %s is declared twice", f.Name.Text)
		}
		for i, param := range f.Params {
			if slices.ContainsFunc(f.Params[:i], func(earlier syntax.Word) bool { return earlier.Text == param.Text }) {
				syntax.Fail(param.At, "the FUNCTION already has an argument called %s", param.Text)
			}
		}
		l.byName[name] = f
	}
	in := inliner{library: &l}
	for _, f := range d.Functions {
		in.function(f)
	}
	return l
}

// Inform tells a parser that starts at a query of the functions before it.
func (l *Library) Inform(p *syntax.Parser) { p.Functions = l.byName }

// callsItself reports whether a function that builds XML does so, directly or through others.
func (l *Library) callsItself(f *syntax.Function) bool {
	reached := map[*syntax.Function]bool{}
	for pending := []*syntax.Function{f}; len(pending) > 0 && !reached[f]; pending = pending[1:] {
		for _, name := range pending[0].Builds {
			if called := l.byName[name]; called != nil && !reached[called] {
				reached[called], pending = true, append(pending, called)
			}
		}
	}
	return reached[f]
}

// Needed is the part of a Library that one query uses, in the order in which it was written.
type Needed struct {
	syntax.Declarations
	library *Library
}

// NeededBy returns the declarations that q uses, directly or through its functions. It writes out the calls that give a value.
func (l *Library) NeededBy(q *syntax.Query) Needed {
	(&inliner{library: l}).unit(&q.Unit)
	return l.neededBy(&q.Unit)
}

func (l *Library) neededBy(u *syntax.Unit) Needed {
	needed := Needed{library: l}
	if len(u.Prefixes) == 0 && len(u.Calls) == 0 {
		return needed
	}
	namespaces, functions := map[*syntax.Namespace]bool{}, map[*syntax.Function]bool{}
	for pending := []*syntax.Unit{u}; len(pending) > 0; pending = pending[1:] {
		for _, prefix := range pending[0].Prefixes {
			if n := l.byPrefix[prefix]; n != nil {
				namespaces[n] = true
			}
		}
		for _, name := range pending[0].Calls {
			if f := l.byName[name]; f != nil && !functions[f] {
				functions[f], pending = true, append(pending, &f.Unit)
			}
		}
	}
	needed.Namespaces = slices.SortedFunc(maps.Keys(namespaces), func(a, b *syntax.Namespace) int { return a.Start - b.Start })
	needed.Functions = slices.SortedFunc(maps.Keys(functions), func(a, b *syntax.Function) int { return a.Start - b.Start })
	return needed
}

// Text returns q as a file of its own.
func (n Needed) Text(source *syntax.Source, q *syntax.Query) string {
	if len(n.Namespaces) == 0 && len(n.Functions) == 0 {
		return source.Text[q.Start:q.End]
	}
	var parts []string
	for _, u := range append(n.Units(), &q.Unit) {
		parts = append(parts, source.Text[u.Start:u.End])
	}
	return strings.Join(parts, "\n")
}

// AppendShape appends bytes that are equal for two queries only if one plan serves both.
func (n Needed) AppendShape(shape []byte, source *syntax.Source, q *syntax.Query) []byte {
	for _, namespace := range n.Namespaces {
		shape = namespace.AppendShape(shape, source.Text)
	}
	for _, f := range n.Functions {
		shape = f.AppendShape(shape, source.Text)
	}
	return q.AppendShape(shape, source.Text)
}

// eachParam calls visit for the ordinary constants of u and of its functions, in the order of plan.Param.
func (n Needed) eachParam(u *syntax.Unit, visit func(*syntax.Constant)) {
	visitAll := func(constants []*syntax.Constant) {
		for _, k := range constants {
			if !k.Literal {
				visit(k)
			}
		}
	}
	for _, f := range n.Functions {
		visitAll(f.Constants)
	}
	visitAll(u.Constants)
}

// Params returns the constants of q, followed by those that its plan implies.
func (n Needed) Params(q *syntax.Query, implied []value.Value) []value.Value {
	count := len(implied)
	n.eachParam(&q.Unit, func(*syntax.Constant) { count++ })
	params := make([]value.Value, 0, count)
	n.eachParam(&q.Unit, func(k *syntax.Constant) { params = append(params, k.Value) })
	return append(params, implied...)
}
