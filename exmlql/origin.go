package exmlql

import (
	"math"
	"strings"

	"github.com/exmlql/exmlqld/exmlql/internal/check"
	"github.com/exmlql/exmlqld/exmlql/internal/syntax"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// origin can compile a subscription again, for the positions and warnings that its shared plan lacks.
type origin interface {
	plan.Origin
	recompile(s *plan.Subscription, place int) (*file, *check.Compiled)
}

// file is the origin of what Parse returns. A subscription's place is the offset of its query.
type file struct {
	name    string
	source  *syntax.Source
	library check.Library
}

func (f *file) errorOf(m *syntax.Mistake) *Error {
	pos := f.source.Pos(m.At)
	return &Error{
		Filename: f.name, Line: int(pos.Line), Column: int(pos.Column),
		Message: m.Message, SourceLine: strings.ToValidUTF8(f.source.Line(m.At), "\uFFFD"),
	}
}

func (f *file) Recompile(s *plan.Subscription, place int) *plan.Plan {
	_, compiled := f.recompile(s, place)
	return compiled.Plan
}

func (f *file) File(*plan.Subscription) (name, text string) { return f.name, f.source.Text }

// recompile cannot fail, as the query has been compiled before.
func (f *file) recompile(s *plan.Subscription, place int) (*file, *check.Compiled) {
	var parser syntax.Parser
	parser.Reset(f.source.Text, place, math.MaxInt)
	parser.Declarations()
	f.library.Inform(&parser)
	q, _ := parser.Next()
	compiled := check.Compile(f.source, q, f.library.NeededBy(q))
	compiled.Plan.Shape = s.Plan.Shape
	return f, compiled
}

// ownText is the origin of what ParseOne returns. It takes no memory, as the subscription's Text is the whole file.
type ownText struct{}

func (o ownText) Recompile(s *plan.Subscription, place int) *plan.Plan {
	_, compiled := o.recompile(s, place)
	return compiled.Plan
}

func (ownText) File(s *plan.Subscription) (name, text string) { return s.Name, s.Text }

func (ownText) recompile(s *plan.Subscription, place int) (*file, *check.Compiled) {
	var parser syntax.Parser
	parser.Reset(s.Text, 0, math.MaxInt)
	f := &file{name: s.Name, source: &syntax.Source{Text: s.Text}, library: check.NewLibrary(parser.Declarations())}
	return f.recompile(s, place)
}
