package core

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/exmlql/exmlqld/eventgraph"
	"github.com/exmlql/exmlqld/internal/base/codec"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/interval"
)

// Feed is what the part at a path has made of one document.
//
// Data has the names of the part's columns, the places of the members, the occurrences, and any doubts that evictions
// have left. Columns and blocks go by their ranks in the part, so equal parts give the same after the names.
type Feed struct {
	Path string
	Data []byte
}

// A doubtMark is an entry of one of the stores of doubts.
type doubtMark struct {
	isOfAll       bool
	key           []byte
	start, finish interval.Time
}

// An arrival is a feed that has been read, with steps as its own ledger numbers them.
type arrival struct {
	eventgraph.Feed
	places ledger
	doubts []doubtMark
}

// Take gives p a document at its place, with the feeds for it. A part returns its own feed, if there is one.
// One that may be shared gets documents from TakeParts.
func (p *Piece) Take(d Document, place Place, feeds []Feed) (feed []byte) {
	e := p.engine
	if e.piece == nil {
		e.Publish(d)
		return nil
	}
	p.Advance(d.Finish)
	e.scanned.Scan(d, e.config.Limits)
	defer func() { e.scanned.document = Document{} }()
	if !e.scanned.IsSound() {
		return nil
	}
	var arena event.Arena // The engine's own is reset if the piece has to renumber.
	arrivals := p.readFeeds(feeds, &arena)
	for _, a := range arrivals {
		p.post(a.places)
	}
	p.post(ledger{{Place: place, count: event.Step(len(e.scanned.tree.Elements))}})
	for _, a := range arrivals {
		for _, o := range a.Occurrences {
			renumber(o, a.places.into(p.ledger))
		}
		p.fed = append(p.fed, a.Feed)
		e.wake(p.subscription())
	}
	// The engine names the nodes of a document by its count of steps.
	steps := e.steps
	i, _ := p.ledger.search(place)
	e.steps, p.shift = place.base(), p.ledger[i].first-event.Step(place.base())
	e.PublishScanned(&e.scanned)
	e.steps, p.fed = steps, nil
	p.forgetForeignFaults()
	for _, a := range arrivals {
		p.takeDoubts(a.doubts)
	}
	if p.path != "" {
		feed = p.finishFeed()
	}
	p.tidy()
	return feed
}

// TakeLate sets aside a document that has missed its place, if it is for one of p's blocks or has been fed.
func (p *Piece) TakeLate(d Document, isFed bool) {
	e := p.engine
	if e.NextIsLate(); isFed {
		p.fed = []eventgraph.Feed{{}}
		e.wake(p.subscription())
	}
	steps := e.steps
	e.Publish(d)
	if p.fed = nil; e.piece != nil {
		e.steps = steps
	}
}

// takeDocument is the turn of a subscription that has been cut.
func (p *Piece) takeDocument(s *subscription) {
	e := p.engine
	if isConcerned := p.countOwn(s); !isConcerned && len(p.fed) == 0 || e.refusesLate(s) {
		return
	}
	if p.runs != nil {
		defer p.runs.noteFaults()()
	} else if p.meetsFailure(s) || p.pool != nil {
		return
	}
	for _, found := range e.input.findings {
		for _, o := range found.Occurrences {
			o.First += p.shift
			o.Last, o.Members[0].Step = o.First, o.First
		}
	}
	var own []*event.Occurrence
	for _, o := range e.gather(s) {
		if p.Reads(int(o.Members[0].Block)) {
			own = e.arena.Lists.Append(own, o)
		}
	}
	if p.path == "" {
		p.steps(own, func(step eventgraph.Step) { e.takeStep(s, step) })
		return
	}
	part := p.part()
	var found []*event.Occurrence
	p.steps(own, func(step eventgraph.Step) { found = append(found, e.graph.TakePart(part.Part, step)...) })
	if len(found) > 0 {
		p.given = p.writeFeed(part, found)
	}
}

// meetsFailure reports whether a block has failed. The piece that has the first such block says why.
func (p *Piece) meetsFailure(s *subscription) bool {
	for number := range s.uses {
		if found := p.engine.foundFor(s, number); found != nil && found.failure != nil {
			if p.Reads(number) {
				p.engine.setAside(found.failure.reason, found.failure.cause)
			}
			p.skips = true
			return true
		}
	}
	return false
}

// isForOthers reports whether another piece may have taken the document at hand.
func (p *Piece) isForOthers(s *subscription) bool {
	for number := range s.uses {
		if p.engine.foundFor(s, number) != nil && !p.Reads(number) {
			return true
		}
	}
	return false
}

// countOwn keeps the blocks of other pieces out of the counters, and reports whether one of p's own has found anything.
func (p *Piece) countOwn(s *subscription) (isConcerned bool) {
	for number := range s.uses {
		if found := p.engine.foundFor(s, number); found != nil && p.Reads(number) {
			isConcerned = true
		} else if found != nil {
			s.uses[number].matchesBefore += uint64(len(found.Occurrences))
		}
	}
	return isConcerned
}

func (p *Piece) forgetForeignFaults() {
	s := p.subscription()
	for number := range s.uses {
		if u := &s.uses[number]; u.faultsBefore < u.block.faults.total() && !p.Reads(number) {
			u.faultsBefore = u.block.faults.total()
		}
	}
}

// steps takes p's own occurrences and those that it has been fed, in order.
func (p *Piece) steps(own []*event.Occurrence, take func(eventgraph.Step)) {
	for {
		step := eventgraph.Step{Number: math.MaxUint64, Time: p.engine.now}
		if len(own) > 0 {
			step.Number = own[0].Last
		}
		for _, fed := range p.fed {
			if len(fed.Occurrences) > 0 {
				step.Number = min(step.Number, fed.Occurrences[0].Last)
			}
		}
		if step.Number == math.MaxUint64 {
			return
		}
		next := func(all *[]*event.Occurrence) (now []*event.Occurrence) {
			n := countWhile(*all, func(o *event.Occurrence) bool { return o.Last == step.Number })
			now, *all = (*all)[:n:n], (*all)[n:]
			return now
		}
		step.Occurrences = next(&own)
		for i := range p.fed {
			step.Feeds = append(step.Feeds, eventgraph.Feed{Part: p.fed[i].Part, Occurrences: next(&p.fed[i].Occurrences)})
		}
		take(step)
	}
}

// weigh is told of all that the graph detects.
func (p *Piece) weigh(path string, found []*event.Occurrence) {
	if p.OnWeigh == nil || path == "" {
		return
	}
	for _, candidate := range p.engine.turn.subscription.program.parts {
		if candidate.Path != path {
			continue
		}
		const placeBytes = 16
		var w event.Encoder
		members := 0
		for _, o := range found {
			members += len(o.Members)
			p.writeOccurrence(&w, candidate, p.ranked(candidate, o))
		}
		p.OnWeigh(path, len(w.Bytes)+placeBytes*members)
	}
}

func ranks(count int) []plan.Var {
	all := make([]plan.Var, count)
	for i := range all {
		all[i] = plan.Var(i)
	}
	return all
}

// ranked returns a copy of o with its columns and blocks by their ranks in a part.
func (p *Piece) ranked(of *part, o *event.Occurrence) *event.Occurrence {
	vars := of.Node.Vars
	copied := p.engine.arena.Renumber(o, vars, ranks(len(vars)), len(vars))
	for i, m := range copied.Members {
		copied.Members[i].Block = int32(slices.Index(of.Blocks, int(m.Block)))
	}
	return copied
}

// writeOccurrence writes just what storing it would keep.
func (p *Piece) writeOccurrence(w *event.Encoder, of *part, ranked *event.Occurrence) {
	var packed event.Packed
	columns := ranks(len(of.Node.Vars))
	p.engine.arena.Pack(&packed, ranked, columns)
	w.Extent(&ranked.Extent)
	w.Packed(&packed, columns, len(columns))
}

func (p *Piece) columnNames() []byte {
	var w codec.Writer
	w.Count(len(p.part().Node.Vars))
	for _, v := range p.part().Node.Vars {
		w.String(p.subscription().Plan.Vars[v].Name)
	}
	return w.Bytes
}

func (p *Piece) writeFeed(of *part, found []*event.Occurrence) []byte {
	var w event.Encoder
	if p.runs == nil {
		w.Bytes = p.columnNames()
	}
	used := p.ledger.used(func(meet func(event.Step) event.Step) {
		for i, o := range found {
			found[i] = renumber(p.ranked(of, o), meet)
		}
	})
	places := used.merged(nil, firstApart, 0)
	places.write(&w.Writer)
	w.Count(len(found))
	for _, o := range found {
		p.writeOccurrence(&w, of, renumber(o, used.into(places)))
	}
	return w.Bytes
}

// finishFeed adds the doubts, which the rest must keep, as it is what detects.
func (p *Piece) finishFeed() []byte {
	s, w := p.subscription(), codec.Writer{Bytes: p.given}
	p.given = nil
	if s.program.sways == nil {
		return w.Bytes
	}
	for _, number := range []int{s.program.doubts, s.program.doubtOfAll} {
		doubts := p.engine.accountOf(s).Store(number)
		for doubt := doubts.Oldest(); doubt != nil; doubt = doubt.Newer() {
			if w.Bytes == nil {
				w.Bytes = p.writeFeed(p.part(), nil)
			}
			w.Bool(number == s.program.doubtOfAll)
			w.Blob(doubt.Bucket().Key())
			w.Int(int64(doubt.Span.Finish))
			w.Int(int64(doubt.Due))
		}
		doubts.Clear()
	}
	return w.Bytes
}

func (p *Piece) takeDoubts(doubts []doubtMark) {
	s := p.subscription()
	for i := 0; i < len(doubts) && s.program.sways != nil; i++ {
		store := s.program.doubts
		if doubts[i].isOfAll {
			store = s.program.doubtOfAll
		}
		widenDoubt(p.engine.accountOf(s).Store(store), doubts[i].key, doubts[i].start, doubts[i].finish)
	}
}

// readFeeds reports those that cannot be read.
func (p *Piece) readFeeds(feeds []Feed, arena *event.Arena) (arrivals []arrival) {
	e := p.engine
	for _, feed := range feeds {
		var a arrival
		r := &event.Decoder{Reader: codec.NewReader(feed.Data), Arena: arena, Format: snapshotFormat}
		if failed := e.contain(func() { a = p.readFeed(feed.Path, r) }); failed != nil {
			r.Fail(errors.New(failed.cause))
		}
		if r.Err() == nil {
			arrivals = append(arrivals, a)
		} else {
			e.report(Aside{Reason: Failed, Subscription: p.name, Cause: fmt.Sprint("what a part of it has detected cannot be read: ", r.Err())})
		}
	}
	return arrivals
}

func (p *Piece) readFeed(path string, r *event.Decoder) (a arrival) {
	g := p.subscription().program
	of := g.partAt(path)
	a.Part, r.Width = of.Part, len(g.Plan.Vars)
	// The part may have another version of the text for a moment, so columns go by name.
	unused := slices.Clone(of.Node.Vars)
	for range r.Count() {
		name, column := r.String(), plan.NoVar
		if i := slices.IndexFunc(unused, func(v plan.Var) bool { return g.Plan.Vars[v].Name == name }); i >= 0 {
			column = unused[i]
			unused = slices.Delete(unused, i, i+1)
		}
		r.Columns = append(r.Columns, column)
	}
	a.places = readLedger(r.Reader)
	for range r.Count() {
		o := renumber(r.Contents(r.Extent()), a.places.into(a.places)) // This fails for a step that has no place.
		for i, m := range o.Members {
			o.Members[i].Block = int32(of.Blocks[m.Block])
		}
		a.Occurrences = append(a.Occurrences, o)
	}
	for !r.Done() && r.Err() == nil {
		a.doubts = append(a.doubts, doubtMark{r.Bool(), r.Blob(), interval.Time(r.Int()), interval.Time(r.Int())})
	}
	return a
}
