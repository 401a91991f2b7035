package serve

import (
	"testing"
	"time"

	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/journal"
)

func TestRatesCountFromTheStartOrTheLastChange(t *testing.T) {
	began := time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)
	counted := func(n uint64) apitype.Subscription {
		return apitype.Subscription{Name: "echo", Results: n, Blocks: []apitype.Block{{Matches: n}}}
	}
	m := &Meter{started: began, marks: map[string]mark{"echo": {began.UnixNano(), countsOf(counted(7))}}}
	if rate, _ := m.rates(counted(7), began.Add(time.Minute)); rate != nil {
		t.Errorf("what came before the start gives %v", *rate)
	}
	if rate, blocks := m.rates(counted(37), began.Add(time.Minute)); *rate != 0.5 || blocks[0] != 0.5 {
		t.Errorf("got %v and %v", *rate, blocks)
	}
	replaced := &journal.Entry{Record: journal.Record{Kind: journal.PutSubscription, Name: "echo"}}
	replaced.Time = began.Add(time.Hour)
	m.Note(replaced)
	if rate, _ := m.rates(counted(20), replaced.Time.Add(10*time.Second)); *rate != 2 {
		t.Errorf("got %v after a change", *rate)
	}
}
