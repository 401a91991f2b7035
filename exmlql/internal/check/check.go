// Package check finds the mistakes in a query's tree, and compiles it to a plan.
//
// It stops at the first mistake, with syntax.Fail. It never looks at the value of an ordinary
// constant, nor keeps a piece of the source, as one plan serves every query of its shape.
package check

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/exmlql/exmlqld/exmlql/internal/syntax"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

// A function is compiled anew at each call, and a filter for each block,
// so a short text can have a large plan. These bound it.
const (
	maxParts     = 1 << 20
	maxColumns   = 4096
	maxBindings  = 256
	maxCallDepth = 32
)

const defaultLate = 5 * time.Second

// Compiled is what a query compiles to.
type Compiled struct {
	Plan *plan.Plan
	// Implied are the constants after the query's own: the URIs that its templates declare.
	Implied  []value.Value
	Warnings []*syntax.Mistake
	// HadWarnings stands for them in a cache, as their places are those of one text.
	HadWarnings bool
	// Refusal is the first mistake of a kind that an earlier release accepted, and so may have stored.
	Refusal *syntax.Mistake
	// Parts measures the size of the plan.
	Parts int
}

type checker struct {
	Compiled
	source  *syntax.Source
	library *Library
	query   *syntax.Query
	params  map[*syntax.Constant]plan.Param

	// kinds are those of the params, which are part of the shape.
	kinds   []value.Kind
	columns []*column
	// top has the variables of the query's own conditions, and blocksByName its named blocks.
	top          *scope
	blocks       []*block
	blocksByName map[string]*block
	root         *node
	tables       map[string]bool
	zone         value.Zone
	// needsArrivals is set if a time may be read, after its block has matched, by when its document arrived.
	needsArrivals bool
	// calls are the functions that are being compiled, outermost first.
	calls []*syntax.Function
	// parameters are the columns of those that call themselves.
	parameters map[*syntax.Function][]plan.Var
}

func newChecker(source *syntax.Source, u *syntax.Unit, needed Needed) *checker {
	c := &checker{
		Compiled: Compiled{Plan: &plan.Plan{}}, source: source, library: needed.library, top: newScope(nil),
		params: map[*syntax.Constant]plan.Param{}, blocksByName: map[string]*block{}, tables: map[string]bool{},
		parameters: map[*syntax.Function][]plan.Var{},
	}
	needed.eachParam(u, func(k *syntax.Constant) {
		c.params[k], c.kinds = plan.Param(len(c.kinds)), append(c.kinds, k.Value.Kind())
	})
	return c
}

// Compile checks and compiles a query. The plan's Shape is left for the caller to fill in.
func Compile(source *syntax.Source, q *syntax.Query, needed Needed) *Compiled {
	c := newChecker(source, &q.Unit, needed)
	c.query = q
	c.findZone()
	c.findBlocks()
	c.findKeys()
	c.buildGraph()
	c.placePredicates()
	for _, b := range c.blocks {
		c.compileBlock(b)
	}
	c.root.walk(c.deriveLifetimes)
	c.options()
	c.outputs()
	c.markQuoted()
	c.finish()
	c.Plan.FindFactors()
	c.warnOfDoubts()
	compiled := c.Compiled // A pointer into c would keep the whole checker alive.
	return &compiled
}

// CheckFunction checks a function that no query calls, taking its arguments for elements.
func (l *Library) CheckFunction(source *syntax.Source, f *syntax.Function) {
	c := newChecker(source, &syntax.Unit{}, l.neededBy(&syntax.Unit{Calls: []string{foldName(f.Name.Text)}}))
	arguments := make([]plan.Var, len(f.Params))
	for i, name := range f.Params {
		arguments[i] = c.newColumn(name)
		c.columns[arguments[i]].forms = asElement
	}
	at := place{site: c.outputSite("a FUNCTION")}
	if f.Value == nil {
		c.functionBody(f, arguments, at)
		return
	}
	at.scope = scopeOf(f, arguments)
	c.expr(f.Value, at.site)
}

func (c *checker) findZone() {
	name := c.query.Zone
	if name == (syntax.Word{}) {
		return
	}
	zone, err := value.ParseZone(name.Text)
	if err != nil {
		syntax.Fail(name.At, "%v", err)
	}
	c.zone, c.needsArrivals = zone, zone != 0
	c.Plan.HasZone = true
}

func (c *checker) options() {
	p, q := c.Plan, c.query
	p.Priority = q.Priority
	if p.DocumentTime {
		p.Late = defaultLate
		if q.Late != nil {
			p.Late = q.Late.Length
		}
	}
	detection := c.outputSite("BY")
	for _, name := range q.By {
		c.read(name, detection, plan.NeedValue)
	}
	if p.OnceBy = p.By; len(p.By) == 0 {
		p.OnceBy = c.root.Keys
	}
	if q.OncePer != nil {
		p.OncePer = q.OncePer.Length
	}
	if q.Having != nil {
		p.Having = c.condition(q.Having, c.outputSite("HAVING"))
	}
	p.Order, p.Limit = c.rowOrder(q.Keys, detection), q.Limit
	p.PerDocument = len(q.Composites) == 0 && c.root.Op == plan.Leaf && !p.DocumentTime && q.Having == nil && c.blocks[c.root.Block].Schedule == nil
}

func (c *checker) rowOrder(keys []syntax.OrderKey, s site) []plan.OrderKey {
	s.clause, s.aggregates = rowOrderClause, false
	return c.order(keys, s)
}

func (c *checker) order(keys []syntax.OrderKey, s site) (order []plan.OrderKey) {
	for _, key := range keys {
		order = append(order, plan.OrderKey{Expr: c.expr(key.Expr, s), Descending: key.Descending})
	}
	return order
}

// finish fills in what depends on every use of the variables.
func (c *checker) finish() {
	p := c.Plan
	c.spreadNeeds()
	for _, col := range c.columns {
		if c.needsArrivals && col.KeptNeeds&plan.NeedValue != 0 {
			col.keep(plan.NeedEnvelope)
		}
		p.Vars = append(p.Vars, col.Variable)
	}
	for _, b := range c.blocks {
		p.Blocks = append(p.Blocks, c.finishBlock(b))
	}
	c.root.walk(func(n *node) {
		n.Vars = slices.Clone(n.carries.keys)
		for _, i := range n.carries.blocks {
			n.Vars = append(n.Vars, c.blocks[i].Keep...)
		}
		n.Vars = setOf(n.Vars...)
	})
	p.Root, p.Tables = c.root.Node, slices.Sorted(maps.Keys(c.tables))
}

// refuse notes a mistake that does not stop a stored query from loading. The caller goes on with its old meaning.
func (c *checker) refuse(at int, format string, args ...any) {
	if c.Refusal == nil {
		c.Refusal = &syntax.Mistake{At: at, Message: fmt.Sprintf(format, args...)}
	}
}

// pos returns the place of one more part of the plan.
func (c *checker) pos(at int) plan.Pos {
	countPart(&c.Parts, at)
	return c.source.Pos(at)
}

func countPart(parts *int, at int) {
	*parts++
	if *parts > maxParts {
		syntax.Fail(at, "the query is too large: with its functions written out at each call, it has more than %d parts", maxParts)
	}
}

// param returns the index of a constant, which may be absent. The block that reads it may be nil.
func (c *checker) param(k *syntax.Constant, reader *block) plan.Param {
	if k == nil {
		return plan.NoParam
	}
	if reader != nil {
		reader.Params = append(reader.Params, c.params[k])
	}
	return c.params[k]
}

// impliedParam returns the index of a text that is the same for every query of the shape.
func (c *checker) impliedParam(text string) plan.Param {
	i := slices.Index(c.Implied, value.OfText(text))
	if i < 0 {
		i, c.Implied = len(c.Implied), append(c.Implied, value.OfText(text))
	}
	return plan.Param(len(c.params) + i)
}
