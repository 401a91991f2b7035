package journal

import (
	"errors"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/core/warm"
)

const warmQuery = `WHERE <order/> #O, <pay/> #P, #O ; #P CONSTRUCT <paid/>`

func applyAt(t *testing.T, m *Machine, at time.Duration, record Record) error {
	t.Helper()
	msg := record.Message()
	entry, err := Decode(wire.Message{Position: wire.Position{Sequence: 1, Time: time.Unix(0, 0).Add(at)}, Subject: msg.Subject, Header: msg.Header, Data: msg.Data})
	if err != nil {
		t.Fatal(err)
	}
	return m.Apply(&entry)
}

// beginWarming gives a new machine a warm start, without the last cut bytes of its state.
func beginWarming(t *testing.T, cut int) *Machine {
	t.Helper()
	s, err := warm.Compile("paid", warmQuery)
	if err != nil {
		t.Fatal(err)
	}
	run, err := warm.Begin(core.New(core.Config{}), s)
	if err != nil {
		t.Fatal(err)
	}
	m, saved := NewMachine(core.Config{}), run.Save()
	for _, record := range []Record{
		{Kind: WarmBegin, Key: "k"},
		{Kind: WarmState, Key: "k", Body: saved[:10]},
		{Kind: WarmState, Key: "other", Body: []byte("of an overtaken warm start")},
		{Kind: WarmState, Key: "k", Body: saved[10 : len(saved)-cut]},
	} {
		if err := applyAt(t, m, 0, record); err != nil {
			t.Fatal(err)
		}
	}
	return m
}

func TestWarmCommit(t *testing.T) {
	for name, c := range map[string]struct {
		cut       int
		between   Record
		at        time.Duration
		isRefused bool
	}{
		"in time":          {between: Record{Kind: Tick}, at: warmingPatience},
		"after a removal":  {between: Record{Kind: DeleteSubscription, Name: "paid"}},
		"too late":         {between: Record{Kind: Tick}, at: warmingPatience + 1, isRefused: true},
		"with a lost part": {cut: 1, between: Record{Kind: Tick}, isRefused: true},
		"after a reset":    {between: Record{Kind: ResetClock}, isRefused: true},
	} {
		m := beginWarming(t, c.cut)
		if err := applyAt(t, m, 0, c.between); err != nil {
			t.Fatal(err)
		}
		err := applyAt(t, m, c.at, Record{Kind: WarmCommit, Name: "paid", Key: "k", Body: []byte(warmQuery)})
		if _, isInForce := m.Engine().Status("paid"); (err != nil) != c.isRefused || isInForce == c.isRefused {
			t.Errorf("%s: the error is %v, and in force is %v", name, err, isInForce)
		}
	}
}

func TestDamagedSnapshotOfAWarming(t *testing.T) {
	snapshot := beginWarming(t, 0).AppendSnapshot(nil)
	for i := range len(snapshot) - len(core.New(core.Config{}).AppendSnapshot(nil)) {
		snapshot[i] ^= 0x80
		_, flipped := RestoreMachine(snapshot, core.Config{})
		snapshot[i] ^= 0x80
		_, cut := RestoreMachine(snapshot[:i], core.Config{})
		if !errors.Is(flipped, core.ErrDamagedSnapshot) || !errors.Is(cut, core.ErrDamagedSnapshot) {
			t.Fatalf("at byte %d: got %v and %v", i, flipped, cut)
		}
	}
}
