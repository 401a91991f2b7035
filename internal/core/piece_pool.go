package core

import (
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// A pool detects and stores once for equal parts of several subscriptions, which have come to store the same.
//
// Its users still match each document, to count it and to learn whether they must skip it. One that must, or that
// is edited or moved, takes a copy of the state and goes on alone. So a pool changes nothing that its users give.
type pool struct {
	// runner is a copy of the first user, which no failure outside the part concerns.
	runner *Piece
	users  int
	// feed, faults and asides are what it has made of the document at hand.
	feed   []byte
	faults []pooledFault
	asides []Aside
}

type pooledFault struct {
	at              plan.Expr
	problem, sample string
}

func (p *Piece) part() *part { return p.subscription().program.partAt(p.path) }

// holder returns the piece that has p's state.
func (p *Piece) holder() *Piece {
	if p.pool != nil {
		return p.pool.runner
	}
	return p
}

// SharesWith reports whether two parts are one.
func (p *Piece) SharesWith(other *Piece) bool { return p.pool != nil && p.pool == other.pool }

// Share makes two parts that have come to the same time one, and reports whether they are equal and store the same.
func (p *Piece) Share(other *Piece) bool {
	if !p.isLike(other) || !p.holder().storesAs(other.holder()) {
		return false
	}
	if p.pool == nil {
		shared := &pool{}
		snapshot, cut := p.Save()
		runner, err := RestorePiece(p.name, snapshot, cut, Config{OnAside: shared.noteAside})
		if err != nil {
			return false
		}
		runner.runs, shared.runner = shared, runner
		p.enter(shared)
	}
	other.enter(p.pool)
	return true
}

func (p *Piece) isLike(other *Piece) bool {
	a, b, ours, theirs := p.subscription(), other.subscription(), p.part(), other.part()
	hasSameValue := func(x, y plan.Param) bool { return a.Params[x] == b.Params[y] }
	return ours.hash == theirs.hash && ours.Text == theirs.Text && slices.EqualFunc(ours.Params, theirs.Params, hasSameValue) &&
		p.engine.config.Limits == other.engine.config.Limits && !p.canDoubt() && !other.canDoubt()
}

// canDoubt reports whether an eviction from the part could make a detection false, which depends on what is above it.
func (p *Piece) canDoubt() bool {
	g := p.subscription().program
	return slices.ContainsFunc(p.part().Stores, func(store int) bool {
		_, matters := g.sways[g.Specs[store]]
		return matters
	})
}

// storesAs is false while either stores something from before it was cut, whose steps only its own rest knows.
func (p *Piece) storesAs(other *Piece) bool {
	e, s := p.engine, p.subscription()
	if e.space.Count != other.engine.space.Count {
		return false
	}
	isKnown, theirs := true, e.space.Open(&s.program.Layout, s)
	defer e.space.Release()
	defer theirs.Clear()
	p.copyState(theirs, other, func(step event.Step) event.Step {
		if step < firstApart {
			isKnown = isKnown && step == 0
			return step
		}
		posted := &other.ledger[other.ledger.holding(step)]
		i, isPosted := p.ledger.search(posted.Place)
		if !isPosted {
			isKnown = false
			return step
		}
		return p.ledger[i].first + step - posted.first
	})
	return isKnown && e.accountOf(s).Equal(p.part().Stores, theirs, p.part().Stores)
}

// copyState fills an empty account of p's with what an equal part stores.
func (p *Piece) copyState(into *state.Account, from *Piece, number func(event.Step) event.Step) {
	ours, theirs, width := p.part(), from.part(), len(p.subscription().Plan.Vars)
	into.Copy(ours.Stores, from.engine.accountOf(from.subscription()), theirs.Stores, func(o *event.Occurrence) *event.Occurrence {
		own := p.engine.arena.Renumber(o, theirs.Vars, ours.Vars, width)
		for i, m := range own.Members {
			own.Members[i].Block = int32(ours.Blocks[slices.Index(theirs.Blocks, int(m.Block))])
		}
		return renumber(own, number)
	})
	p.engine.arena.Reset()
	from.engine.arena.Reset()
}

func (p *Piece) enter(shared *pool) {
	if p.pool != nil {
		p.pool.users--
	}
	shared.users++
	p.engine.accountOf(p.subscription()).Clear()
	p.engine.space.Release()
	p.pool, p.ledger = shared, nil
}

// Unshare gives a part that is one with others a state of its own.
func (p *Piece) Unshare() {
	if p.pool == nil {
		return
	}
	runner := p.pool.runner
	p.copyState(p.engine.accountOf(p.subscription()), runner, func(step event.Step) event.Step { return step })
	p.pool.users--
	p.pool, p.ledger, p.prunesAt, p.engine.steps = nil, slices.Clone(runner.ledger), runner.prunesAt, runner.engine.steps
}

// Read calls look with the engine, which has all of p's state meanwhile.
func (p *Piece) Read(look func(*Engine)) {
	if shared := p.pool; shared != nil {
		p.Unshare()
		defer p.enter(shared)
	}
	look(p.engine)
}

// TakeParts gives a document to parts, and returns the feed of each, or nil. Those that are one must get it together.
func TakeParts(parts []*Piece, d Document, place Place) [][]byte {
	feeds := make([][]byte, len(parts))
	for i, p := range parts {
		if p.pool != nil && (p.pool.users == 1 || len(d.Header[wire.RetryFor]) > 0) {
			p.Unshare()
		}
		if p.pool == nil {
			feeds[i] = p.Take(d, place, nil)
		} else {
			p.match(d)
		}
	}
	var taken []*pool
	for i, p := range parts {
		if p.pool == nil {
			continue
		}
		if shared := p.pool; !slices.Contains(taken, shared) {
			shared.faults, shared.asides, taken = nil, nil, append(taken, shared)
			shared.feed = shared.runner.Take(d, place, nil)
		}
		feeds[i] = p.takeFromPool(d)
	}
	return feeds
}

// match is all that a user of a pool does with a document by itself.
func (p *Piece) match(d Document) {
	p.Advance(d.Finish)
	p.skips = false
	p.engine.Publish(d)
	p.forgetForeignFaults()
	if p.skips {
		p.Unshare()
	}
}

// noteAside leaves out bad values, as each user names those in its own way.
func (shared *pool) noteAside(a Aside) {
	if a.Reason != BadValue {
		shared.asides = append(shared.asides, a)
	}
}

// noteFaults records those of the runner's graph, until the function that it returns is called.
func (shared *pool) noteFaults() (stop func()) {
	e := shared.runner.engine
	e.eval.OnFault = func(at *plan.Expr, problem, sample string) {
		shared.faults = append(shared.faults, pooledFault{*at, problem, strings.Clone(sample)})
	}
	return func() { e.eval.OnFault = e.countFault }
}

// takeFromPool reports what the runner has met as p's own, and returns the feed.
func (p *Piece) takeFromPool(d Document) []byte {
	e, s, ours, theirs := p.engine, p.subscription(), p.part(), p.pool.runner.part()
	e.turn, e.input.source.Subject, e.input.source.Bytes = turn{subscription: s, faults: &s.faults, sharers: 1}, d.Subject, d.XML
	for _, fault := range p.pool.faults {
		fault.at.Pos = fault.at.Pos.Among(theirs.Places, ours.Places)
		if fault.at.Op == plan.Read {
			fault.at.Var = ours.Vars[slices.Index(theirs.Vars, fault.at.Var)]
		}
		e.countFault(&fault.at, fault.problem, fault.sample)
	}
	for _, a := range p.pool.asides {
		a.Subscription = s.Name
		e.report(a)
	}
	e.endInput()
	if p.pool.feed == nil {
		return nil
	}
	return append(p.columnNames(), p.pool.feed...)
}
