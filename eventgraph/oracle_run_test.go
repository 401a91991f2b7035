package eventgraph_test

import (
	"cmp"
	"fmt"
	"slices"
)

// A run evaluates one query over one history.
type run struct {
	*query
	root       *detector
	transcript []string

	now    step
	member *member // the current step, if it is an element
	timer  *timer  // the current step, if it is a timer
	timers []timer // in the order in which they were set

	documentTime
	outputs
}

type timer struct {
	time       int
	endsPeriod bool
	owner      *detector
	entry      entry
}

// evaluate returns the transcript that the engine should give, or false if it is too large.
func evaluate(q *query, history []*document) (transcript []string, ok bool) {
	defer func() {
		if cause := recover(); cause != nil && cause != (tooMuchWork{}) {
			panic(cause)
		}
	}()
	r := &run{query: q, now: step{time: origin}, outputs: newOutputs()}
	r.keys = map[string]*keyTime{}
	r.root = newDetector(r, q.top, 0, 0, "CHRONICLE")
	if !q.onDocumentTime {
		r.root.start()
	}
	for i, doc := range history {
		r.advance(doc.finish)
		r.publish(doc)
		r.transcript = append(r.transcript, afterDocument(i))
	}
	r.advance(endOfTime)
	return r.transcript, true
}

func (r *run) publish(doc *document) {
	if !r.onDocumentTime {
		for _, e := range doc.elements {
			r.take(member{element: e, document: doc, start: doc.start, finish: doc.finish})
		}
		return
	}
	r.enqueue(doc)
}

// advance moves the arrival clock.
func (r *run) advance(arrival int) {
	if r.onDocumentTime {
		r.pass(arrival)
	} else {
		r.fireTimers(arrival)
	}
}

func (r *run) setTimer(t timer) { r.timers = append(r.timers, t) }

// fireTimers fires what comes before the events of a time.
func (r *run) fireTimers(time int) {
	rank := func(t timer) int {
		if t.endsPeriod {
			return 2 * t.time
		}
		return 2*t.time + 1
	}
	for {
		slices.SortStableFunc(r.timers, func(a, b timer) int { return cmp.Compare(rank(a), rank(b)) })
		if len(r.timers) == 0 || rank(r.timers[0]) > 2*time {
			return
		}
		t := r.timers[0]
		r.timers = r.timers[1:]
		r.fire(t)
	}
}

func (r *run) fire(t timer) {
	r.now, r.member, r.timer = step{r.now.number + 1, t.time}, nil, &t
	r.step(r.timer)
}

func (r *run) take(m member) {
	m.step = step{r.now.number + 1, m.finish}
	r.now, r.member, r.timer = m.step, &m, nil
	r.step(m.document)
}

func (r *run) occurrencesOfBlock(b *block) []*occurrence {
	if r.member == nil {
		return nil
	}
	m := *r.member
	m.block = b
	return keep(r.occurrencesOf(m), func(o *occurrence) bool { return !r.onDocumentTime || slices.Contains(r.stepKeys, r.keyOf(o)) })
}

// step takes the current step, whose cause is a document or a timer.
func (r *run) step(cause any) {
	r.cause = cause
	if r.trigger != nil {
		r.seeTargets()
	}
	for _, o := range r.root.detect() {
		if r.passesOptions(o) {
			r.output(o)
		}
	}
	limitWork(len(r.transcript))
}

// outputs is what the options and outputs remember.
type outputs struct {
	cause     any
	wentOut   map[string][]int // for ONCE PER
	forwarded map[[2]any]bool
	targets   []*occurrence
	armed     []*occurrence // the detections of an EXCLUSIVE or GLOBE trigger
}

func newOutputs() outputs { return outputs{wentOut: map[string][]int{}, forwarded: map[[2]any]bool{}} }

func (r *run) passesOptions(o *occurrence) bool {
	if r.having != nil && len(elementsOf(membersOf(o, r.having))) < 2 {
		return false
	}
	key := o.allKeys()
	if r.by != nil {
		key = o.keyFor(r.by)
	}
	if slices.ContainsFunc(r.wentOut[key], func(f int) bool { return max(o.finish-f, f-o.finish) < r.oncePer }) {
		return false
	}
	r.wentOut[key] = append(r.wentOut[key], o.finish)
	return true
}

func membersOf(o *occurrence, b *block) []member {
	return keep(o.members, func(m member) bool { return m.block == b })
}

func elementsOf(members []member) []*element {
	var all []*element
	for _, m := range members {
		all = append(all, m.element)
	}
	return slices.Compact(all)
}

func (r *run) output(o *occurrence) {
	if r.merges {
		r.send(o.start, o.finish, wrap("merged", join(elementsOf(o.members), "")))
	}
	if r.listsRows {
		r.send(o.start, o.finish, wrap("rows", r.listRows(o)))
	}
	for _, m := range membersOf(o, r.forwards) {
		r.forward(m, r.cause)
	}
	if r.trigger != nil {
		r.fireTrigger(o)
	}
}

func (r *run) listRows(o *occurrence) string {
	text := ""
	seen := map[string]bool{}
	for _, row := range o.rows {
		attributes, identity := "", ""
		for _, name := range r.columns() {
			if c, ok := row[name]; ok {
				attributes += fmt.Sprintf(` %s="%s"`, name, c.read().text)
				identity += fmt.Sprint(name, c.value, " ", c.node)
			}
		}
		if attributes != "" && !seen[identity] {
			text += "<row" + attributes + "/>"
		}
		seen[identity] = true
	}
	return text
}

func wrap(name, content string) string {
	if content == "" {
		return "<" + name + "/>"
	}
	return "<" + name + ">" + content + "</" + name + ">"
}

func (r *run) send(start, finish int, xml string) {
	r.transcript = append(r.transcript, describeResult(start, finish, xml))
}

// forward sends a member's document, once for each cause.
func (r *run) forward(m member, cause any) {
	if key := [2]any{m.document, cause}; !r.forwarded[key] {
		r.forwarded[key] = true
		r.send(m.start, m.finish, m.document.String())
	}
}

func (r *run) seeTargets() {
	for _, c := range r.occurrencesOfBlock(r.trigger.target) {
		r.targets = append(r.targets, c)
		for _, o := range r.armed {
			isOpen := r.trigger.length == 0 || c.finish <= o.finish+r.trigger.length
			if isOpen && fits(o, c, r.trigger.predicates) {
				r.forward(c.members[0], nil)
			}
		}
	}
}

func (r *run) fireTrigger(o *occurrence) {
	t := r.trigger
	targets := keep(r.targets, func(c *occurrence) bool { return agree(o, c) })
	if t.context == "" || t.context == "RECENT" {
		for _, c := range newest(targets, 1) {
			if !r.root.hasPassed(c) && fits(o, c, t.predicates) {
				r.forward(c.members[0], r.cause)
			}
		}
		return
	}
	r.armed = append(r.armed, o)
	for _, c := range targets {
		if t.context == "GLOBE" && c.first.number >= o.first.number && fits(o, c, t.predicates) {
			r.forward(c.members[0], nil)
		}
	}
}
