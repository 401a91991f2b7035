package explain

import (
	"fmt"
	"slices"
	"time"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/trace"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// unpartnered words the finding that nothing is stored under an occurrence's key.
func (r *Recorder) unpartnered(e trace.Event) {
	q, o, n := r.query, e.Occurrence, e.Node
	if n == nil {
		r.untriggered(e)
		return
	}
	about := r.recall(o)
	if about == nil {
		return
	}
	key := keyOf(q.Plan, o.Rows[0], sharedKeys(n, e.Guard))
	note := Note{Kind: NoPartner, Place: q.place(n.Pos), Text: fmt.Sprintf("finds no %s waiting%s", q.inner(n.Operands[0]), key.with())}
	switch {
	case e.Guard != nil:
		note.Text += ", so it does not matter to " + q.guard(n, e.Guard)
	case n.Op == plan.Any || n.Op == plan.Parallel:
		note.Text = fmt.Sprintf("does not yet find %s%s", q.partnersOf(n, o), key.with())
	}
	if last := r.lastStored[storageOf(n, o)]; last != nil && (last.Block != about.Block || about.Block < 0) {
		if hint := r.whereItWent(last, key); hint != "" {
			note.Text, note.Other = note.Text+"; "+hint, last.ID
		}
	}
	// That it then waits says enough, where every side is stored.
	if note.Other != "" || e.Guard != nil || n.Op != plan.Any && n.Op != plan.Parallel {
		r.note(about, note)
	}
}

var endings = map[Kind]string{
	UsedUp: "was used up", Expired: "expired", Spoiled: "was spoiled", Cleared: "was dropped", Evicted: "was evicted", Paired: "stopped waiting",
}

// whereItWent tells of the last occurrence that was stored under a key like the wanted one.
func (r *Recorder) whereItWent(last *record, wanted Key) string {
	for _, w := range wanted {
		for _, b := range last.Key {
			if how := difference(b.Value, w.Value); b.Name == w.Name && how != "" {
				return fmt.Sprintf("%s has %s: %s", last.Title, Key{b}, how)
			}
		}
	}
	for _, n := range slices.Backward(last.Fate) {
		if ending := endings[n.Kind]; ending != "" {
			return fmt.Sprintf("%s %s at %s", last.Title, ending, clockTime(n.Time, r.now.UTC()))
		}
	}
	return ""
}

func (r *Recorder) untriggered(e trace.Event) {
	q, note := r.query, Note{Kind: NoPartner, Place: r.query.place(e.Output.Pos)}
	if !isEvent(e.Occurrence) || int(e.Occurrence.Members[0].Block) != e.Output.Blocks[0] {
		r.retract(r.detection, Accepted)
		note.Text = fmt.Sprintf("finds no earlier %s to release", q.blockName(e.Output.Blocks[0]))
		r.note(r.detection, note)
		return
	}
	note.Text = "finds no detection that holds the trigger open"
	r.note(r.recall(e.Occurrence), note)
}

// noteOnCandidate adds a note to o or, if it is a pairing that was only tried, to each of its parts.
// The note's text is a predicate of o, such as "is spoiled".
func (r *Recorder) noteOnCandidate(n *plan.Node, o *event.Occurrence, note Note) {
	if about := r.index.find(o); about != nil || isEvent(o) {
		r.note(r.recall(o), note)
		return
	}
	parts := r.index.inside(o, func(part *record) bool { return part.Block >= 0 })
	if n != nil {
		parts = r.parts(n, o)
	}
	if len(parts) == 0 {
		r.note(r.recall(o), note)
	}
	predicate, titles := note.Text, titlesOf(parts[:min(len(parts), mostMembers)])
	for _, part := range parts {
		others := slices.DeleteFunc(slices.Clone(titles), func(title string) bool { return title == part.Title })
		if len(others) == 0 {
			others = []string{"what came earlier"}
		}
		note.Text = "would pair with " + someOf(others) + ", but that " + predicate
		r.note(part, note)
	}
}

// candidateTitle names what may be a pairing that was only tried.
func (r *Recorder) candidateTitle(n *plan.Node, o *event.Occurrence) (title, id string) {
	if title, id = r.mention(o); id == "" && !isEvent(o) {
		if parts := r.parts(n, o); len(parts) > 1 {
			title = "the pairing of " + someOf(titlesOf(parts))
		}
	}
	return title, id
}

func (r *Recorder) guarded(e trace.Event) {
	q, o, n := r.query, e.Occurrence, e.Node
	note := Note{Kind: Unsatisfied, Place: q.place(n.Pos)}
	if e.Guard != nil {
		note.Place = q.place(e.Guard.Pos)
	}
	switch {
	case e.Kind == trace.Spoiled:
		var title string
		title, note.Other = r.mention(e.Other)
		note.Kind, note.Text = Spoiled, fmt.Sprintf("is spoiled by %s, which %s forbids", title, q.guard(n, e.Guard))
		if title, id := r.candidateTitle(n, o); r.wants(o) {
			r.note(r.recall(e.Other), Note{Kind: Spoils, Text: "spoils " + title, Place: note.Place, Other: id})
		}
	case e.Kind == trace.TooLong && e.Guard != nil:
		note.Kind, note.Text = TooLong, "began too long ago to matter to "+q.guard(n, e.Guard)
	case e.Kind == trace.TooLong:
		note.Kind, note.Text = TooLong, fmt.Sprintf("lasts %s, which is longer than %s", duration(time.Duration(o.Span.Finish-o.Span.Start)), within(n))
	case e.Guard != nil && e.Guard.Run != nil:
		note.Text = fmt.Sprintf("has no such run in its gap as %s wants", q.guard(n, e.Guard))
	case e.Guard != nil:
		note.Text = fmt.Sprintf("has no %s in its gap, and %s wants at least one", q.inner(e.Guard.Operand), q.guard(n, e.Guard))
	default:
		note.Text = fmt.Sprintf("has no %s inside it, which %s wants", q.inner(n.Operands[2]), q.node(n))
	}
	r.noteOnCandidate(n, o, note)
}

// noteOnBoth tells each of two occurrences why it does not pair with the other.
func (r *Recorder) noteOnBoth(a, b *event.Occurrence, kind Kind, pos plan.Pos, why string) {
	if r.wants(a) && r.wants(b) {
		r.noteOf(a, b, kind, pos, "does not pair with ", ": "+why)
		r.noteOf(b, a, kind, pos, "does not pair with ", ": "+why)
	}
}

func (r *Recorder) unrelated(e trace.Event) {
	a, b, n := e.Occurrence, e.Other, e.Node
	switch {
	case e.Kind == trace.SameElement:
		r.noteOnBoth(a, b, Relation, n.Pos, "one element cannot fill two places")
	case e.Guard != nil:
		r.noteOf(a, b, Relation, e.Guard.Pos, "comes too late for "+r.query.guard(n, e.Guard)+" to spoil ", "")
	case n.Op == plan.Repeat:
		r.noteOf(b, a, Relation, n.Pos, "is not counted by "+r.query.node(n)+", as it began before ", " was complete")
	case n.Op == plan.Timing && r.index.find(b) == nil && b.First < a.First && a.Last < b.Last:
		title, _ := r.candidateTitle(n, b)
		r.note(r.recall(a), Note{Kind: Relation, Place: r.query.place(n.Pos),
			Text: fmt.Sprintf("is not inside %s, as it starts at %s and that only at %s", title, r.time(a.Span.Start), r.time(b.Span.Start))})
	default:
		r.noteOnBoth(a, b, Relation, n.Pos, r.whyUnrelated(n, a, b))
	}
}

func (r *Recorder) whyUnrelated(n *plan.Node, a, b *event.Occurrence) string {
	first, second := r.query.inner(n.Operands[0]), r.query.inner(n.Operands[1])
	spans := fmt.Sprintf("they are [%s, %s] and [%s, %s]", r.time(a.Span.Start), r.time(a.Span.Finish), r.time(b.Span.Start), r.time(b.Span.Finish))
	switch {
	case n.Op == plan.Parallel:
		return "|| wants intervals that overlap, and " + spans
	case n.Op == plan.Concatenation:
		return fmt.Sprintf(": wants %s to start while %s lasts, and %s", second, first, spans)
	case a.Last >= b.First:
		return fmt.Sprintf("%s must be complete before the first event of %s comes", first, second)
	}
	return fmt.Sprintf("%s must finish before %s starts, and %s; -> asks only for the order of arrival", first, second, spans)
}

func (r *Recorder) turnedDown(e trace.Event) {
	q, o := r.query, e.Occurrence
	if !r.wants(o) || e.Other != nil && !r.wants(e.Other) {
		return
	}
	guard := e.Guard
	if guard == nil && e.Node != nil {
		guard = guardWith(e.Node, e.Expr)
	}
	failed, why := r.examiner.firstFailure(predicatesOf(e), o, e.Other)
	if failed == nil {
		return
	}
	note := Note{Kind: Predicate, Place: q.place(startOf(failed))}
	switch {
	case e.Output != nil:
		r.noteOf(o, e.Other, Predicate, startOf(failed), "is not released by ", ": "+why)
		r.retract(r.index.find(e.Other), Accepted)
		r.noteOf(e.Other, o, Predicate, startOf(failed), "does not release ", ": "+why)
	case e.Other == nil:
		if slices.Contains(q.Plan.Final, failed) {
			r.finished(o)
		}
		note.Text = "is turned down: " + why
		r.noteOnCandidate(nil, o, note)
	case guard != nil || slices.Contains(e.Node.After, failed):
		var title string
		title, note.Other = r.candidateTitle(e.Node, e.Other)
		note.Text = fmt.Sprintf("does not count for %s: %s", title, why)
		r.note(r.recall(o), note)
	default:
		r.noteOnBoth(o, e.Other, Predicate, startOf(failed), why)
	}
}

func predicatesOf(e trace.Event) []*plan.Expr {
	switch {
	case e.Expr != nil:
		return []*plan.Expr{e.Expr}
	case e.Guard != nil:
		return e.Guard.Predicates
	}
	return e.Output.Predicates
}

func guardWith(n *plan.Node, predicate *plan.Expr) *plan.Guard {
	for _, g := range n.Guards {
		if slices.Contains(g.Predicates, predicate) {
			return g
		}
	}
	return nil
}
