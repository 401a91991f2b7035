package journal

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
)

// A rig gives the same entries to a machine and a directory, and restores both from their snapshots after each.
type rig struct {
	*testing.T
	config    core.Config
	machine   *Machine
	directory *Directory
	results   []string
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t, directory: NewDirectory()}
	r.config.OnResult = func(result core.Result) { r.results = append(r.results, string(result.XML)) }
	r.machine = NewMachine(r.config)
	return r
}

func (r *rig) take(minute int, message wire.Message) (refusal error) {
	r.Helper()
	message.Position = wire.Position{Sequence: r.directory.Position().Sequence + 1, Time: time.Date(2026, 3, 1, 9, minute, 0, 0, time.UTC)}
	entry, undecoded := Decode(message)
	_, refusal = r.directory.Apply(&entry)
	if own := r.machine.Apply(&entry); (own == nil) != (refusal == nil) {
		r.Fatalf("the machine says %v, and the directory %v", own, refusal)
	}
	var noMachine, noDirectory error
	r.machine, noMachine = RestoreMachine(r.machine.AppendSnapshot(nil), r.config)
	r.directory, noDirectory = RestoreDirectory(r.directory.Snapshot(), message.Position)
	if err := errors.Join(undecoded, noMachine, noDirectory); err != nil {
		r.Fatal(err)
	}
	return refusal
}

func (r *rig) publish(minute int, xml string) {
	r.Helper()
	_ = r.take(minute, wire.Message{Subject: "xml.in", Data: []byte(xml)})
}

func (r *rig) wantResults(want string) {
	r.Helper()
	if got := strings.Join(r.results, " "); got != want {
		r.Errorf("the results are %s, want %s", got, want)
	}
}

func putRecord(name, text string) Record {
	return Record{Kind: PutSubscription, Name: name, Body: []byte(text)}
}

// This is the manual's example.
func TestDeadlinesInAPause(t *testing.T) {
	r := newRig(t)
	_ = r.take(0, putRecord("unpaid", `WHERE <order id=$i/> #O, <pay id=$i/> #P, #O ; NOT #P WITHIN 15m CONSTRUCT <unpaid id=$i/>`).Message())
	r.publish(0, `<all><order id="1"/><order id="2"/></all>`)
	_ = r.take(5, Record{Kind: Pause, Name: "unpaid"}.Message())
	r.publish(10, `<all><pay id="1"/><order id="3"/></all>`)
	_ = r.take(20, Record{Kind: Resume, Name: "unpaid"}.Message())
	r.wantResults("")
	_ = r.take(26, Record{Kind: Tick}.Message())
	r.wantResults(`<unpaid id="3"/>`)
}

func TestABatchIsAllOrNothing(t *testing.T) {
	const readsA, readsB = `WHERE <x/> IN "exmlql.out.a" CONSTRUCT <x/>`, `WHERE <x/> IN "exmlql.out.b" CONSTRUCT <x/>`
	for name, c := range map[string]struct {
		a      string
		pieces int
		want   string
	}{
		"whole, and the chain turns round": {readsB, 2, "<old/> <new/>"},
		"a piece is missing":               {readsB, 1, "<old/> <old/>"},
		"it closes a cycle":                {readsA, 2, "<old/> <old/>"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			_ = r.take(0, putRecord("a", `WHERE <in/> CONSTRUCT <old/>`).Message())
			_ = r.take(0, putRecord("b", readsA).Message())
			batch := Batch{Records: []Record{putRecord("a", c.a), putRecord("b", `WHERE <in/> CONSTRUCT <new/>`)}}
			encoded := batch.Encode()
			_ = r.take(0, Record{Kind: WarmBegin, Key: "k"}.Message())
			for _, piece := range [][]byte{encoded[:20], encoded[20:]}[:c.pieces] {
				_ = r.take(0, Record{Kind: WarmState, Key: "k", Body: piece}.Message())
			}
			r.publish(0, `<in/>`)
			refusal := r.take(0, Record{Kind: SyncCommit, Key: "k"}.Message())
			r.publish(0, `<in/>`)
			r.wantResults(c.want)
			if versions := len(r.directory.Versions("b")); (refusal == nil) != (versions == 2) {
				t.Errorf("the refusal is %v, and b has %d versions", refusal, versions)
			}
		})
	}
}
