package eventgraph_test

// The files oracle_*_test.go hold a slow evaluator of composites. It follows
// the language reference sentence by sentence and shares nothing with the engine.

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/testkit/proptest"
)

// endOfTime is after every window and deadline, and the week for which document time waits for stragglers.
const endOfTime = 700_000

func TestAgainstSlowEvaluator(t *testing.T) { checkAgainstSlowEvaluator(t, 1000, false) }

func TestAgainstSlowEvaluatorOnDocumentTime(t *testing.T) { checkAgainstSlowEvaluator(t, 600, true) }

func checkAgainstSlowEvaluator(t *testing.T, cases int, onDocumentTime bool) {
	var queries, detecting int
	proptest.Check(t, cases, func(t *rapid.T) {
		s := proptest.Draw(t, "scenario", func(d proptest.Dice) scenario { return generateScenario(d, onDocumentTime) })
		for _, transcript := range s.checkAgainstSlowEvaluator(t) {
			queries++
			if slices.ContainsFunc(transcript, func(line string) bool { return strings.Contains(line, "<") }) {
				detecting++
			}
		}
	})
	t.Logf("%d of %d queries detected something", detecting, queries)
	if !t.Failed() && 2*detecting < queries {
		t.Error("the generators give too few detections")
	}
}

// checkAgainstSlowEvaluator returns the transcripts on which the two agree.
func (s scenario) checkAgainstSlowEvaluator(t *rapid.T) map[string][]string {
	want := map[string][]string{}
	for _, q := range s.queries {
		transcript, ok := evaluate(q, s.history)
		if !ok {
			t.Skip("the results multiply")
		}
		want[q.name] = transcript
	}
	s.check(t, want, false)
	s.check(t, want, true)
	return want
}

type scenario struct {
	queries []*query
	history []*document
}

func generateScenario(d proptest.Dice, onDocumentTime bool) scenario {
	s := scenario{queries: []*query{generateQuery(d, "first", onDocumentTime)}, history: generateHistory(d)}
	if d.OneIn(4) {
		s.queries = append(s.queries, generateQuery(d, "second", onDocumentTime && d.OneIn(2)))
	}
	return s
}

// GoString writes the scenario as a conformance case, for the log of a failure.
func (s scenario) GoString() string {
	text := "\n-- query.exmlql --\n"
	for _, q := range s.queries {
		text += fmt.Sprintf("SUBSCRIPTION %s\n%s\n", q.name, q)
	}
	text += fmt.Sprintf("-- input.xml --\n<?exmlql finish=\"%ds\"?><begin/>\n", origin)
	for _, doc := range s.history {
		if doc.tick > 0 || doc.restarts {
			text += fmt.Sprintf("<!-- tick %d, restart %t -->", doc.tick, doc.restarts)
		}
		text += fmt.Sprintf("<?exmlql start=\"%ds\" finish=\"%ds\"?>%s\n", doc.start, doc.finish, doc)
	}
	return text
}

// check plays the scenario through an engine. Disturbing it with ticks and
// restarts must change nothing.
func (s scenario) check(t *rapid.T, want map[string][]string, isDisturbed bool) {
	got := map[string][]string{}
	config := recording(got)
	e := core.New(config)
	e.Advance(seconds(origin))
	for _, q := range s.queries {
		if err := e.Subscribe(q.name, q.String()); err != nil {
			t.Fatalf("refused: %v", err)
		}
	}
	for i, doc := range s.history {
		if isDisturbed {
			e = disturb(t, e, config, doc)
		}
		e.Publish(core.Document{
			Subject: "xml.in", XML: []byte(doc.String()), Sequence: uint64(i + 1),
			Start: seconds(doc.start), Finish: seconds(doc.finish),
		})
		for _, q := range s.queries {
			got[q.name] = append(got[q.name], afterDocument(i))
		}
	}
	e.Advance(seconds(endOfTime))

	for _, q := range s.queries {
		if !slices.Equal(got[q.name], want[q.name]) {
			t.Fatalf("%s differs (ticks and restarts: %t)\n%s", q.name, isDisturbed, firstDifference(got[q.name], want[q.name]))
		}
		if status, _ := e.Status(q.name); q.forgetsAll() && (status.Stored != 0 || status.StoredBytes != 0) {
			t.Fatalf("%s still stores %d occurrences in %d bytes after all its windows", q.name, status.Stored, status.StoredBytes)
		}
	}
}

func firstDifference(got, want []string) string {
	at := 0
	for at < min(len(got), len(want)) && got[at] == want[at] {
		at++
	}
	around := func(lines []string) string { return strings.Join(lines[max(0, at-2):min(len(lines), at+3)], "\n") }
	return fmt.Sprintf("got:\n%s\nwant:\n%s", around(got), around(want))
}

func recording(transcripts map[string][]string) core.Config {
	return core.Config{
		OnResult: func(r core.Result) {
			line := describeResult(int(r.Start.Unix()), int(r.Finish.Unix()), string(r.XML))
			transcripts[r.Subscription] = append(transcripts[r.Subscription], line)
		},
		OnAside: func(a core.Aside) {
			switch a.Reason {
			case "late":
				transcripts[a.Subscription] = noteLate(transcripts[a.Subscription])
			case "bad-time": // an UNTIL that names the other branch of a |
			case "bad-value":
			default:
				transcripts[a.Subscription] = append(transcripts[a.Subscription], fmt.Sprint(a.Reason, ": ", a.Cause))
			}
		},
	}
}

func disturb(t *rapid.T, e *core.Engine, config core.Config, next *document) *core.Engine {
	if next.tick > 0 {
		e.Advance(seconds(next.finish).Add(-time.Duration(next.tick-1) * time.Second / 2))
	}
	if !next.restarts {
		return e
	}
	restored, err := core.Restore(e.AppendSnapshot(nil), config)
	if err != nil {
		t.Fatalf("restoring: %v", err)
	}
	return restored
}

// forgetsAll reports whether all that the query stores has an end.
func (q *query) forgetsAll() bool {
	isArmedForGood := q.trigger != nil && q.trigger.length == 0 && (q.trigger.context == "EXCLUSIVE" || q.trigger.context == "GLOBE")
	return q.top.window > 0 && !isArmedForGood
}

func seconds(n int) time.Time { return time.Unix(int64(n), 0) }

var wholeElement = regexp.MustCompile(`<([abc]) n="(\d+)".*?</[abc]>`)

// describeResult shortens each event to its name and number.
func describeResult(start, finish int, xml string) string {
	return fmt.Sprintf("[%d, %d] %s", start, finish, wholeElement.ReplaceAllString(xml, " $1$2 "))
}

func afterDocument(i int) string { return fmt.Sprintf("(after document %d)", i+1) }

// noteLate notes once that a document had late occurrences.
func noteLate(transcript []string) []string {
	if len(transcript) > 0 && transcript[len(transcript)-1] == "late" {
		return transcript
	}
	return append(transcript, "late")
}
