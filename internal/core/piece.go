package core

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/exmlql/exmlqld/eventgraph"
	"github.com/exmlql/exmlqld/internal/base/codec"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// A Piece runs one subscription in an engine of its own: all of it, one part of its composite, or the rest.
//
// A part takes the documents of its blocks, and gives a feed for each in which it detects. The rest takes its own
// documents and those feeds, in the order of their places, and gives the results of the whole. How they travel, and how the
// rest knows that it has all up to some time, is for the caller. Cutting and joining keep all that is stored.
//
// Every piece matches every block, so that a document which one block fails on is skipped by all, as by the whole.
type Piece struct {
	engine *Engine
	name   string
	// path is that of the part that it runs, if it is one. apart are those of the parts that have been cut from it.
	path  string
	apart []string
	// common counts the steps from before the first cut.
	common event.Step
	ledger ledger
	// prunesAt is the length at which the ledger drops what nothing stored refers to.
	prunesAt int
	// pool is set on a part that is one with others, and runs on the piece that detects for them.
	pool, runs *pool

	// The rest is about the document at hand. shift turns the numbers of its nodes into those of its steps.
	shift event.Step
	fed   []eventgraph.Feed
	given []byte
	skips bool
	// OnWeigh, if set, is told about how many bytes a part that has not been cut off would have given.
	OnWeigh func(path string, bytes int)
}

// Part describes a part that a subscription can be cut at.
type Part struct {
	// Path names it. That of a part inside it begins with this and a slash.
	Path   string
	Blocks []int
	// Title lists the names of its blocks.
	Title string
	// StoredBytes is its share of the piece's, by the number of entries.
	StoredBytes int
}

// Holds reports whether the part at a path is p, or inside it.
func (p Part) Holds(path string) bool { return strings.HasPrefix(path+"/", p.Path+"/") }

// NewPiece runs a whole subscription from a time on, with what Export wrote then, if anything. That may have an older text.
func NewPiece(config Config, name, text string, from time.Time, exported []byte) (*Piece, error) {
	e := New(config)
	e.Advance(from)
	if len(exported) > 0 {
		if _, err := e.adoptWhole(exported); err != nil {
			return nil, err
		}
	}
	p := &Piece{engine: e, name: name}
	p.attach()
	return p, p.Edit(text)
}

// attach lets the engine know what it runs.
func (p *Piece) attach() {
	p.engine.piece, p.engine.graph.OnDetect = nil, nil
	if p.path != "" || len(p.apart) > 0 {
		p.engine.piece = p
	}
	if p.path == "" {
		p.engine.graph.OnDetect = p.weigh
	}
}

// Now returns the time that it has come to.
func (p *Piece) Now() time.Time { return p.engine.Now() }

// Memory is what it stores, in bytes, as limits count them.
func (p *Piece) Memory() int { return p.holder().engine.space.Bytes }

func (p *Piece) subscription() *subscription { return p.engine.find(p.name) }

// StoredBytes is about what its state takes to write, which is less than it takes in memory.
func (p *Piece) StoredBytes() int {
	const unwritten, postingBytes = 200, 16
	holder := p.holder()
	return holder.engine.space.Bytes - unwritten*holder.engine.space.Count + postingBytes*len(holder.ledger)
}

// Edit changes the text. Of a subscription that has been cut, it must be one that KeepsParts.
func (p *Piece) Edit(text string) error {
	p.Unshare()
	first := p.engine.steps
	err := p.engine.Subscribe(p.name, text)
	p.postTimers(first, int64(p.engine.now))
	return err
}

// cuttable returns the parts whose detections, and nothing else, are what the rest needs of their blocks.
func (g *program) cuttable() (parts []*part) {
	if g.outputs.HasTargets() || len(g.schedules) > 0 || len(g.Plan.Tables) > 0 {
		return nil
	}
	for _, p := range g.parts {
		if p.Path != "" && len(p.Stores) > 0 && !p.IsDeferred && len(p.Private) == len(p.Blocks) {
			parts = append(parts, p)
		}
	}
	return parts
}

func (g *program) describe(p *part) Part {
	var names []string
	for _, number := range p.Blocks {
		names = append(names, cmp.Or(g.Plan.Blocks[number].Name, fmt.Sprint("block ", number+1)))
	}
	return Part{Path: p.Path, Blocks: p.Blocks, Title: strings.Join(names, " ")}
}

// Parts lists those that can be cut off now, each before those inside it. A part is not cut again.
func (p *Piece) Parts() (parts []Part) {
	s := p.subscription()
	for _, candidate := range s.program.cuttable() {
		described := s.program.describe(candidate)
		overlaps := func(path string) bool { return described.Holds(path) || Part{Path: path}.Holds(described.Path) }
		if p.path != "" || slices.ContainsFunc(p.apart, overlaps) {
			continue
		}
		for i := 0; s.account != nil && s.account.Count > 0 && i < len(candidate.Stores); i++ {
			if store := s.account.Store(candidate.Stores[i]); !store.Uncounted {
				described.StoredBytes += p.StoredBytes() / s.account.Count * store.Len()
			}
		}
		parts = append(parts, described)
	}
	return parts
}

// Title is that of the part that p runs.
func (p *Piece) Title() string {
	return p.subscription().program.describe(p.part()).Title
}

// PartAt describes the part of a subscription at a path, if it can be cut there.
func PartAt(s *plan.Subscription, path string) (Part, bool) {
	g := compile(s.Plan)
	for _, p := range g.cuttable() {
		if p.Path == path {
			return g.describe(p), true
		}
	}
	return Part{}, false
}

// KeepsParts reports whether the pieces of a subscription can take an edit that carries over, each in its own time.
func KeepsParts(old, next *plan.Subscription) bool {
	after := compile(next.Plan).cuttable()
	for _, was := range compile(old.Plan).cuttable() {
		i := slices.IndexFunc(after, func(p *part) bool { return p.Path == was.Path })
		if i < 0 || !serves(&state.Spec{Vars: was.Node.Vars}, old.Plan, &state.Spec{Vars: after[i].Node.Vars}, next.Plan) {
			return false
		}
		for _, number := range was.Blocks {
			if !reaches(old.Plan.Blocks[number].MemberNeeds, next.Plan.Blocks[number].MemberNeeds) {
				return false
			}
		}
	}
	return true
}

// Reads reports whether the block with a number is this piece's.
func (p *Piece) Reads(block int) bool {
	if p.engine.piece == nil {
		return true
	}
	g := p.subscription().program
	has := func(path string) bool { return slices.Contains(g.partAt(path).Blocks, block) }
	if p.path != "" {
		return has(p.path)
	}
	return !slices.ContainsFunc(p.apart, has)
}

// Cut takes one of its Parts out of p, with all that it stores, and returns it. Its counters start at zero.
func (p *Piece) Cut(path string, config Config) (*Piece, error) {
	if !slices.ContainsFunc(p.Parts(), func(part Part) bool { return part.Path == path }) {
		return nil, fmt.Errorf("%s cannot be cut at %q", p.name, path)
	}
	snapshot, cut := p.Save()
	part, err := RestorePiece(p.name, snapshot, cut, config)
	if err != nil {
		return nil, err
	}
	if len(p.apart) == 0 {
		p.common, p.engine.steps = event.Step(p.engine.steps), uint64(firstApart+spacing)
	}
	part.path, part.apart, p.apart = path, nil, append(p.apart, path)
	s := p.subscription()
	for number := range s.program.Specs {
		giver := part
		if slices.Contains(s.program.partAt(path).Stores, number) {
			giver = p
		}
		giver.engine.accountOf(giver.subscription()).Store(number).Clear()
	}
	if all := s.allFaults(); all.count > 0 { // The rest keeps what the part's blocks have counted so far.
		all.sample = slices.Clone(all.sample)
		s.faults = &all
		for i := range s.uses {
			s.uses[i].faultsBefore = s.uses[i].block.faults.total()
		}
	}
	part.subscription().resetCounters()
	part.attach()
	part.prune()
	p.attach()
	return part, nil
}

// Join puts a part back, which must have come to the same time. All its feeds must have been taken.
func (p *Piece) Join(part *Piece) error {
	part.Unshare()
	p.prune()
	part.prune()
	p.apart = slices.DeleteFunc(p.apart, func(path string) bool { return path == part.path })
	from, room := firstApart, spacing
	if len(p.apart) == 0 {
		from, room = p.common, 0
	}
	joined := p.ledger.merged(part.ledger, from, room)
	p.renumberInto(joined)
	part.renumberInto(joined)
	if len(p.apart) == 0 {
		p.engine.steps, p.ledger = uint64(p.common), nil
		for i := range joined {
			p.engine.steps += uint64(joined[i].count)
		}
	}
	p.attach()

	e, s, theirs := p.engine, p.subscription(), part.subscription()
	var w event.Encoder
	theirs.account.Encode(&w)
	r := &event.Decoder{Reader: codec.NewReader(w.Bytes), Arena: &e.arena, Format: snapshotFormat}
	r.OrderShift = e.space.Order() + 1 - theirs.account.LowestOrder()
	s.account.Decode(r)
	s.addCounters(theirs)
	return r.Err()
}

func (s *subscription) addCounters(other *subscription) {
	s.setAside += other.setAside
	for i := range s.uses {
		s.uses[i].matchesBefore -= other.matches(i)
	}
	if theirs := other.allFaults(); theirs.count > 0 {
		s.faults = cmp.Or(s.faults, new(faults))
		s.faults.count, s.faults.problem, s.faults.sample = s.faults.count+theirs.count, theirs.problem, theirs.sample
	}
}

// renumberInto makes a ledger that has all of p's places its own.
func (p *Piece) renumberInto(next ledger) {
	e, s, number := p.engine, p.subscription(), p.ledger.into(next)
	old, stores := e.accountOf(s), make([]int, len(s.program.Specs))
	for i := range stores {
		stores[i] = i
	}
	s.account = nil
	e.accountOf(s).Copy(stores, old, stores, func(o *event.Occurrence) *event.Occurrence {
		e.arena.Shed()
		return renumber(o, number)
	})
	old.Clear()
	e.arena.Reset()
	e.space.Release()
	p.ledger, e.steps = next, uint64(next.end()+spacing)
}

// prune drops the postings that nothing stored refers to.
func (p *Piece) prune() {
	e, s := p.engine, p.subscription()
	p.ledger = p.ledger.used(func(meet func(event.Step) event.Step) {
		for number := range s.program.Specs {
			for entry := e.accountOf(s).Store(number).Oldest(); entry != nil; entry = entry.Newer() {
				o := &event.Occurrence{Extent: entry.Extent}
				if !entry.IsEmpty() {
					o = entry.Occurrence()
				}
				renumber(o, meet)
				e.arena.Reset()
			}
		}
	})
	const least = 256
	p.prunesAt = len(p.ledger) + max(len(p.ledger), s.account.Count, least)
}

// post gives numbers to all the places of another ledger.
func (p *Piece) post(places ledger) {
	for _, place := range places {
		if !p.ledger.post(place.Place, place.count) {
			p.renumberInto(p.ledger.merged(places, firstApart, spacing))
			break
		}
	}
	p.engine.steps = uint64(p.ledger.end() + spacing)
}

// postTimers notes that the steps since first come before the documents of a time.
func (p *Piece) postTimers(first uint64, before int64) {
	e := p.engine
	if e.piece == nil || e.steps == first {
		return
	}
	place := Place{Finish: before}
	if n := len(p.ledger); n > 0 && place.compare(p.ledger[n-1].Place) <= 0 {
		place = p.ledger[n-1].Place
		if place.Origin != "" {
			place = Place{Finish: place.Finish + 1}
		}
		place.Sequence++
	}
	p.ledger = append(p.ledger, posting{place, event.Step(first), event.Step(e.steps - first)})
	e.steps += uint64(spacing)
	p.tidy()
}

func (p *Piece) tidy() {
	if len(p.ledger) > p.prunesAt {
		p.prune()
	}
	if p.ledger.end() > lastApart {
		p.renumberInto(p.ledger.merged(nil, firstApart, spacing))
	}
}

// Advance moves time forward.
func (p *Piece) Advance(t time.Time) {
	e := p.engine
	if p.pool != nil {
		p.pool.runner.Advance(t)
	}
	if e.piece == nil {
		e.Advance(t)
		return
	}
	for isDone := false; !isDone; {
		first, before := e.steps, int64(0)
		if alarm := e.space.Arrival.NextAlarm(); alarm != nil {
			before = int64(alarm.Due)
			if alarm.Store().Phase >= state.Deadline {
				before++
			}
		}
		isDone = e.AdvanceSome(t, 1)
		p.postTimers(first, before)
	}
}

// SiteOutage is the engine's.
func (p *Piece) SiteOutage(from time.Time, o SiteOutage) {
	if p.pool != nil {
		p.pool.runner.SiteOutage(from, o)
	}
	p.engine.siteOutage(from, o, p.Advance)
}

// IsInOutage reports whether deadlines wait. Its state must then stay in its engine, which alone knows until when.
func (p *Piece) IsInOutage() bool { return p.engine.outage.phase != noOutage }

// Save returns a snapshot of the engine, and what says how it has been cut. That is nothing for a whole subscription.
func (p *Piece) Save() (snapshot, cut []byte) {
	p.Read(func(e *Engine) { snapshot, cut = e.AppendSnapshot(nil), p.writeCut() })
	return snapshot, cut
}

func (p *Piece) writeCut() []byte {
	if p.engine.piece == nil {
		return nil
	}
	var w codec.Writer
	w.String(p.path)
	w.Count(len(p.apart))
	for _, path := range p.apart {
		w.String(path)
	}
	w.Uint(uint64(p.common))
	w.Count(p.prunesAt)
	p.ledger.write(&w)
	return w.Bytes
}

// RestorePiece returns the piece that Save has written.
func RestorePiece(name string, snapshot, cut []byte, config Config) (*Piece, error) {
	e, err := Restore(snapshot, config)
	if err != nil {
		return nil, err
	}
	p, r := &Piece{engine: e, name: name}, codec.NewReader(cut)
	if !r.Done() {
		p.path = r.String()
		for range r.Count() {
			p.apart = append(p.apart, r.String())
		}
		p.common, p.prunesAt, p.ledger = event.Step(r.Uint()), int(r.Uint()), readLedger(r)
	}
	if r.Err() != nil || p.subscription() == nil {
		return nil, fmt.Errorf("%w: it is no piece of %s", ErrDamagedSnapshot, name)
	}
	p.attach()
	return p, nil
}
