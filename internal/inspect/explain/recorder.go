package explain

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/interval"
)

// Options are the choices of a Recorder. The zero value records everything, within the default memory.
type Options struct {
	// Key keeps only what concerns some values.
	Key Key
	// Since leaves out what happens before it.
	Since time.Time
	// Through is the last log entry that a server replays, or zero for all.
	Through uint64
	// Source is the subscription as it was read from a file, for places in that file.
	Source *exmlql.Subscription
	// MaxBytes roughly bounds the memory of the inputs that are kept. The default is 32 MiB.
	MaxBytes int
	// Spill, if set, is given the oldest input when there is no room for it. It is called
	// during the engine's methods. What later befalls its occurrences is listed under later inputs.
	Spill func(*Input)
	// ForSummary follows far more of one document's events and misses than anyone would read.
	ForSummary bool
}

// These bound one input and one fate.
const (
	mostOccurrences = 1000
	mostNotes       = 40
	mostCounted     = 100_000
)

// Recorder explains one subscription of an engine. It belongs to the engine's goroutine.
type Recorder struct {
	options Options
	name    string
	engine  *core.Engine
	// query is nil until the subscription is there. filterError says why the Key does not suit it.
	query       *query
	filter      filter
	filterError error
	examiner    *examiner

	isInForce, isWarm bool

	chapters       []*chapter
	bytes, spilled int
	// current is what the engine is handling. It joins the chapters once it has something to tell.
	current *chapter
	// now is on the subscription's clock, and isEarly is set until the arrival clock reaches Options.Since.
	now     interval.Time
	isEarly bool
	origin  string

	index      index
	lastStored map[storage]*record
	// detection is the one whose outputs run, and target what its trigger has just released.
	detection           *record
	target              *event.Occurrence
	matches, detections int
}

// A chapter is an input with its records.
type chapter struct {
	*Input
	records []*record
	bytes   int
	isKept  bool
}

// Record starts to explain the subscription with a name, which may be added later. The engine gives
// the same results as before, but more slowly, so a server should do this in a scratch engine.
func Record(e *core.Engine, name string, options Options) *Recorder {
	options.MaxBytes = cmp.Or(options.MaxBytes, 32<<20)
	r := &Recorder{options: options, name: name, engine: e, index: index{}, lastStored: map[storage]*record{}}
	_, r.isInForce = e.Status(name)
	r.beginClock(interval.FromTime(e.Now()))
	e.Trace(name, (*tracer)(r))
	return r
}

// Locate says where the next document comes from, such as a place in a file.
func (r *Recorder) Locate(origin string) { r.origin = origin }

// ExpectWarm says whether the next version of the subscription comes by a warm start.
func (r *Recorder) ExpectWarm(isWarm bool) { r.isWarm = isWarm }

// Explanation returns what has been seen so far, which is valid until the engine is next used.
// It fails if Options.Key does not suit the subscription.
func (r *Recorder) Explanation() (*Explanation, error) {
	x := &Explanation{Subscription: r.name, Spilled: r.spilled}
	if r.query == nil || r.filterError != nil {
		return x, r.filterError
	}
	x.Plan = r.query.plan()
	for _, c := range r.chapters {
		x.Inputs = append(x.Inputs, c.Input)
		for _, o := range c.Occurrences {
			o.Waiting = false
		}
	}
	var err error
	r.engine.Inspect(r.name, func(s core.State) {
		r.markWaiting(s)
		x.Pending, err = (&lister{query: r.query, state: s, filter: r.filter, index: r.index}).page("", defaultPage, math.MaxInt)
	})
	return x, err
}

func (r *Recorder) markWaiting(s core.State) {
	for _, store := range s.Stores {
		for e := store.Oldest(); e != nil; e = e.Newer() {
			if e.IsEmpty() || len(r.index[e.Last]) == 0 {
				continue
			}
			if found := r.index.find(e.Occurrence()); found != nil {
				found.Waiting = true
			}
			s.Release()
		}
	}
}

// compile takes a new version of the subscription.
func (r *Recorder) compile(s *plan.Subscription) *plan.Subscription {
	source := r.options.Source
	if source == nil || source.Text() != s.Text {
		var err error
		compiler := exmlql.Compiler{Stored: true}
		if source, err = compiler.ParseOne(s.Name, s.Text); err != nil {
			panic(errors.Join(errors.New("a subscription no longer compiles"), err))
		}
	}
	r.query = ownQuery((*plan.Handle)(source))
	r.filter, r.filterError = r.options.Key.filterFor(s)
	for _, w := range r.filter {
		r.query.Plan.Vars[w.variable].Needs |= plan.NeedValue
	}
	r.examiner = newExaminer(r.query, r.filter)
	r.examiner.mostMisses = r.most(mostMisses)
	r.index, r.lastStored = index{}, map[storage]*record{}
	return r.query.Subscription
}

// begin starts an input, after making room for it.
func (r *Recorder) begin(input *Input, at interval.Time) {
	for r.bytes > r.options.MaxBytes {
		r.spill()
	}
	input.Subscription, input.Time = r.name, moment(at)
	r.current, r.now, r.detection, r.target = &chapter{Input: input}, at, nil, nil
	r.isEarly = r.filterError != nil || r.engine.Now().Before(r.options.Since)
}

func (r *Recorder) beginClock(at interval.Time) {
	title := "the clock"
	if r.query != nil && r.query.Plan.DocumentTime {
		title = "the document clock"
	}
	r.begin(&Input{Kind: Clock, Title: title}, at)
}

func (r *Recorder) spill() {
	oldest := r.chapters[0]
	r.chapters[0], r.chapters = nil, r.chapters[1:]
	r.bytes, r.spilled = r.bytes-oldest.bytes, r.spilled+1
	for _, gone := range oldest.records {
		r.index.remove(gone)
		for _, s := range gone.storedAs {
			if r.lastStored[s] == gone {
				delete(r.lastStored, s)
			}
		}
	}
	if r.options.Spill != nil {
		r.options.Spill(oldest.Input)
	}
}

// What an input, an occurrence and a note take, apart from their text.
const inputBytes, recordBytes, noteBytes = 400, 700, 200

func (r *Recorder) charge(c *chapter, bytes int) {
	if !c.isKept {
		c.isKept, r.chapters, bytes = true, append(r.chapters, c), bytes+inputBytes
	}
	c.bytes += bytes
	r.bytes += bytes
}

// add lists o under the current input, or returns nil if it is not wanted or there is no room.
func (r *Recorder) add(o *event.Occurrence, keys []plan.Var) *record {
	c := r.current
	if !r.wants(o) || len(c.records) >= r.most(mostOccurrences) {
		return nil
	}
	added := &record{Occurrence: r.query.describe(o, keys), home: c}
	added.identify(o, keys)
	r.index.add(added)
	c.records, c.Occurrences = append(c.records, added), append(c.Occurrences, added.Occurrence)
	r.charge(c, recordBytes+len(added.Key.String())+24*len(added.Documents))
	return added
}

func (r *Recorder) most(listed int) int {
	if r.options.ForSummary {
		return mostCounted
	}
	return listed
}

func (r *Recorder) wants(o *event.Occurrence) bool { return !r.isEarly && r.filter.takes(o.Rows) }

// addNew is add for one that has just come about, and counts it if there is no room.
func (r *Recorder) addNew(o *event.Occurrence, keys []plan.Var) *record {
	added := r.add(o, keys)
	if added == nil && r.wants(o) {
		r.current.Omitted++
	}
	return added
}

// recall returns the record of o, and makes one if o is older than the explanation.
func (r *Recorder) recall(o *event.Occurrence) *record {
	found := r.index.find(o)
	if found == nil {
		if found = r.add(o, r.query.keys); found != nil {
			found.Earlier = o.First != 0
		}
	}
	return found
}

// note adds to a fate. One that grows too long loses its middle.
func (r *Recorder) note(about *record, n Note) {
	if about != nil {
		if n.Time.IsZero() {
			n.Time = moment(r.now)
		}
		r.addNote(about.home, &about.Fate, n)
	}
}

func (r *Recorder) noteOnInput(n Note) {
	if !r.isEarly {
		r.addNote(r.current, &r.current.Notes, n)
	}
}

func (r *Recorder) addNote(c *chapter, notes *[]Note, n Note) {
	r.charge(c, n.size())
	*notes = append(*notes, n)
	if len(*notes) <= mostNotes || r.options.ForSummary && notes == &c.Notes {
		return
	}
	gap := &(*notes)[mostNotes/2]
	r.charge(c, -(*notes)[mostNotes/2+1].size())
	count := max(gap.Count, 1) + 1
	*gap = Note{Kind: Omitted, Count: count, Text: fmt.Sprintf("(%d notes are left out)", count)}
	*notes = slices.Delete(*notes, mostNotes/2+1, mostNotes/2+2)
}

func (n *Note) size() int { return noteBytes + len(n.Text) + len(n.XML) }

// retract takes back the last note of a fate if it is of a kind, for a fuller one to take its place.
func (r *Recorder) retract(about *record, kind Kind) bool {
	if about == nil || len(about.Fate) == 0 || about.Fate[len(about.Fate)-1].Kind != kind {
		return false
	}
	r.charge(about.home, -about.Fate[len(about.Fate)-1].size())
	about.Fate = about.Fate[:len(about.Fate)-1]
	return true
}
