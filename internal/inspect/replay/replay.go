// Package replay runs subscriptions over corpora, with no server.
//
// Documents are scanned and matched on other cores, if there are any, and given to the engine in order, so the
// results do not depend on the number of cores.
package replay

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/core/warm"
	"github.com/exmlql/exmlqld/internal/inspect/corpus"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// Entry is a document to load into a table before the input.
type Entry struct {
	Table, Key string
	XML        []byte
	// File is where it came from, for messages.
	File string
}

// Job is one replay. Its functions are all called on the goroutine that calls Run.
type Job struct {
	Options
	Subscriptions []*exmlql.Subscription
	Entries       []Entry
	Inputs        []corpus.Source
	// Now is the finish of a first document that gives none.
	Now time.Time

	OnResult func(core.Result)
	// LendsResults says that OnResult keeps nothing of a result.
	LendsResults bool
	// Log gets a line for what was set aside, and the closing notes.
	Log io.Writer
	// AfterBatch, if set, is told how many bytes of the inputs have been read. It is always
	// called before waiting for more input. Its error ends the replay.
	AfterBatch func(consumed int64) error
	// BeforeDocument, if set, is told where the document is that the engine will be given next.
	BeforeDocument func(corpus.Place)
	// AfterStep, if set, is called after each thing that the engine is told, and returns the
	// engine to go on with. Tests use it to restore a snapshot at every point.
	AfterStep func(*core.Engine, core.Config) *core.Engine
}

// Run replays a job. What was refused is no error: it is logged, and counted in the totals.
func Run(job Job) (Totals, error) {
	r := &run{Job: job, report: newReport(job.Log), loaded: map[string]bool{}}
	for _, entry := range job.Entries {
		r.loaded[entry.Table] = true
	}
	r.filled = maps.Clone(r.loaded)
	r.config = core.Config{Limits: job.Limits, HoldDocumentTime: job.Sort, OnResult: r.result, OnAside: r.aside}
	r.engine = core.New(r.config)
	if job.LendsResults {
		r.engine.LendResults()
	}
	r.engine.WatchMisses(r.report.misses.add)
	r.engine.LocateWith(r.subscription)
	if err := r.load(r.engine); err != nil {
		return Totals{}, err
	}
	r.stepped()
	err := r.readInputs()
	if err == nil {
		err = r.finish()
	}
	return r.report.totals, err
}

// Check says why subscriptions cannot be in force together, or returns nil.
func Check(subscriptions []*exmlql.Subscription) error {
	// Only those that read results can form a cycle.
	readers := slices.DeleteFunc(slices.Clone(subscriptions), func(s *exmlql.Subscription) bool { return len(warm.TiesOf(s).Results) == 0 })
	return (&Job{Subscriptions: readers}).load(core.New(core.Config{}))
}

func (j *Job) load(e *core.Engine) error {
	for _, entry := range j.Entries {
		if err := e.PutEntry(entry.Table, entry.Key, entry.XML); err != nil {
			return fmt.Errorf("%s: %w", entry.File, err)
		}
	}
	for _, subscription := range j.Subscriptions {
		if err := e.Add(subscription); err != nil {
			return fmt.Errorf("%s: %w", placeOf(subscription), err)
		}
	}
	if j.Drain {
		return e.CanDrain()
	}
	return nil
}

// placeOf returns the file, line and column of a subscription's first block.
func placeOf(subscription *exmlql.Subscription) string {
	handle := (*plan.Handle)(subscription)
	origin, _ := handle.Origin()
	file, _ := origin.File(handle.Subscription())
	pos := handle.Unshared().Plan.Blocks[0].Pos
	return fmt.Sprintf("%s:%d:%d", file, pos.Line, pos.Column)
}

type run struct {
	Job
	config  core.Config
	engine  *core.Engine
	report  *report
	started bool             // the engine has had a document, which starts its subscriptions
	current *corpus.Document // the one being handled, if any
	// startedNow is set while the first document has had no time, and nothing has been said of that.
	startedNow bool
	byName     map[string]*exmlql.Subscription
	// loaded has the tables of the job, and filled those of its inputs too.
	loaded, filled map[string]bool
}

func (r *run) subscription(name string) *exmlql.Subscription {
	if r.byName == nil {
		r.byName = map[string]*exmlql.Subscription{}
		for _, s := range r.Subscriptions {
			r.byName[s.Name()] = s
		}
	}
	return r.byName[name]
}

func (r *run) result(result core.Result) {
	r.report.totals.Results++
	r.OnResult(result)
}

func (r *run) aside(aside core.Aside) {
	var place corpus.Place
	if r.current != nil && aside.Sequence != 0 {
		place = r.current.Locate(aside.Line, aside.Column)
		if aside.Reason == core.Malformed {
			aside.Cause = r.current.LocateCause(aside.Cause)
		}
	}
	r.report.aside(place, aside)
}

func (r *run) stepped() {
	if r.AfterStep != nil {
		r.engine = r.AfterStep(r.engine, r.config)
		r.engine.WatchMisses(r.report.misses.add)
		r.engine.LocateWith(r.subscription)
	}
}

func (r *run) handleUnpublished(it *item) {
	if it.fault == nil {
		r.changeTable(&it.Document)
		return
	}
	r.report.totals.Documents++
	r.report.unreadable(it.fault)
}

// publish reads d only if there is something to say of it.
func (r *run) publish(d *corpus.Document, scanned *core.Scanned, hasOutage bool) {
	r.report.totals.Documents++
	if r.BeforeDocument != nil {
		r.BeforeDocument(d.Place)
	}
	if controls := scanned.Controls(); controls > 0 {
		r.report.noteControls(d.Place, controls)
	}
	r.checkStamp(d, core.DocumentOf(scanned).Finish)
	if hasOutage {
		NoteOutage(r.engine, d)
	}
	r.started, r.current = true, d
	r.engine.PublishScanned(scanned)
	r.current = nil
	r.stepped()
}

func (r *run) checkStamp(d *corpus.Document, finish time.Time) {
	if !r.started {
		r.startedNow = finish.Equal(r.Now) && !corpus.CountsFrom1970(r.Now)
	} else if r.startedNow && corpus.CountsFrom1970(finish) {
		r.startedNow = false
		r.report.printf("%v: %s", d.Place, corpus.LateStartAdvice)
	}
}

func (r *run) finish() error {
	if !r.started {
		r.engine.Advance(r.Now)
	}
	if r.Each != "" && r.report.totals.Documents == 0 {
		r.report.printf("--each: no element is called %s", r.Each)
	}
	if !r.Until.IsZero() {
		if now := r.engine.Now(); r.Until.Before(now) {
			r.report.printf("--until changes nothing: the input already ends at %s", formatTime(now))
		}
		r.engine.Advance(r.Until)
		r.stepped()
	}
	r.engine.Flush()
	r.stepped()
	if r.Drain {
		if err := r.engine.Drain(); err != nil {
			return err
		}
	}
	r.report.close(r.engine)
	r.report.noteMissingTables(r.Subscriptions, r.filled)
	return nil
}
