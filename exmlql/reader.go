package exmlql

import (
	"sync"

	"github.com/exmlql/exmlqld/exmlql/internal/check"
	"github.com/exmlql/exmlqld/exmlql/internal/syntax"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

// reader takes the queries of one file in turn, and gathers their mistakes.
type reader struct {
	*file
	cache  *shapeCache
	stored bool
	parser syntax.Parser
	errors ErrorList
	shape  []byte
	// isQuiet says that the last query is sure to have no warnings.
	isQuiet bool
	// called holds the functions that some query has needed, and so has checked.
	called map[*syntax.Function]bool
}

// readers keeps the buffers of tokens and shapes from one text to the next.
var readers = sync.Pool{New: func() any { return new(reader) }}

func (c *Compiler) open(filename, text string) *reader {
	r := readers.Get().(*reader)
	source, mistake := syntax.Decode(text)
	r.file, r.cache, r.stored = &file{name: filename, source: source}, &c.cache, c.Stored
	r.parser.Reset(source.Text, 0, c.maxDepth())
	r.note(mistake)
	return r
}

func (r *reader) close() {
	r.parser.Release()
	r.file, r.cache, r.errors, r.called = nil, nil, nil, nil
	readers.Put(r)
}

func (r *reader) note(mistake *syntax.Mistake) {
	if mistake != nil {
		r.errors = append(r.errors, r.errorOf(mistake))
	}
}

// try runs work, which may fail with a mistake, and reports whether it did not.
func (r *reader) try(work func()) bool {
	mistake := syntax.Catch(work)
	r.note(mistake)
	return mistake == nil
}

// queries yields each query that parses. There is none if the encoding or a declaration is wrong.
func (r *reader) queries(yield func(*syntax.Query) bool) {
	if r.errors == nil && r.try(func() { r.library = check.NewLibrary(r.parser.Declarations()) }) {
		r.remaining(yield)
	}
}

// remaining yields each query after the declarations that parses.
func (r *reader) remaining(yield func(*syntax.Query) bool) {
	for !r.parser.Done() && len(r.errors) < maxErrors {
		q, mistake := r.parser.Next()
		if r.note(mistake); mistake == nil && !yield(q) {
			return
		}
	}
}

// compile returns the plan and the constants of q. It checks only the first query of each shape.
func (r *reader) compile(q *syntax.Query, needed check.Needed) (*plan.Plan, []value.Value) {
	for _, f := range needed.Functions {
		if r.called == nil {
			r.called = map[*syntax.Function]bool{}
		}
		r.called[f] = true
		r.refuse(f.Refusal)
	}
	r.refuse(q.Refusal)
	r.shape = needed.AppendShape(r.shape[:0], r.source, q)
	compiled := r.cache.find(r.shape)
	if compiled == nil || compiled.Refusal != nil && !r.stored {
		compiled = check.Compile(r.source, q, needed)
		r.refuse(compiled.Refusal)
		compiled.Plan.Shape, compiled.HadWarnings, compiled.Warnings = string(r.shape), len(compiled.Warnings) > 0, nil
		r.cache.add(compiled)
	}
	r.isQuiet = !compiled.HadWarnings && !needed.MayWarnOfConstants(r.source, q)
	return compiled.Plan, needed.Params(q, compiled.Implied)
}

// refuse fails with a mistake, if there is one, that only a stored query may have.
func (r *reader) refuse(mistake *syntax.Mistake) {
	if mistake != nil && !r.stored {
		syntax.Fail(mistake.At, "%s", mistake.Message)
	}
}

// finish checks the functions that no query calls, and returns all the mistakes.
func (r *reader) finish() error {
	if r.errors == nil {
		for _, f := range r.library.Functions {
			if !r.called[f] && !r.try(func() { r.library.CheckFunction(r.source, f) }) {
				break
			}
		}
	}
	if r.errors == nil {
		return nil
	}
	return r.errors
}
