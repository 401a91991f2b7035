package exmlql

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"strings"

	"github.com/exmlql/exmlqld/exmlql/internal/syntax"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

const (
	defaultMaxBytes = 1 << 20
	defaultMaxDepth = 200
)

// Compiler parses and checks queries. Those that differ only in their constants are checked
// once and share their compiled form, so use one Compiler for many subscriptions.
//
// The zero value is ready. Its methods may be called concurrently, but not while its fields are changed.
type Compiler struct {
	// MaxBytes bounds the Text of one subscription; a file may be larger. Zero means 1 MiB.
	MaxBytes int
	// MaxDepth bounds how deeply elements, parentheses and operators nest. Zero means 200.
	MaxDepth int
	// Stored is for queries that an earlier release may have accepted. What has
	// become a mistake since then, such as a date with no quotes, keeps its old meaning.
	// They have passed their limits too, so zero then means none.
	Stored bool

	cache shapeCache
}

func (c *Compiler) maxBytes() int { return c.limit(c.MaxBytes, defaultMaxBytes) }
func (c *Compiler) maxDepth() int { return c.limit(c.MaxDepth, defaultMaxDepth) }

func (c *Compiler) limit(given, usual int) int {
	if c.Stored {
		usual = math.MaxInt32
	}
	return cmp.Or(max(given, 0), usual)
}

// Parse returns the subscriptions of a query file, in UTF-8 or UTF-16. A query without
// SUBSCRIPTION takes the base of filename as its name. Any error is an [ErrorList].
func (c *Compiler) Parse(filename string, src []byte) ([]*Subscription, error) {
	r := c.open(filename, string(src))
	defer r.close()
	var all []*Subscription
	names := map[string]int{}
	for q := range r.queries {
		r.try(func() {
			s := plan.Subscription{Name: r.nameOf(q, names)}
			needed := r.library.NeededBy(q)
			s.Text = needed.Text(r.source, q)
			c.checkSize(q.At, len(s.Text))
			s.Plan, s.Params = r.compile(q, needed)
			all = append(all, (*Subscription)(plan.NewHandle(s, r.file, q.Start, r.isQuiet)))
		})
	}
	if err := r.finish(); err != nil {
		return nil, err
	}
	return all, nil
}

// ParseOne returns the one subscription in text. It is called name or, if that is
// empty, what the text calls it after SUBSCRIPTION. Any error is an [ErrorList].
func (c *Compiler) ParseOne(name, text string) (*Subscription, error) {
	if tooLarge := syntax.Catch(func() { c.checkSize(0, len(text)) }); tooLarge != nil {
		return nil, ErrorList{{Filename: name, Line: 1, Column: 1, Message: tooLarge.Message}}
	}
	r := c.open(name, text)
	defer r.close()
	var s plan.Subscription
	for q := range r.queries {
		if s.Text != "" {
			r.try(func() { syntax.Fail(q.Name.At, "the text can hold only one subscription; add each by itself") })
			break
		}
		s.Name, s.Text = cmp.Or(name, q.Name.Text), r.source.Text
		r.try(func() {
			checkName(q, s.Name)
			c.checkSize(q.At, len(s.Text))
			s.Plan, s.Params = r.compile(q, r.library.NeededBy(q))
		})
	}
	if err := r.finish(); err != nil {
		return nil, err
	}
	return (*Subscription)(plan.NewHandle(s, ownText{}, 0, r.isQuiet)), nil
}

func (c *Compiler) checkSize(at, size int) {
	if size > c.maxBytes() {
		syntax.Fail(at, "the query has %d bytes, and the limit on query size is %d", size, c.maxBytes())
	}
}

var nameRule = fmt.Sprintf("a name is up to %d letters, digits, _ and -", syntax.MaxNameBytes)

func checkName(q *syntax.Query, name string) {
	switch {
	case name == "":
		syntax.Fail(q.At, "the query has no name; write SUBSCRIPTION and a name before WHERE")
	case !ValidName(name):
		syntax.Fail(q.At, "a subscription cannot be called %q; %s", syntax.Brief(name), nameRule)
	}
}

// nameOf returns the name of a file's query. taken has the offset of each name so far.
func (f *file) nameOf(q *syntax.Query, taken map[string]int) string {
	name := q.Name.Text
	if name == "" {
		name = filepath.Base(f.name)
		if name = strings.TrimSuffix(name, filepath.Ext(name)); !ValidName(name) {
			syntax.Fail(q.At, "the query cannot be named after its file, as %s; write SUBSCRIPTION and a name before WHERE", nameRule)
		}
	}
	if first, twice := taken[name]; twice {
		syntax.Fail(q.Name.At, "there is already a subscription called %s, on line %d", name, f.source.Pos(first).Line)
	}
	taken[name] = q.Name.At
	return name
}
