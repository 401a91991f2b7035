// Package core is the engine of exmlqld: documents, subscriptions and time go in, and results come out.
//
// It does no I/O and reads no clock, so the same calls always give the same results. Time
// moves only with the documents that it is given, and with Advance.
package core

import (
	"time"

	"github.com/tidwall/btree"

	"github.com/exmlql/exmlqld/eventgraph"
	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/fsm"
	"github.com/exmlql/exmlqld/internal/base/hashed"
	"github.com/exmlql/exmlqld/internal/data/eval"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/match"
	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/internal/data/table"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
	"github.com/exmlql/exmlqld/internal/xml/xpaths"
	"github.com/exmlql/exmlqld/interval"
	"github.com/exmlql/exmlqld/patterns"
)

// Config sets up an Engine. Its functions are called during the engine's methods, and must not call those.
type Config struct {
	Limits Limits
	// OnResult is given each result, in order.
	OnResult func(Result)
	// OnAside is told of whatever could not be used.
	OnAside func(Aside)
	// HoldDocumentTime makes all occurrences with AT wait for Flush, for input that is out of order.
	HoldDocumentTime bool
}

// Engine detects composite events. It belongs to one goroutine at a time.
type Engine struct {
	config   Config
	compiler exmlql.Compiler
	// now is the arrival clock, which is interval.Earliest until the first document or Advance.
	now interval.Time
	// steps counts the elements and timers so far, and so numbers them.
	steps  uint64
	stats  Stats
	outage outage
	rounds rounds

	subscriptions *btree.BTreeG[*subscription]
	homes         homes
	programs      map[string]*program
	kinds         map[string]*kind
	index         *fsm.Index
	topics        state.Topic
	chains        chains
	// parts finds, by a hash of a part with its constants, its newest stem or else a subscription that has it.
	parts hashed.Table[*subscription]
	// stems counts those that have been made.
	stems uint64
	// sharesNothing is for comparisons.
	sharesNothing bool
	tables        map[string]*table.Table
	space         *state.Space
	// orphans holds the timers of table entries whose subscription is gone, and the traces of evicted ones.
	orphans *state.Account
	tracing *tracing
	misses  *missWatcher
	share   Share
	// findSource is what LocateWith was given.
	findSource func(name string) *exmlql.Subscription
	// cause is what the document or timer at hand hands down to the results that are read in turn.
	cause      cause
	forwarding forwarding
	// nextIsLate says that the next document has missed its place in the order.
	nextIsLate bool
	// piece is set while the engine runs only a part of its one subscription, or the rest.
	piece *Piece
	// stemFeed saves an allocation in each step that a stem feeds.
	stemFeed [1]eventgraph.Feed

	// The stages, which work for one subscription after another.
	arena   event.Arena
	xpath   xpaths.Evaluator
	eval    eval.Context
	matcher match.Matcher
	graph   eventgraph.Evaluator
	sender  *patterns.Sender

	// scanned, chained and entryTree are reused for documents, chained results and table entries.
	scanned, chained Scanned
	preview          preview
	entryTree        xmlscan.Document
	input            input
	turn             turn
	memory           resultMemory
	lent             *lentMemory
}

// New returns an engine with no subscriptions.
func New(config Config) *Engine {
	e := &Engine{
		config:        config,
		now:           interval.Earliest,
		steps:         1,
		subscriptions: btree.NewBTreeGOptions(byName, btree.Options{NoLocks: true}),
		programs:      map[string]*program{},
		kinds:         map[string]*kind{},
		index:         fsm.NewIndex(),
		tables:        map[string]*table.Table{},
	}
	e.space = state.NewSpace(&e.arena)
	e.orphans = e.space.Open(orphanLayout, nil)
	e.graph = eventgraph.Evaluator{Arena: &e.arena, Eval: &e.eval, OnBadTime: e.reportBadDeadline}
	e.resetStages()
	return e
}

// resetStages also serves after a panic, which may have left one of them half way. The graph's turn can go on.
func (e *Engine) resetStages() {
	e.eval = eval.Context{Arena: &e.arena, XPath: &e.xpath, Params: e.eval.Params, OnFault: e.countFault}
	e.matcher = match.Matcher{Arena: &e.arena, Eval: &e.eval, Tables: e.tables, OnEmptySearch: e.doubtSearch}
	e.sender = patterns.NewSender(&e.graph, &e.matcher, (*receiver)(e))
	e.SetLimits(e.config.Limits)
}

// SetLimits changes the limits from the next input on.
func (e *Engine) SetLimits(limits Limits) {
	limits = limits.withDefaults()
	e.config.Limits = limits
	e.compiler.MaxBytes, e.compiler.MaxDepth = limits.QueryBytes, limits.QueryDepth
	e.matcher.Scanning = limits.forScanner()
	e.matcher.MaxRows, e.graph.MaxRows, e.sender.MaxBytes = limits.Rows, limits.Rows, limits.ResultBytes
}

// Limits returns the limits in force, with their defaults filled in.
func (e *Engine) Limits() Limits { return e.config.Limits }

// Now returns the engine's time, which is zero until the first document or Advance.
func (e *Engine) Now() time.Time {
	if !e.hasStarted() {
		return time.Time{}
	}
	return e.now.UTC()
}

func (e *Engine) hasStarted() bool { return e.now != interval.Earliest }

// number takes n numbers for steps, and returns the first.
func (e *Engine) number(n int) uint64 {
	e.steps += uint64(n)
	return e.steps - uint64(n)
}
