package journal

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/codec"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/core/warm"
)

// Outcome says what a command did.
type Outcome string

// The outcomes. Documents and ticks have none.
const (
	Created   Outcome = "created"
	Replaced  Outcome = "replaced"
	Unchanged Outcome = "unchanged"
	Deleted   Outcome = "deleted"
	NotFound  Outcome = "not found"
	Staged    Outcome = "staged"
	Paused    Outcome = "paused"
	Resumed   Outcome = "resumed"
	Retried   Outcome = "retried"
)

func creation(existed bool) Outcome {
	if existed {
		return Replaced
	}
	return Created
}

func deletion(existed bool) Outcome {
	if existed {
		return Deleted
	}
	return NotFound
}

// Directory knows what a log's commands have put in force: the subscriptions, the limits, and the tables that users
// load. It passes over documents, so it keeps up with any log, and says what each command has done.
type Directory struct {
	// tables is an engine with no subscriptions and no time.
	tables   *core.Engine
	versions versions
	// readers has the subscriptions that read results, and refuses the cycles that any engine will.
	readers *core.Engine
	// written has the tables that a subscription has ever been able to change. The directory has only what users put in them.
	written  map[string]bool
	cursors  cursors
	compiler exmlql.Compiler
	warmer   Warmer
	position wire.Position
	now      time.Time
}

// NewDirectory returns a directory for the start of a log.
func NewDirectory() *Directory {
	return &Directory{
		tables: core.New(core.Config{}), readers: core.New(core.Config{}), written: map[string]bool{}, cursors: cursors{},
		// A query has passed the limits before it enters the log.
		compiler: exmlql.Compiler{Stored: true},
	}
}

// Position is the last entry that the directory has had.
func (d *Directory) Position() wire.Position { return d.position }

// Now is the arrival clock at that entry.
func (d *Directory) Now() time.Time { return d.now }

// Tables returns an engine that has the limits and the tables, to be read until the next Apply.
func (d *Directory) Tables() *core.Engine { return d.tables }

// HoldsState reports whether a subscription has ever been able to change a table or, with no name, any table.
func (d *Directory) HoldsState(table string) bool {
	return d.written[table] || table == "" && len(d.written) > 0
}

// Text returns the query of a subscription, if there is one of that name.
func (d *Directory) Text(name string) (string, bool) {
	v, exists := d.versions.current.Get(name)
	return v.Text, exists
}

// IsWarming reports whether a warm start or a sync is under way.
func (d *Directory) IsWarming() bool { return d.warmer.IsOpen() }

// Count is the number of subscriptions.
func (d *Directory) Count() int { return d.versions.current.Len() }

// Subscriptions returns up to n names, in order, from the one after a name.
func (d *Directory) Subscriptions(after string, n int) (names []string) {
	d.versions.current.Ascend(after, func(name string, _ Version) bool {
		if name != after {
			names = append(names, name)
		}
		return len(names) < n
	})
	return names
}

// SkipTo goes on after another entry than the last, when the log has lost some.
func (d *Directory) SkipTo(sequence uint64) { d.position = wire.Position{Sequence: sequence} }

// Apply takes the next entry. An error is the refusal of a command, which then changes nothing.
func (d *Directory) Apply(entry *Entry) (Outcome, error) {
	d.position = entry.Position
	if entry.Kind == ResetClock || entry.Kind != Stray && entry.Happened().After(d.now) {
		d.now = entry.Happened()
	}
	d.warmer.follow(entry)
	switch entry.Kind {
	case PutSubscription:
		return d.put(&entry.Record)
	case WarmCommit:
		if _, err := d.warmer.commit(entry); err != nil {
			return "", err
		}
		return d.put(&entry.Record)
	case DeleteSubscription:
		return d.remove(entry.Name), nil
	case SyncCommit:
		return "", d.sync(entry)
	case Pause, Resume:
		return d.pause(entry.Name, entry.Kind == Pause), nil
	case Document:
		return d.retry(entry), nil
	case SetPriority:
		if _, exists := d.Text(entry.Name); !exists {
			return NotFound, nil
		}
		return Replaced, nil
	case PutEntry:
		_, existed := d.tables.Entry(entry.Name, entry.Key)
		return creation(existed), d.tables.PutEntry(entry.Name, entry.Key, entry.Body)
	case DeleteEntry:
		return deletion(d.tables.DeleteEntry(entry.Name, entry.Key)), nil
	case DeleteTable:
		return deletion(d.tables.DeleteTable(entry.Name)), nil
	case ChangeTable:
		return changeTable(d.tables, &entry.Record)
	case MoveCursor:
		return "", d.cursors.move(entry.Name, entry.Token, codec.NewReader(entry.Body))
	case SetLimits:
		d.tables.SetLimits(entry.Limits)
	}
	return "", nil
}

// put leaves what it has compiled in the record, for the partitions.
func (d *Directory) put(record *Record) (Outcome, error) {
	name, text := record.Name, string(record.Body)
	old, existed := d.Text(name)
	if existed && old == text {
		return Unchanged, nil
	}
	compiled, err := record.Compile(&d.compiler)
	if err != nil {
		return "", err
	}
	record.Compiled = compiled
	if err := addReader(d.readers, name, compiled); err != nil {
		return "", err
	}
	for _, table := range warm.TiesOf(compiled).Changes {
		d.written[table] = true
	}
	d.versions.add(name, Version{Text: text, IsWarm: record.Kind == WarmCommit}, d.position)
	return creation(existed), nil
}

func (d *Directory) remove(name string) Outcome {
	Forget(d.tables, name)
	d.readers.Remove(name)
	_, existed := d.Text(name)
	if existed {
		d.versions.add(name, Version{}, d.position)
	}
	return deletion(existed)
}

// Admit fails for a batch that would be refused if it came now.
func (d *Directory) Admit(batch *Batch) error { return batch.Admit(d.readers) }

// sync leaves what it has changed in the entry.
func (d *Directory) sync(entry *Entry) error {
	batch, err := d.warmer.commitBatch(entry)
	if err == nil {
		err = d.Admit(batch)
	}
	if err != nil {
		return err
	}
	batch.MakeWay(d.readers)
	for _, r := range batch.Records {
		var outcome Outcome
		if r.Kind == DeleteSubscription {
			outcome = d.remove(r.Name)
		} else {
			outcome, _ = d.put(&r) // It has been admitted.
		}
		if outcome != Unchanged && outcome != NotFound {
			entry.Changes = append(entry.Changes, Change{Record{Kind: r.Kind, Name: r.Name, Key: r.Key}, outcome})
		}
	}
	return nil
}

// pause notes it also for a name that is not there, as the lanes do, which cannot tell.
func (d *Directory) pause(name string, isPaused bool) Outcome {
	was := d.tables.IsPaused(name)
	d.tables.SetPaused(name, isPaused)
	switch _, exists := d.Text(name); {
	case !exists:
		return NotFound
	case was == isPaused:
		return Unchanged
	case isPaused:
		return Paused
	}
	return Resumed
}

func (d *Directory) retry(document *Entry) Outcome {
	if !document.IsRetry() {
		return ""
	}
	if isFirst := d.tables.NoteRetry(document.Key); !isFirst {
		return Unchanged
	}
	return Retried
}

// Snapshot returns all of the directory's state but its position.
func (d *Directory) Snapshot() []byte {
	w := codec.Writer{Bytes: d.warmer.AppendSnapshot(nil)}
	w.Blob(d.tables.AppendSnapshot(nil))
	w.Int(d.now.Unix())
	w.Int(int64(d.now.Nanosecond()))
	w.Count(len(d.written))
	for _, table := range slices.Sorted(maps.Keys(d.written)) {
		w.String(table)
	}
	w.Count(d.Count())
	d.versions.current.Scan(func(name string, v Version) bool {
		_, isReader := d.readers.Status(name)
		w.String(name)
		w.String(v.Text)
		v.write(&w)
		w.Bool(isReader)
		return true
	})
	d.cursors.write(&w)
	d.versions.writeEarlier(&w)
	return w.Bytes
}

// RestoreDirectory returns the directory whose snapshot was taken at a position.
func RestoreDirectory(snapshot []byte, at wire.Position) (d *Directory, err error) {
	d = NewDirectory()
	if d.warmer, snapshot, err = CutWarmer(snapshot); err != nil {
		return nil, err
	}
	r := codec.NewReader(snapshot)
	if d.tables, err = core.Restore(r.Blob(), core.Config{}); err != nil {
		return nil, err
	}
	d.position, d.now = at, time.Unix(r.Int(), r.Int()).UTC()
	for range r.Count() {
		d.written[r.String()] = true
	}
	for range r.Count() {
		name, v, isReader := r.String(), readVersion(r.String(), r), r.Bool()
		d.versions.current.Set(name, v)
		if isReader {
			d.restoreReader(name, v.Text, r)
		}
	}
	d.cursors.read(r)
	d.versions.readEarlier(r)
	if r.Err() != nil {
		return nil, fmt.Errorf("%w: %w", core.ErrDamagedSnapshot, r.Err())
	}
	return d, nil
}

func (d *Directory) restoreReader(name, text string, r *codec.Reader) {
	compiled, err := d.compiler.ParseOne(name, text)
	if err = cmp.Or(err, addReader(d.readers, name, compiled)); err != nil {
		r.Fail(err)
	}
}

// Directory returns what a directory would know at the machine's position.
func (m *Machine) Directory(at wire.Position, stateTables []string) (*Directory, error) {
	d := NewDirectory()
	for _, table := range stateTables {
		d.written[table] = true
	}
	d.warmer, d.now = m.warmer, m.engine.Now()
	for _, name := range m.engine.Subscriptions("", math.MaxInt32) {
		status, _ := m.engine.Status(name)
		if _, err := d.put(&Record{Name: name, Body: []byte(status.Text)}); err != nil {
			return nil, err
		}
	}
	d.position = at // Only now, as it is not known when the subscriptions were added.
	return d, CopyTables(m.engine, d.tables)
}
