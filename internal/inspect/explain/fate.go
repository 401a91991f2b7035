package explain

import (
	"fmt"
	"strings"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/trace"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/interval"
)

// event adds what the engine reports to the fates of the occurrences concerned.
func (r *Recorder) event(e trace.Event) {
	if r.now == interval.Earliest {
		r.beginClock(interval.FromTime(r.engine.Now()))
	}
	if r.isEarly && e.Kind != trace.Expired {
		return
	}
	switch e.Kind {
	case trace.Held, trace.Stored, trace.Waiting, trace.Opened:
		r.stored(e)
	case trace.Released:
		r.released(e)
	case trace.Detected:
		r.detected(e.Node, e.Occurrence)
	case trace.UsedUp, trace.Replaced, trace.Cleared, trace.Evicted:
		r.dropped(e)
	case trace.Expired:
		r.expired(e)
	case trace.NoPartner:
		r.unpartnered(e)
	case trace.Spoiled, trace.Unsatisfied, trace.TooLong:
		r.guarded(e)
	case trace.FailedRelation, trace.SameElement:
		r.unrelated(e)
	case trace.FailedPredicate:
		r.turnedDown(e)
	case trace.FailedWhile:
		r.note(r.recall(e.Occurrence), Note{Kind: Relation, Place: r.query.place(startOf(e.Expr)), Text: "does not join a run, as it fails WHILE " + r.query.expr(e.Expr)})
	case trace.FailedHaving, trace.Suppressed, trace.Accepted:
		r.judged(e)
	case trace.Triggered:
		r.triggered(e)
	}
}

func (r *Recorder) time(t interval.Time) string { return clockTime(t.UTC(), r.now.UTC()) }

// mention returns what to call o, and its ID if it is in the explanation.
func (r *Recorder) mention(o *event.Occurrence) (title, id string) {
	if found := r.index.find(o); found != nil {
		return found.Title, found.ID
	}
	return r.query.titleOf(o), ""
}

// noteOf adds a note to o's fate, which names other between two texts.
func (r *Recorder) noteOf(o, other *event.Occurrence, kind Kind, pos plan.Pos, before, after string) {
	title, id := r.mention(other)
	r.note(r.recall(o), Note{Kind: kind, Text: before + title + after, Place: r.query.place(pos), Other: id})
}

// A storage is a node, and the key under which it stores, taken loosely.
type storage struct {
	node *plan.Node
	key  uint64
}

func storageOf(n *plan.Node, o *event.Occurrence) storage {
	var values []string
	for _, v := range sharedKeys(n, nil) {
		values = append(values, loosely(o.Rows[0][v].Text))
	}
	return storage{n, hashOf(strings.Join(values, "\x00"))}
}

func (r *Recorder) stored(e trace.Event) {
	about := r.detection
	if e.Kind == trace.Opened {
		r.retract(about, Accepted)
	} else {
		about = r.recall(e.Occurrence)
	}
	if about == nil {
		return
	}
	w := r.query.waitOf(e, r.now.UTC())
	n := Note{Kind: Stored, Text: w.text, Place: r.query.place(w.pos), Until: moment(e.Until)}
	if e.Kind == trace.Held {
		n.Kind = Held
	} else if e.Kind == trace.Opened && len(about.Key) == 0 {
		n.Text += keyOf(r.query.Plan, e.Occurrence.Rows[0], r.query.Plan.Blocks[e.Output.Blocks[0]].Keys).after(", for ")
	}
	r.note(about, n)
	if e.Kind == trace.Opened || e.Node != nil && e.Node.Op == plan.Silence {
		about.standIns++
	}
	if e.Node != nil && e.Guard == nil {
		s := storageOf(e.Node, e.Occurrence)
		about.storedAs, r.lastStored[s] = append(about.storedAs, s), about
	}
}

// released follows an occurrence on document time to the step that it is given. That it waited is then of no interest.
func (r *Recorder) released(e trace.Event) {
	about := r.recall(e.Other)
	if about == nil {
		return
	}
	r.retract(about, Held)
	r.index.remove(about)
	about.identify(e.Occurrence, r.query.Plan.Blocks[about.Block].Keys)
	about.ID = r.query.idOf(e.Occurrence)
	r.index.add(about)
}

func (r *Recorder) dropped(e trace.Event) {
	o, n := e.Occurrence, e.Node
	switch {
	case e.Kind == trace.Evicted:
		r.note(r.recall(o), Note{Kind: Evicted, Text: "is evicted, as the subscription has passed its limit on what it stores"})
	case e.Kind == trace.UsedUp && e.Other == nil:
		r.note(r.recall(o), Note{Kind: UsedUp, Place: r.query.place(n.Pos),
			Text: fmt.Sprintf("is not offered to %s, where its element has just completed a match", r.query.node(n))})
	case e.Kind == trace.UsedUp:
		r.noteOf(o, e.Other, UsedUp, n.Pos, "is used up by pairing with ", "")
		if about := r.index.find(o); about != nil {
			about.usedBy = n
		}
	case e.Kind == trace.Cleared && e.Other == nil:
		r.note(r.recall(o), Note{Kind: Cleared, Place: r.query.place(n.Pos),
			Text: "does not count, as it began before the last EXCLUSIVE detection for its key"})
	case e.Kind == trace.Cleared:
		r.noteOf(o, e.Other, Cleared, n.Pos, "is dropped, as ", " has completed an EXCLUSIVE detection for its key")
	default:
		r.replaced(e)
	}
}

func (r *Recorder) replaced(e trace.Event) {
	switch o, n := e.Occurrence, e.Node; {
	case n == nil:
		r.noteOf(o, e.Other, Replaced, e.Output.Pos, "is replaced by ", ", as a RECENT trigger keeps only the newest")
	case n.Op == plan.Silence:
		r.noteOf(o, e.Other, Replaced, n.Pos, "is followed by ", ", which ends the silence")
		if about := r.index.find(o); about != nil {
			about.standIns--
		}
	case r.query.sideOf(n, o) < 0 && n.Last == 0:
		r.noteOf(o, e.Other, Replaced, n.Pos, "is replaced by ", ", as the newest is all that NOT needs")
	case n.Context == plan.Recent && r.query.sideOf(n, o) >= 0 && !gathers(n):
		r.noteOf(o, e.Other, Replaced, n.Pos, "is replaced by ", ", as RECENT keeps only the newest")
	default:
		r.noteOf(o, e.Other, Replaced, n.Pos, "is pushed out by ", fmt.Sprintf(", as LAST %d keeps no more", n.Last))
	}
}

func gathers(n *plan.Node) bool {
	return n.Op == plan.Repeat || n.Op == plan.Over || n.Op == plan.Every || n.Op == plan.Session
}

// expired is the one event that can come with no input, and so at a time of its own.
func (r *Recorder) expired(e trace.Event) {
	if r.isEarly = r.filterError != nil || r.engine.Now().Before(r.options.Since); r.isEarly {
		return
	}
	if r.index.find(e.Occurrence) == nil {
		if !r.query.Plan.DocumentTime && e.Until.UTC().Before(r.options.Since) {
			return
		}
		if r.current.Kind != Clock || len(r.current.records) >= mostOccurrences {
			r.beginClock(e.Until)
		}
	}
	note := Note{Kind: Expired, Time: moment(e.Until)}
	switch n := e.Node; {
	case n == nil && len(e.Occurrence.Members) == 0:
		note.Text = "closes its trigger, as FOR has run out"
	case n == nil:
		note.Text = "expires, as it is too old for a detection to release"
	case e.Guard != nil:
		note.Text, note.Place = "expires, as it is too old to matter to "+r.query.guard(n, e.Guard), r.query.place(e.Guard.Pos)
	case n.Op == plan.Over:
		note.Text, note.Place = "is too old for "+r.query.node(n), r.query.place(n.Pos)
	case n.Op == plan.Session:
		note.Text, note.Place = "is dropped, as its run has ended with too few for "+r.query.node(n), r.query.place(n.Pos)
	case n.Lifetimes != nil && e.Until < e.Occurrence.Span.Start.Add(n.Window):
		note.Text, note.Place = "expires, as the predicates let no later event pair with it", r.query.place(n.Pos)
	case n.Op == plan.Deadline:
		note.Text, note.Place = "expires, as "+within(n)+" runs out before its deadline", r.query.place(n.Pos)
	default:
		note.Text, note.Place = "expires, as "+within(n)+" has run out", r.query.place(n.Pos)
	}
	r.note(r.recall(e.Occurrence), note)
}
