package warm

import (
	"encoding/binary"
	"errors"
	"hash/crc32"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/codec"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

var errDamaged = errors.New("the state of the warm start is damaged or incomplete")

// Save returns the whole run, with its scratch engine, for Resume. It is the subscription's
// name, a list of table entries that only format 1 filled, the engine's snapshot, and a checksum.
func (r *Run) Save() []byte {
	var w codec.Writer
	w.String(r.name)
	w.Bool(false)
	w.Blob(r.scratch.AppendSnapshot(nil))
	return binary.BigEndian.AppendUint32(w.Bytes, crc32.ChecksumIEEE(w.Bytes))
}

// Check fails unless saved is all that Save returned.
func Check(saved []byte) error {
	if end := len(saved) - crc32.Size; end < 0 || crc32.ChecksumIEEE(saved[:end]) != binary.BigEndian.Uint32(saved[end:]) {
		return errDamaged
	}
	return nil
}

// Resume returns a run that goes on where it was saved.
func Resume(saved []byte) (*Run, error) {
	if err := Check(saved); err != nil {
		return nil, err
	}
	reader := codec.NewReader(saved[:len(saved)-crc32.Size])
	r, changed := &Run{name: reader.String()}, map[core.TableKey]bool{}
	for reader.Bool() {
		changed[core.TableKey{Table: reader.String(), Key: reader.String()}] = true
	}
	var err error
	snapshot := reader.Blob()
	r.scratch, err = core.Restore(snapshot, core.Config{})
	if err != nil || !core.IsOfFirstFormat(snapshot) {
		return r, err
	}
	status, _ := r.scratch.Status(r.name)
	s, err := Compile(r.name, status.Text)
	if err != nil {
		return nil, err
	}
	r.changes = &changes{(*plan.Handle)(s), changed}
	if r.changes.handle.Subscription().Plan.ChangesTables() {
		r.scratch.Trace(r.name, r.changes)
	}
	return r, nil
}

// Scratch returns the engine in which the subscription runs.
func (r *Run) Scratch() *core.Engine { return r.scratch }

// Compile reads a subscription that was accepted once, whatever the limits were then.
func Compile(name, text string) (*exmlql.Subscription, error) {
	return (&exmlql.Compiler{Stored: true}).ParseOne(name, text)
}
