package journal

import (
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/codec"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/core/warm"
)

// A Batch is changes to many subscriptions, which take effect at one entry: all of them, or none.
//
// It may be larger than a message, so it is written in pieces, as the state of a warm start is, and nothing changes before its
// SyncCommit. Each reader of the log refuses it there for the same reasons: a piece is missing, or it would close a cycle.
type Batch struct {
	// Records are in order of name. Each is a PutSubscription, a DeleteSubscription, or a WarmCommit whose Key is an index into runs.
	Records []Record
	runs    [][]byte

	// warming brought the batch, and has the entries that its runs have yet to take. caughtUp has the runs that have taken them.
	warming  *warming
	caughtUp map[string]*warm.Run
}

// A Change is a record with what has come of it.
type Change struct {
	Record
	Outcome Outcome
}

// AddRun adds a saved warm.Run, and the subscriptions that start with their state in that.
func (b *Batch) AddRun(saved []byte, warmed []*exmlql.Subscription) {
	for _, s := range warmed {
		b.Records = append(b.Records, Record{Kind: WarmCommit, Name: s.Name(), Key: strconv.Itoa(len(b.runs)), Body: []byte(s.Text())})
	}
	b.runs = append(b.runs, saved)
}

func (b *Batch) sort() {
	slices.SortFunc(b.Records, func(x, y Record) int { return strings.Compare(x.Name, y.Name) })
}

// Encode returns what the batch's WarmState records are to carry: the records, the runs, and a checksum.
func (b *Batch) Encode() []byte {
	b.sort()
	var records, w codec.Writer
	for _, r := range b.Records {
		records.String(string(r.Kind))
		records.String(r.Name)
		records.String(r.Key)
		records.Blob(r.Body)
	}
	w.Blob(records.Bytes)
	w.Count(len(b.runs))
	for _, run := range b.runs {
		w.Blob(run)
	}
	return binary.BigEndian.AppendUint32(w.Bytes, crc32.ChecksumIEEE(w.Bytes))
}

// HasRecords reports whether the start of an encoded batch is enough for ReadRecords.
func HasRecords(start []byte) bool {
	r := codec.NewReader(start)
	r.Blob()
	return r.Err() == nil
}

// ReadRecords returns a batch without its runs.
func ReadRecords(start []byte) *Batch {
	b := &Batch{}
	for r := codec.NewReader(codec.NewReader(start).Blob()); !r.Done(); {
		b.Records = append(b.Records, Record{Kind: Kind(r.String()), Name: r.String(), Key: r.String(), Body: r.Blob()})
	}
	return b
}

// batch reads one that has passed its checksum. The body of its commit names those that a site has made KeepsDetector.
func (w *warming) batch(commit []byte) *Batch {
	b := ReadRecords(w.saved)
	b.warming, b.caughtUp = w, map[string]*warm.Run{}
	r := codec.NewReader(w.saved)
	r.Blob()
	for range r.Count() {
		b.runs = append(b.runs, r.Blob())
	}
	for name := range strings.FieldsSeq(string(commit)) {
		if record := b.Find(name); record != nil {
			record.Key = KeepsDetector
		}
	}
	return b
}

// Snapshot returns a committed batch, for RestoreBatch.
func (b *Batch) Snapshot() []byte {
	w := *b.warming
	w.saved = b.Encode()
	return w.encode()
}

// RestoreBatch reads what Snapshot returned.
func RestoreBatch(snapshot []byte) *Batch { return decodeWarming(codec.NewReader(snapshot)).batch(nil) }

// Find returns the record for a subscription, or nil.
func (b *Batch) Find(name string) *Record {
	i, found := slices.BinarySearchFunc(b.Records, name, func(r Record, name string) int { return strings.Compare(r.Name, name) })
	if !found {
		return nil
	}
	return &b.Records[i]
}

// Admit fails unless all records can be applied, in order and after MakeWay. It reads only those
// of an engine's subscriptions that read results, and changes none.
func (b *Batch) Admit(e *core.Engine) error {
	b.sort()
	trial, compiler := core.New(core.Config{}), &exmlql.Compiler{Stored: true}
	for _, name := range e.Readers() {
		status, _ := e.Status(name)
		compiled, err := compiler.ParseOne(name, status.Text)
		if err = cmp.Or(err, addReader(trial, name, compiled)); err != nil {
			return err
		}
	}
	b.MakeWay(trial)
	for i := range b.Records {
		r := &b.Records[i]
		if r.Kind == DeleteSubscription {
			continue
		}
		var err error
		r.Compiled, err = r.Compile(compiler)
		if err = cmp.Or(err, addReader(trial, r.Name, r.Compiled)); err != nil {
			return err
		}
	}
	return nil
}

// addReader keeps a subscription in an engine that is there to find cycles, if it can lie on one.
func addReader(readers *core.Engine, name string, compiled *exmlql.Subscription) error {
	if compiled == nil || len(warm.TiesOf(compiled).Results) == 0 {
		readers.Remove(name)
		return nil
	}
	return readers.Add(compiled)
}

// MakeWay removes the readers of results that the batch ends or starts afresh. They could seem to form a cycle with the new ones.
func (b *Batch) MakeWay(e *core.Engine) {
	for _, name := range e.Readers() {
		old, _ := e.Status(name)
		if r := b.Find(name); r != nil && !r.Keeps() && old.Text != string(r.Body) {
			e.Remove(name)
		}
	}
}

// Adopt gives an engine that has been advanced to the commit one of the batch's warm starts. An error changes nothing.
func (b *Batch) Adopt(live *core.Engine, r *Record) error {
	run := b.caughtUp[r.Key]
	if run == nil {
		index, err := strconv.Atoi(r.Key)
		if err != nil || index < 0 || index >= len(b.runs) {
			return errors.New("its state is missing")
		}
		isInRun := func(name string) bool { return b.Find(name) != nil && b.Find(name).Key == r.Key }
		if run, err = b.warming.catchUp(b.runs[index], isInRun, live.Now()); err != nil {
			return err
		}
		b.caughtUp[r.Key] = run
	}
	exported, err := run.ExportNamed(r.Name)
	if err != nil {
		return err
	}
	return warm.Adopt(live, exported)
}

// ApplyBatch takes a SyncCommit, and applies those records of its batch whose names are wanted.
func (m *Machine) ApplyBatch(commit *Entry, b *Batch, isWanted func(name string) bool) error {
	m.Pass(commit)
	part := *b
	part.Records = slices.DeleteFunc(slices.Clone(b.Records), func(r Record) bool { return !isWanted(r.Name) })
	if err := part.Admit(m.engine); err != nil {
		return err
	}
	part.MakeWay(m.engine)
	var failure error
	for i := range part.Records {
		failure = errors.Join(failure, m.applyPart(b, &part.Records[i]))
	}
	return failure
}

func (m *Machine) applyPart(b *Batch, r *Record) error {
	if r.Kind == DeleteSubscription {
		m.remove(r.Name)
		return nil
	}
	if old, _ := m.engine.Status(r.Name); old.Text == string(r.Body) {
		return nil
	}
	if r.Kind == WarmCommit && b.Adopt(m.engine, r) == nil {
		return nil
	}
	return Put(m.engine, r, r.Compiled)
}
