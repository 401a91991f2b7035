package explain

import (
	"fmt"
	"slices"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/trace"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// parts returns the records of what n has made o from, or would have.
func (r *Recorder) parts(n *plan.Node, o *event.Occurrence) []*record {
	sources := childrenOf(n)
	switch n.Op {
	case plan.Leaf:
		sources = []*plan.Node{n}
	case plan.Silence:
		start := &event.Occurrence{Extent: event.Extent{First: o.First, Last: o.First}, Rows: o.Rows}
		return slices.DeleteFunc([]*record{r.index.find(start)}, func(part *record) bool { return part == nil })
	}
	return r.index.inside(o, func(part *record) bool { return slices.ContainsFunc(sources, part.comesFrom) })
}

func titlesOf(records []*record) (titles []string) {
	for _, r := range records {
		titles = append(titles, r.Title)
	}
	return titles
}

func (r *Recorder) detected(n *plan.Node, o *event.Occurrence) *record {
	if n.Op == plan.Either {
		return nil
	}
	q := r.query
	if same := r.index.find(o); same != nil {
		same.nodes = append(same.nodes, n)
		r.note(same, Note{Kind: Detected, Text: "satisfies " + q.node(n) + " by itself", Place: q.place(n.Pos)})
		return same
	}
	parts := r.parts(n, o)
	keys := n.Keys
	if n.Op == plan.Leaf {
		keys = q.Plan.By
	}
	added := r.addNew(o, keys)
	if added == nil {
		return nil
	}
	added.Node, added.nodes, added.Title = slices.Index(q.nodes, n), []*plan.Node{n}, r.nextTitle(n)
	for _, member := range r.index.inside(o, func(m *record) bool { return m.Block >= 0 && m != added }) {
		if len(added.Members) < mostMembers {
			added.Members = append(added.Members, member.ID)
		}
	}
	r.note(added, Note{Kind: Detected, Text: r.composition(n, o, parts), Place: q.place(n.Pos)})
	for _, part := range parts {
		note := Note{Kind: Paired, Text: "is part of " + added.Title, Other: added.ID}
		if part.usedBy == n && r.retract(part, UsedUp) {
			note.Kind, note.Text = UsedUp, "is used up by "+added.Title
		} else if n.Op == plan.Silence {
			part.standIns--
			note.Text = "has been followed by silence, which is " + added.Title
		} else if n.Op == plan.Deadline && part.comesFrom(n.Operands[0]) {
			note.Text = "reaches its deadline, which gives " + added.Title
		}
		r.note(part, note)
	}
	return added
}

func (r *Recorder) composition(n *plan.Node, o *event.Occurrence, parts []*record) string {
	text, members := "is detected by "+r.query.node(n), 0
	if n.Op == plan.Leaf {
		text = "gathers the document's events"
	}
	for _, part := range parts {
		members += part.MemberCount
	}
	switch {
	case n.Op == plan.Silence:
		return text
	case members < len(o.Members):
		return text + ", from " + r.query.memberTitles(o.Members)
	case len(parts) > 0:
		return text + ", from " + someOf(titlesOf(parts))
	}
	return text
}

func (r *Recorder) nextTitle(n *plan.Node) string {
	if isTop(r.query.Plan.Root, n) {
		r.detections++
		return fmt.Sprint("detection ", r.detections)
	}
	r.matches++
	return fmt.Sprint("partial match ", r.matches)
}

func isTop(root, n *plan.Node) bool {
	return root == n || root.Op == plan.Either && slices.ContainsFunc(root.Operands, func(o *plan.Node) bool { return isTop(o, n) })
}

// finished returns the record of what the whole composite has detected, and makes it the one whose outputs run.
func (r *Recorder) finished(o *event.Occurrence) *record {
	root := r.query.Plan.Root
	if r.detection, r.target = r.index.find(o), nil; r.detection == nil && root.Op == plan.Leaf {
		r.detection = r.detected(root, o)
	}
	if r.detection != nil {
		r.detection.Detection = true
	}
	return r.detection
}

func (r *Recorder) judged(e trace.Event) {
	about, p := r.finished(e.Occurrence), r.query.Plan
	switch {
	case about == nil:
	case e.Kind == trace.FailedHaving:
		r.note(about, Note{Kind: Having, Place: r.query.place(startOf(e.Expr)),
			Text: "is dropped by HAVING: " + r.examiner.whyFalse(e.Expr, e.Occurrence, e.Occurrence.Rows[:1])})
	case e.Kind == trace.Suppressed:
		r.note(about, Note{Kind: Suppressed, Until: moment(e.Until), Text: fmt.Sprintf("is dropped by ONCE PER %s, which lets the next%s through from %s",
			duration(p.OncePer), keyOf(p, e.Occurrence.Rows[0], p.OnceBy).with(), r.time(e.Until))})
	default:
		// The first effect takes this back.
		r.note(about, Note{Kind: Accepted, Text: "goes to the outputs, which have nothing new to send"})
	}
}

func (r *Recorder) triggered(e trace.Event) {
	r.noteOf(e.Occurrence, e.Other, Triggered, e.Output.Pos, "is released by ", "")
	if by := r.index.find(e.Other); by != nil {
		r.retract(by, Accepted)
		r.noteOf(e.Other, e.Occurrence, Triggered, e.Output.Pos, "releases ", "")
	}
	r.target = e.Occurrence
}
