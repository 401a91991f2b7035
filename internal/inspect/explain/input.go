package explain

import (
	"fmt"
	"strings"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/trace"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// A tracer is the recorder as the engine sees it.
type tracer Recorder

func (t *tracer) Compile(s *plan.Subscription) *plan.Subscription { return (*Recorder)(t).compile(s) }
func (t *tracer) Event(e trace.Event)                             { (*Recorder)(t).event(e) }
func (t *tracer) Effect(e *trace.Effect)                          { (*Recorder)(t).effect(e) }

func (t *tracer) Input(in *trace.Input) {
	r := (*Recorder)(t)
	switch in.Kind {
	case trace.Document:
		r.document(in)
	case trace.Timer:
		r.beginClock(in.Time)
	case trace.Added:
		r.change(in, "subscription "+r.name, r.arrival())
		r.isInForce = true
	case trace.Removed:
		r.change(in, "subscription "+r.name, "it is removed, with all that it stores")
		r.isInForce = false
	case trace.TableDeleted:
		r.change(in, "table "+in.Table, "all its entries are deleted")
	case trace.EntryPut:
		r.change(in, "table "+in.Table, "the entry "+quote(in.Key)+" is stored")
	case trace.EntryDeleted:
		r.change(in, "table "+in.Table, "the entry "+quote(in.Key)+" is deleted")
	}
}

func (r *Recorder) arrival() string {
	const warmly = "with the matches in progress that a warm start built from the log"
	switch {
	case r.isInForce && r.isWarm:
		return "it is replaced, and goes on " + warmly
	case r.isInForce:
		return "it is replaced, and loses its matches in progress"
	case r.isWarm:
		return "it is added, " + warmly
	}
	return "it is added, and sees only what arrives from now on"
}

func (r *Recorder) change(in *trace.Input, title, text string) {
	r.begin(&Input{Kind: Change, Title: title}, in.Time)
	if len(r.filter) == 0 || in.Key == "" || r.filter.mentions(in.Key) {
		r.noteOnInput(Note{Kind: Changed, Text: text})
	}
	r.beginClock(in.Time)
}

func (r *Recorder) document(in *trace.Input) {
	source := in.Source
	input := &Input{Kind: Document, Title: fmt.Sprint("document ", source.Sequence), Sequence: source.Sequence, Subject: strings.Clone(source.Subject)}
	if in.Sender == "" {
		input.Origin, r.origin = r.origin, ""
	} else {
		input.Kind, input.Sender, input.Title = Result, in.Sender, "a result of "+in.Sender
	}
	if r.begin(input, in.Time); r.isEarly {
		return
	}
	if in.Refusal == nil {
		r.examine(in)
	} else if in.Sender == "" && r.filter.mayBeIn(source.Bytes) {
		r.noteOnInput(Note{Kind: Refused, Text: "it is refused, and no block sees it: " + brief(in.Refusal.Error(), longestKey)})
	}
	if r.current.isKept {
		input.XML = excerpt(source.Bytes, source.Charset)
		r.charge(r.current, len(input.XML))
	}
}

func (r *Recorder) examine(in *trace.Input) {
	page := &page{Document: in.Source.Tree}
	for block, found := range in.Found {
		for i, o := range found {
			r.matched(o, block, page.pathOf(elementOf(o, in.Source)), i+1, len(found))
		}
	}
	for _, miss := range r.examiner.misses(in, page) {
		r.noteOnInput(miss)
	}
}

func elementOf(o *event.Occurrence, source *event.Source) int32 {
	return int32(uint64(o.First) - source.Base)
}

func (r *Recorder) matched(o *event.Occurrence, block int, element string, number, count int) {
	added := r.addNew(o, r.query.Plan.Blocks[block].Keys)
	if added == nil {
		return
	}
	name := r.query.eventName(block)
	if count > 1 {
		name = fmt.Sprint(strings.TrimPrefix(name, "the "), " no. ", number)
	}
	added.Title, added.Element = name+" of "+r.current.Title, element
	r.charge(r.current, len(element))
}

func (r *Recorder) effect(e *trace.Effect) {
	about := r.detection
	switch e.Kind {
	case trace.SetAside:
		r.setAside(e)
		return
	case trace.Sent:
		if t := r.target; t != nil && e.Forwarded != nil && e.Forwarded == &t.Members[0] {
			about = r.index.find(t)
		}
	}
	r.retract(about, Accepted)
	switch {
	case e.Kind == trace.Sent && e.Forwarded != nil:
		r.note(about, Note{Kind: Sent, Text: fmt.Sprintf("forwards document %d to %s", e.Forwarded.Sequence, e.Subject)})
	case e.Kind == trace.Sent:
		r.note(about, Note{Kind: Sent, Text: "sends a result to " + e.Subject, XML: excerpt(e.XML, "")})
	case e.XML == nil:
		r.note(about, Note{Kind: TableSet, Text: fmt.Sprintf("deletes the entry %s of table %s", quote(e.Key), e.Table)})
	default:
		r.note(about, Note{Kind: TableSet, Text: fmt.Sprintf("sets the entry %s of table %s", quote(e.Key), e.Table), XML: excerpt(e.XML, "")})
	}
}

func (r *Recorder) setAside(e *trace.Effect) {
	text := fmt.Sprintf("set aside (%s): %s", e.Reason, e.Cause)
	switch {
	case e.Occurrence != nil:
		r.note(r.recall(e.Occurrence), Note{Kind: SetAside, Text: "is " + text})
	case r.retract(r.detection, Accepted):
		r.note(r.detection, Note{Kind: SetAside, Text: "is " + text})
	case r.current.isKept || r.filter.mayBeIn([]byte(e.Cause)) || e.Reason != "bad-time":
		r.noteOnInput(Note{Kind: SetAside, Text: text})
	}
}
