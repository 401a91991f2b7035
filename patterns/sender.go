package patterns

import (
	"time"

	"github.com/exmlql/exmlqld/construct"
	"github.com/exmlql/exmlqld/eventgraph"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/match"
	"github.com/exmlql/exmlqld/internal/data/trace"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/interval"
)

// Message is one thing to send. It is valid during the call that it is passed to.
type Message struct {
	// To holds the tokens to add to the subscription's subject.
	To, XML []byte
	Span    interval.Interval
	Members []event.Member
	// Forwarded is set if XML is that document's bytes, apart from any edits.
	Forwarded *event.Source
	// Faults counts the unreadable values that the aggregates of its HAVING and its output skipped.
	Faults int
}

// Receiver takes what the outputs give.
type Receiver interface {
	Send(*Message)
	// Set stores a document in a table for some time, or forever. With no XML it deletes the entry.
	Set(table, key string, xml []byte, lifetime time.Duration)
	// Trusts reports whether a detection that has passed its tests may go out.
	Trusts(*event.Occurrence) bool
	// Fail reports a message that could not be built.
	Fail(error)
}

// Cause is the document that brought an occurrence under document time.
type Cause struct {
	// Base names the document, and is zero for a timer.
	Base uint64
	// Until is the time of its last occurrence.
	Until interval.Time
}

// Sender runs outputs, for whichever subscription its Evaluator points at.
type Sender struct {
	// MaxBytes bounds one message.
	MaxBytes int
	// Muted skips the outputs, except that triggers still open.
	Muted bool

	graph    *eventgraph.Evaluator
	matcher  *match.Matcher
	builder  *construct.Builder
	receiver Receiver

	outputs *Outputs
	cause   Cause
	// sent holds the documents that the current input has forwarded, with their subjects.
	sent         event.KeySet
	message      Message
	to, key, xml []byte
	// tested marks what the aggregates of HAVING skipped, which counts for every message of the detection.
	tested int
}

// NewSender returns a sender that shares the evaluator's arena, context and account.
func NewSender(graph *eventgraph.Evaluator, matcher *match.Matcher, receiver Receiver) *Sender {
	s := &Sender{graph: graph, matcher: matcher, receiver: receiver}
	s.builder = construct.NewBuilder(graph.Eval, s.extend)
	return s
}

// Begin starts one subscription's work on one cause.
func (s *Sender) Begin(outputs *Outputs, cause Cause) {
	s.outputs, s.cause = outputs, cause
	s.sent.Clear()
}

func (s *Sender) extend(steps []*plan.Step, rows []event.Row) ([]event.Row, error) {
	if len(steps) == 0 {
		return rows, nil
	}
	before := s.matcher.Budget().Work()
	rows = s.matcher.Extend(s.outputs.subqueries[steps[0]], rows)
	// The matcher's own allowance is for one detection, and this one for all.
	s.graph.Eval.Budget.Try(int(s.matcher.Budget().Work() - before))
	return rows, nil
}

// Accept tests a detection, and runs each output if it passes.
func (s *Sender) Accept(d *event.Occurrence) {
	s.accept(d)
	s.tested = 0
	s.graph.Eval.ForgetSkips(0)
}

func (s *Sender) accept(d *event.Occurrence) {
	p, ctx := s.outputs.plan, s.graph.Eval
	ctx.Span, ctx.Members, ctx.Known = d.Span, d.Members, d.Known
	if d = s.graph.Filter(d, p.Final); d == nil {
		return
	}
	if p.Having != nil && !ctx.True(p.Having, d.Rows[0], d.Rows) {
		s.note(trace.Event{Kind: trace.FailedHaving, Occurrence: d, Expr: p.Having})
		return
	}
	if !s.receiver.Trusts(d) || p.OncePer > 0 && s.isSuppressed(d) {
		return
	}
	rows := ctx.Sorted(d.Rows, p.Order, p.Limit)
	s.note(trace.Event{Kind: trace.Accepted, Occurrence: d})
	s.matcher.Begin()
	s.tested = ctx.Skips()
	for _, c := range s.outputs.clauses {
		ctx.ForgetSkips(s.tested)
		s.run(c, d, rows)
	}
}

func (s *Sender) isSuppressed(d *event.Occurrence) bool {
	p := s.outputs.plan
	store, key := s.graph.Account.Store(s.outputs.suppressed), s.graph.Key(d, p.OnceBy)
	// On document time a slow key's detections come out of order, so there can be marks on either side.
	// A mark's FirstTime is the latest f up to it, which says where the search can stop.
	marks, mark, f := store.Find(key), d.Extent, d.Span.Finish
	mark.FirstTime = f
	for e := marks.Newest(); e != nil && f < max(e.FirstTime, e.Span.Finish).Add(p.OncePer); e = e.Previous() {
		if f <= e.Due && e.Span.Finish < f.Add(p.OncePer) {
			s.note(trace.Event{Kind: trace.Suppressed, Occurrence: d, Until: e.Due.Add(1)})
			return true
		}
		mark.FirstTime = max(mark.FirstTime, e.FirstTime, e.Span.Finish)
	}
	store.Mark(key, &mark, f.Add(p.OncePer-1))
	return false
}

func (s *Sender) run(c *clause, d *event.Occurrence, rows []event.Row) {
	switch {
	case s.Muted && c.Kind != plan.Trigger:
	case c.Implied && len(d.Members) == 0:
		s.sendSilence(d)
	case c.Kind == plan.Construct:
		s.split(c, d, rows)
	case c.Kind == plan.Forward:
		s.forwardMembers(c, d, rows)
	case c.Kind == plan.Trigger:
		s.pull(c, d, rows)
	case c.Kind == plan.Merge:
		s.merge(c, d, rows)
	default:
		s.changeTable(c, rows)
	}
}

// subject returns the tokens of c's TO, which are valid until the next call.
func (s *Sender) subject(c *clause, rows []event.Row) []byte {
	if len(c.To) == 0 {
		return nil
	}
	s.to = s.builder.AppendSubject(s.to[:0], c.To, rows)
	return s.to
}

func (s *Sender) send(to, xml []byte, d *event.Occurrence) {
	s.message = Message{To: to, XML: xml, Span: d.Span, Members: d.Members}
	s.deliver()
}

func (s *Sender) deliver() {
	s.message.Faults = s.graph.Eval.CountSkipped()
	s.graph.Eval.ForgetSkips(s.tested)
	s.receiver.Send(&s.message)
}

func (s *Sender) note(e trace.Event) {
	if s.graph.Trace != nil {
		s.graph.Trace(e)
	}
}
