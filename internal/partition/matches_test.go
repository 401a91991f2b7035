package partition

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/disk"
	"github.com/exmlql/exmlqld/internal/inspect/cases"
	"github.com/exmlql/exmlqld/internal/journal"
)

// A lane that replays the log after a crash has no matches, and must come to the very same state.
func TestMatchesLeaveTheSameSnapshots(t *testing.T) {
	var logs [][]journal.Entry
	for _, folder := range []string{"../../testdata/conformance", "../../testdata/cases", "../../examples"} {
		all, err := cases.ReadAll(disk.FS, folder)
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range all {
			subscriptions, err := exmlql.Parse(c.QueryFile, c.Query)
			if documents, _ := c.Documents(); err == nil && len(documents) > 0 {
				logs = append(logs, logOf(rand.New(rand.NewPCG(1, uint64(len(c.Query)))), c, subscriptions, documents))
			}
		}
	}
	for seed := range 4 * *runs { // These take little time.
		logs = append(logs, randomLog(rand.New(rand.NewPCG(seed, 1)), 300))
	}
	documents, matched := 0, 0
	for _, log := range logs {
		s := &system{T: t, log: log}
		s.route(2)
		plain, handed := newRecorder(), newRecorder()
		for i := range log {
			_, _ = plain.Apply(&log[i]), handed.Apply(&s.routed[i])
			if !slices.Equal(plain.sent, handed.sent) || !bytes.Equal(plain.Engine().AppendSnapshot(nil), handed.Engine().AppendSnapshot(nil)) {
				t.Fatalf("they part at %s\nwith matches: %q\nwithout: %q", log[i].Document.XML, handed.sent, plain.sent)
			}
			plain.sent, handed.sent = nil, nil
			documents, matched = documents+min(len(log[i].Document.XML), 1), matched+min(len(s.routed[i].Matches), 1)
		}
	}
	if t.Logf("%d of %d documents had matches", matched, documents); matched < documents/2 {
		t.Error("that is too few")
	}
}

type recorder struct {
	*journal.Machine
	sent []string
}

func newRecorder() *recorder {
	r := new(recorder)
	r.Machine = journal.NewMachine(core.Config{
		OnResult: func(result core.Result) { r.sent = append(r.sent, describe(0, &result, nil)) },
		OnAside:  func(aside core.Aside) { r.sent = append(r.sent, describe(0, nil, &aside)) },
	})
	return r
}
