package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/trace"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// An inquest looks into one block's misses in one document.
type inquest struct {
	*examiner
	*plan.Block
	number int
	in     *trace.Input
	page   *page
	// rows has, for each stage that has been run, the rows at each main element.
	rows []map[int32][]event.Row
	// hasMainElement is set once the block is known to hear the document and to find its main element there.
	hasMainElement bool
}

func (q *inquest) run() (causes []cause) {
	defer q.reset()
	defer func() {
		if problem := recover(); problem != nil {
			q.renew()
			causes = append(causes, cause{kind: MissUnknown, pos: q.Pos, text: fmt.Sprint("the search for the cause gave up: ", problem)})
		}
	}()
	q.budget.Renew(mostRows)
	q.matcher.Tables = q.in.Tables
	mains := q.mainElements()
	switch unheard := q.whyUnheard(); {
	case len(mains) == 0 && unheard == "":
		return q.whyNoMainElement()
	case len(mains) == 0:
		return nil
	case unheard != "" && q.filter.isUnder(q.page.Document, 0):
		return []cause{{kind: MissSubject, pos: q.Pos, text: unheard}}
	case unheard != "":
		return nil
	}
	q.hasMainElement = true
	return q.whyEach(mains)
}

func (q *inquest) whyUnheard() string {
	filter, subject := q.subjectOf(q.Block), q.in.Source.Subject
	switch {
	case filter != "" && !wire.Matches(filter, subject):
		return fmt.Sprintf("it reads the subject %s, and this came on %s", literal(filter), quote(subject))
	case strings.HasPrefix(filter, wire.OutPrefix) && q.in.Sender == "":
		return "it reads only the results of other subscriptions that run with this one, and this is an input"
	case q.in.Sender == q.Subscription.Name && !strings.HasPrefix(filter+".", wire.OutPrefix+q.in.Sender+"."):
		return "a wildcard leaves out the subscription's own results"
	}
	return ""
}

// starts returns the elements from which the path of an outermost pattern is followed.
func (p *page) starts(pattern *plan.Pattern) []int32 {
	if pattern.Root {
		return []int32{top}
	}
	return p.everywhere()
}

func withoutTop(elements []int32) []int32 {
	return slices.DeleteFunc(elements, func(e int32) bool { return e == top })
}

func (q *inquest) mainElements() []int32 {
	if q.XPath != nil {
		selected, _ := q.xpath.Select(q.XPath, q.page.Document)
		return slices.Clone(selected)
	}
	return withoutTop(q.page.follow(q.Pattern.Path, q.page.starts(q.Pattern), func() { q.budget.Try(1) }))
}

func (q *inquest) whyNoMainElement() []cause {
	if q.XPath != nil || !q.filter.isUnder(q.page.Document, 0) {
		return nil
	}
	p := newProbe(q.query, q.page, q.Pattern, &q.budget)
	c := p.whyNoElement(q.Pattern, q.page.starts(q.Pattern), top)
	// A path whose first steps are there is a near miss too.
	if c.isAlike || !q.Pattern.Root && len(p.page.follow(stepsOf(q.Pattern.Path)[0], q.page.starts(q.Pattern), p.work)) > 0 {
		return []cause{c}
	}
	return nil
}

func (q *inquest) whyEach(mains []int32) (causes []cause) {
	matched := map[int32]bool{}
	for _, o := range q.in.Found[q.number] {
		matched[elementOf(o, q.in.Source)] = true
	}
	if q.XPath == nil && endsAnywhere(q.Pattern.Path) {
		// Any element could be the main one, so only the one that came nearest is of interest.
		if len(matched) > 0 {
			return nil
		}
		mains = q.nearest(mains)
	}
	mains = slices.DeleteFunc(mains, func(e int32) bool { return matched[e] || !q.concerns(e) })
	for _, e := range mains[:min(len(mains), q.mostMisses)] {
		if c := q.why(e); c != nil {
			causes = append(causes, *c)
		}
	}
	if more := len(mains) - q.mostMisses; more > 0 {
		causes = append(causes, cause{kind: Omitted, text: fmt.Sprintf("the same goes for %d more elements, which are not explained", more)})
	}
	return causes
}

func endsAnywhere(path *plan.Path) bool {
	steps := stepsOf(path)
	return len(namesIn(steps[len(steps)-1])) == 0
}

// concerns looks for the wanted key in the whole document if the block may take it from there.
func (q *inquest) concerns(e int32) bool {
	if slices.ContainsFunc(q.Steps, func(s *plan.Step) bool { return s.Kind == plan.InDocument }) {
		e = 0
	}
	return q.filter.isUnder(q.page.Document, e)
}

func (q *inquest) nearest(mains []int32) []int32 {
	for stage := len(q.Steps); stage >= 0; stage-- {
		if i := slices.IndexFunc(mains, func(e int32) bool { return len(q.rowsAt(stage)[e]) > 0 }); i >= 0 {
			return mains[i : i+1]
		}
	}
	p := newProbe(q.query, q.page, q.Pattern, &q.budget)
	var nearest int32
	for _, e := range mains {
		before := p.best
		if p.matches(q.Pattern, e, func() bool { return true }); p.best != before {
			nearest = e
		}
	}
	return []int32{nearest}
}

// why finds the first stage that leaves a main element with no rows. It returns nil if AT is at fault, which the engine reports.
func (q *inquest) why(e int32) *cause {
	if len(q.rowsAt(0)[e]) == 0 {
		p := newProbe(q.query, q.page, q.Pattern, &q.budget)
		if p.matches(q.Pattern, e, func() bool { return true }) || p.best == nil {
			return &cause{kind: MissUnknown, pos: q.Pos, text: q.page.pathOf(e) + " does not fit the pattern"}
		}
		return p.best
	}
	for i, step := range q.Steps {
		if len(q.rowsAt(i + 1)[e]) > 0 {
			continue
		}
		if q.stage(i+1).From != nil && q.hasBadTime(q.rowsAt(i)[e]) {
			return nil
		}
		c := q.whyStepFails(step, q.rowsAt(i)[e])
		c.text = fmt.Sprintf("at %s, %s", q.page.pathOf(e), c.text)
		return &c
	}
	return q.whyNoKey(e, q.rowsAt(len(q.Steps))[e])
}

func (q *inquest) hasBadTime(rows []event.Row) bool {
	_, ok := q.eval.Value(q.From, rows[0], nil).AsTime()
	return !ok
}
