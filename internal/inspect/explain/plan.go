package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core/warm"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// Plan says how a subscription is run.
type Plan struct {
	Subscription string   `json:"subscription"`
	Keys         []string `json:"keys,omitempty"`
	Blocks       []Block  `json:"blocks"`
	// Nodes is the event graph, with its root first.
	Nodes []Node `json:"nodes"`
	// Then are the tests of a finished detection, and Outputs what follows if it passes.
	Then    []string `json:"then,omitempty"`
	Outputs []string `json:"outputs"`
	// Time says which clock it follows, and History how far back it depends on its input.
	Time    string `json:"time"`
	History string `json:"history"`
}

// Block is a kind of event, and a lane of a timeline.
type Block struct {
	Name    string `json:"name"`
	Place   Place  `json:"place"`
	Pattern string `json:"pattern"`
	Subject string `json:"subject,omitempty"`
	// Steps are the extensions and filters, in the order in which they run.
	Steps []string `json:"steps,omitempty"`
	At    string   `json:"at,omitempty"`
	Keys  []string `json:"keys,omitempty"`
	// Keeps is what of an event is stored with it.
	Keeps []string `json:"keeps,omitempty"`
}

// Node is an operator of the composite, or a block in it.
type Node struct {
	Text     string `json:"text"`
	Operator string `json:"operator"`
	Place    Place  `json:"place"`
	// Block is the number of a leaf's block, and otherwise -1.
	Block    int    `json:"block"`
	Operands []Edge `json:"operands,omitempty"`
	// Context is empty where it makes no difference, and Window where there is none.
	Context    string   `json:"context,omitempty"`
	Window     string   `json:"window,omitempty"`
	Last       int      `json:"last,omitempty"`
	Keys       []string `json:"keys,omitempty"`
	Predicates []string `json:"predicates,omitempty"`
	// Stores says what it keeps, and for how long.
	Stores []string `json:"stores,omitempty"`
}

// Edge leads to another node. Guard is set if a guard looks at that.
type Edge struct {
	Node  int    `json:"node"`
	Guard string `json:"guard,omitempty"`
}

// Describe returns the plan of a subscription.
func Describe(s *exmlql.Subscription) *Plan { return ownQuery((*plan.Handle)(s)).plan() }

func (q *query) plan() *Plan {
	p := q.Plan
	d := &Plan{Subscription: q.Name, Keys: namesOf(p, q.keys), Then: q.tests(), Time: "the time of arrival", History: q.history()}
	if p.DocumentTime {
		d.Time = "the time in the documents; an event waits " + duration(p.Late) + " for any that come out of order"
	}
	for number := range p.Blocks {
		d.Blocks = append(d.Blocks, q.describeBlock(number))
	}
	for _, n := range q.nodes {
		d.Nodes = append(d.Nodes, q.describeNode(n))
	}
	for _, output := range p.Outputs {
		d.Outputs = append(d.Outputs, q.output(output))
	}
	return d
}

func (q *query) history() string {
	switch reach := warm.ReachOfPlan(q.Subscription); {
	case reach.Unbounded != "":
		return "a document of any age can matter, as " + reach.Unbounded
	case reach.Length == 0:
		return "each document is handled by itself"
	case q.Plan.DocumentTime:
		return "a document can matter for " + duration(reach.Length) + ", as it may come an hour ahead of its time"
	default:
		return "a document can matter for " + duration(reach.Length)
	}
}

func (q *query) describeBlock(number int) Block {
	p, b := q.Plan, q.Plan.Blocks[number]
	d := Block{Name: q.blockName(number), Place: q.place(b.Pos), Pattern: q.source(b), Subject: q.subjectOf(b), Keys: namesOf(p, b.Keys)}
	for _, s := range b.Steps {
		if s.Kind != plan.Let || p.Vars[s.Var].Name != "" {
			d.Steps = append(d.Steps, q.step(s))
		}
	}
	if b.From != nil {
		d.At = q.expr(b.From)
	}
	if b.To != nil {
		d.At += " TO " + q.expr(b.To)
	}
	if p.PerDocument && p.Root.Block == number {
		return d
	}
	needs := b.MemberNeeds
	for _, v := range b.Keep {
		if needs |= p.Vars[v].KeptNeeds & plan.NeedDocument; v != b.Var {
			d.Keeps = append(d.Keeps, q.variable(v))
		}
	}
	if needs&(plan.NeedBytes|plan.NeedDocument) != 0 {
		d.Keeps = append(d.Keeps, "the whole document")
	} else if needs&plan.NeedCopy != 0 {
		d.Keeps = append(d.Keeps, "the element")
	}
	return d
}

var operatorNames = map[plan.Op]string{
	plan.Leaf: "block", plan.FollowedBy: "followed by", plan.Sequence: "sequence", plan.Concatenation: "concatenation",
	plan.Parallel: "overlap", plan.Any: "any order", plan.Either: "either", plan.Timing: "timing", plan.Repeat: "repetition",
	plan.Deadline: "deadline", plan.Lookback: "look back", plan.Silence: "silence", plan.Every: "fixed periods", plan.Over: "sliding period",
	plan.Session: "session or run",
}

func (q *query) describeNode(n *plan.Node) Node {
	d := Node{Text: q.node(n), Operator: operatorNames[n.Op], Place: q.place(n.Pos), Block: -1, Stores: q.stores(n)}
	if n.Window != plan.Forever {
		d.Window = duration(n.Window)
	}
	tests := slices.Concat(n.Predicates, n.After)
	for _, operand := range n.Operands {
		d.Operands = append(d.Operands, Edge{Node: slices.Index(q.nodes, operand)})
	}
	for _, g := range n.Guards {
		d.Operands, tests = append(d.Operands, Edge{slices.Index(q.nodes, g.Operand), q.guard(n, g)}), append(tests, g.Predicates...)
	}
	for _, test := range tests {
		d.Predicates = append(d.Predicates, q.expr(test))
	}
	switch n.Op {
	case plan.Leaf:
		d.Block = n.Block
	case plan.Either:
	case plan.Lookback:
		d.Keys, d.Last = namesOf(q.Plan, sharedKeys(n, n.Guards[0])), n.Last
	case plan.Silence, plan.Every, plan.Session, plan.Over:
		d.Keys, d.Last = namesOf(q.Plan, sharedKeys(n, nil)), n.Last
	default:
		d.Keys, d.Last, d.Context = namesOf(q.Plan, sharedKeys(n, nil)), n.Last, contextNames[n.Context]
	}
	return d
}

var departures = map[plan.Context]string{
	plan.Chronicle: "until it is used up", plan.Continuous: "until it is used up", plan.Cumulative: "until it is used up",
	plan.Recent: "until a newer one replaces it", plan.Exclusive: "until the next detection for its key", plan.Globe: "even once it has paired",
}

func (q *query) stores(n *plan.Node) (all []string) {
	atMost := q.atMost(n, 0)
	keep := func(operand *plan.Node, how string) { all = append(all, q.inner(operand)+" "+how) }
	switch n.Op {
	case plan.Leaf, plan.Either, plan.Lookback:
	case plan.Any, plan.Parallel:
		for side, operand := range n.Operands {
			keep(operand, departures[n.Context]+q.atMost(n, side))
		}
	case plan.Repeat:
		keep(n.Operands[0], fmt.Sprintf("until there are %d%s", n.Count, atMost))
	case plan.Silence:
		keep(n.Operands[0], "as one timer of "+duration(n.Period)+" for each key")
	case plan.Every:
		switch {
		case n.Schedule != nil:
			keep(n.Operands[0], "until the schedule's next time, for at most "+duration(n.Period))
		case n.Hop > 0:
			keep(n.Operands[0], "until its last period of "+duration(n.Period)+" ends")
		default:
			keep(n.Operands[0], "until its period of "+duration(n.Period)+" ends")
		}
	case plan.Session:
		if n.Period != plan.Forever {
			atMost = ", " + duration(n.Period) + " after its last event" + strings.TrimSuffix(atMost, ", with no time limit")
		}
		keep(n.Operands[0], "until its session or run ends"+atMost)
	case plan.Over:
		keep(n.Operands[0], "for "+duration(min(n.Period, n.Window)))
	case plan.Deadline:
		keep(n.Operands[0], "until its deadline"+q.deadlines(n))
	default:
		keep(n.Operands[0], departures[n.Context]+atMost)
	}
	if n.Op == plan.Timing {
		keep(n.Operands[2], "while it can be inside a pair")
	}
	for _, g := range n.Guards {
		if n.Op == plan.Lookback {
			keep(g.Operand, "for "+duration(g.For))
		} else if g.Kind != plan.None {
			keep(g.Operand, "while an earlier "+q.inner(n.Operands[0])+" waits")
		} else if n.Op != plan.Deadline {
			keep(g.Operand, "at most while an earlier "+q.inner(n.Operands[0])+" waits")
		}
	}
	return all
}

// atMost says what bounds the time for which n stores one of its operands.
func (q *query) atMost(n *plan.Node, side int) (text string) {
	if n.Window != plan.Forever {
		text = ", for at most " + duration(n.Window)
	}
	for _, l := range n.Lifetimes {
		if length := l.Length(q.Params); l.Side == side && length != plan.Forever {
			text += fmt.Sprintf(", and by its predicates at most %s after %s", duration(max(length, 0)), q.expr(l.From))
		}
	}
	return cmp.Or(text, ", with no time limit")
}

func (q *query) deadlines(n *plan.Node) string {
	var all []string
	for _, g := range n.Guards {
		switch {
		case g.Until != nil:
			all = append(all, "at "+q.expr(g.Until))
		case g.ByWindow:
			all = append(all, duration(n.Window)+" after it starts")
		default:
			all = append(all, duration(g.For)+" after it finishes")
		}
	}
	return ", " + listOf(all, "or")
}

func (q *query) tests() (all []string) {
	p := q.Plan
	if p.PerDocument && len(p.By) > 0 {
		all = append(all, "one detection for each document and "+listOf(namesOf(p, p.By), "and"))
	} else if p.PerDocument {
		all = append(all, "one detection for each document")
	}
	for _, test := range p.Final {
		all = append(all, q.expr(test))
	}
	if p.Having != nil {
		all = append(all, "HAVING "+q.expr(p.Having))
	}
	if once := "ONCE PER " + duration(p.OncePer); p.OncePer > 0 && len(p.OnceBy) > 0 {
		all = append(all, once+", for each "+listOf(namesOf(p, p.OnceBy), "and"))
	} else if p.OncePer > 0 {
		all = append(all, once)
	}
	var order []string
	for _, key := range p.Order {
		if order = append(order, q.expr(key.Expr)); key.Descending {
			order[len(order)-1] += " DESC"
		}
	}
	if order != nil {
		all = append(all, "ORDER-BY "+strings.Join(order, ", "))
	}
	if p.Limit > 0 {
		all = append(all, fmt.Sprint("LIMIT ", p.Limit))
	}
	return all
}

func (q *query) output(o *plan.Output) string {
	var blocks []string
	for _, block := range o.Blocks {
		blocks = append(blocks, q.blockName(block))
	}
	switch to := " to " + q.subject(o); {
	case o.Implied && q.Plan.Root.Op == plan.Silence:
		return "sends <silence>" + to
	case o.Kind == plan.Forward:
		return "forwards the documents of " + listOf(blocks, "and") + to + q.edits(o)
	case o.Kind == plan.Trigger:
		return q.trigger(o) + " forwards " + q.released(o) + to + q.edits(o)
	case o.Kind == plan.Merge && blocks == nil:
		return "merges all members into <" + o.Into.String() + ">, and sends that" + to
	case o.Kind == plan.Merge:
		return "merges " + listOf(blocks, "and") + " into <" + o.Into.String() + ">, and sends that" + to
	case o.Kind == plan.Delete:
		return fmt.Sprintf("deletes %s[%s]", o.Table, q.expr(o.Key))
	case o.Kind == plan.Set && o.For == plan.Forever:
		return fmt.Sprintf("sets %s[%s], with no time limit", o.Table, q.expr(o.Key))
	case o.Kind == plan.Set:
		return fmt.Sprintf("sets %s[%s], for %s", o.Table, q.expr(o.Key), duration(o.For))
	case o.Item.Kind == plan.Element && o.Item.Tag == nil:
		return "sends each <" + o.Item.Name.String() + "> that it builds" + to
	case o.Item.Kind == plan.Series:
		return "sends each element that it and its sub-blocks build, once those with one ID have fused," + to
	default:
		return "sends each item that it builds" + to
	}
}

func (q *query) edits(o *plan.Output) string {
	var all []string
	for _, edit := range o.Edits {
		text := "without " + q.variable(edit.Var)
		if edit.With != nil {
			text = "with " + q.expr(edit.With) + " for " + q.variable(edit.Var)
		}
		if edit.If != nil {
			text += " if " + q.expr(edit.If)
		}
		all = append(all, text)
	}
	if all == nil {
		return ""
	}
	return ", " + listOf(slices.Compact(all), "and")
}

func (q *query) released(o *plan.Output) (text string) {
	switch window := q.Plan.Root.Window; {
	case o.Context == plan.Exclusive:
		text = "each later one"
	case o.Context == plan.Globe:
		text = "each one since the detection began"
	case window == plan.Forever:
		text = "the newest, which is kept with no time limit,"
	default:
		text = "the newest, which is kept for " + duration(window) + ","
	}
	for _, test := range o.Predicates {
		text += " if " + q.expr(test) + ","
	}
	return text
}

func (q *query) subject(o *plan.Output) string {
	subject := wire.OutPrefix + q.Name
	if len(o.To) > 0 {
		subject += "."
	}
	for _, part := range o.To {
		if part.Kind == plan.Text {
			subject += q.Params[part.Param].String()
		} else {
			subject += "{" + q.expr(part.Expr) + "}"
		}
	}
	return subject
}
