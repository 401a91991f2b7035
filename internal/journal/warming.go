package journal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"time"

	"github.com/exmlql/exmlqld/internal/base/codec"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/core/warm"
)

// A warm start that is not committed within these is dropped, as its writer may have died.
const (
	warmingPatience = 2 * time.Minute
	backlogBytes    = 256 << 20
	// backlogOverhead is about what an entry takes beyond its body.
	backlogOverhead = 256
)

// ErrOvertaken refuses the commit of a warm start, or of a batch, that has been dropped.
var ErrOvertaken = errors.New("the warm start or sync was overtaken by another or by too many documents, and nothing has changed; try again")

// A warming is a warm start under way. Its WarmState records carry a saved run as it stood at the
// WarmBegin. Documents go on arriving while those are written, so the machine keeps them, and at the
// WarmCommit gives them to the run. So the outcome needs nothing of the log before the WarmBegin.
type warming struct {
	id    string
	began time.Time
	saved []byte

	backlog []wire.Message
	bytes   int
}

// follow takes each entry before the machine does, and reports whether the warm start can go on.
func (w *warming) follow(entry *Entry) bool {
	switch entry.Kind {
	case ResetClock:
		return false
	case WarmState:
		if entry.Key == w.id {
			w.saved = append(w.saved, entry.Body...)
		}
	case WarmCommit, SyncCommit:
	default:
		w.keep(entry.message)
	}
	return w.bytes <= backlogBytes && entry.Time.Sub(w.began) <= warmingPatience
}

func (w *warming) keep(message wire.Message) {
	w.backlog = append(w.backlog, message)
	w.bytes += len(message.Data) + backlogOverhead
}

// Warmer follows the warm starts of a log. What comes of one depends on the log alone, so all of a log's warmers agree.
type Warmer struct{ open *warming }

// IsOpen reports whether a warm start is under way. The warmer must then be given every entry, and otherwise each WarmBegin.
func (w *Warmer) IsOpen() bool { return w.open != nil }

func (w *Warmer) follow(entry *Entry) {
	if entry.Kind == WarmBegin {
		w.open = &warming{id: entry.Key, began: entry.Time}
	} else if w.open != nil && !w.open.follow(entry) {
		w.open = nil
	}
}

func (w *Warmer) commit(entry *Entry) (*warming, error) {
	committed := w.open
	if committed == nil || committed.id != entry.Key {
		return nil, ErrOvertaken
	}
	w.open = nil
	return committed, warm.Check(committed.saved)
}

// Follow takes an entry. If that commits a warm start, it returns what AdoptWarm needs, and if it commits a batch, that.
func (w *Warmer) Follow(entry *Entry) (state []byte, batch *Batch) {
	w.follow(entry)
	switch entry.Kind {
	case WarmCommit:
		if committed, err := w.commit(entry); err == nil {
			return committed.encode(), nil
		}
	case SyncCommit:
		batch, _ = w.commitBatch(entry)
	}
	return nil, batch
}

func (w *Warmer) commitBatch(entry *Entry) (*Batch, error) {
	committed, err := w.commit(entry)
	if err != nil {
		return nil, err
	}
	return committed.batch(entry.Body), nil
}

// AdoptWarm puts a subscription in force in an engine that has been advanced to its WarmCommit. An error changes nothing.
func AdoptWarm(live *core.Engine, name string, state []byte) error {
	return decodeWarming(codec.NewReader(state)).adopt(live, name)
}

func (w *warming) adopt(live *core.Engine, name string) error {
	run, err := w.catchUp(w.saved, func(other string) bool { return other == name }, live.Now())
	if err != nil {
		return err
	}
	exported, err := run.Export()
	if err != nil {
		return err
	}
	return warm.Adopt(live, exported)
}

func (m *Machine) commitWarming(commit *Entry) error {
	w, err := m.warmer.commit(commit)
	if old, _ := m.engine.Status(commit.Name); err != nil || old.Text == string(commit.Body) {
		return err
	}
	return w.adopt(m.engine, commit.Name)
}

// catchUp brings a saved run to the present, without the commands about the subscriptions that are warming up in it.
func (w *warming) catchUp(saved []byte, isWarming func(name string) bool, now time.Time) (*warm.Run, error) {
	run, err := warm.Resume(saved)
	if err != nil {
		return nil, err
	}
	scratch := &Machine{engine: run.Scratch()}
	for _, message := range w.backlog {
		entry, err := Decode(message)
		if err != nil {
			return nil, err
		}
		if !entry.Kind.IsOfSubscription() || !isWarming(entry.Name) {
			_ = scratch.Apply(&entry)
		}
	}
	scratch.engine.Advance(now)
	return run, nil
}

// IsOfSubscription reports whether the Name of such a record is a subscription's, or it is part of a batch.
func (k Kind) IsOfSubscription() bool {
	return k == PutSubscription || k == DeleteSubscription || k == SetPriority || k == Pause || k == Resume || k.IsOfWarmStart()
}

// IsOfWarmStart reports whether such a record is part of a warm start, or of a batch.
func (k Kind) IsOfWarmStart() bool {
	return k == WarmBegin || k == WarmState || k == WarmCommit || k == SyncCommit
}

// warmingMagic begins a snapshot that was taken during a warm start. The length and the checksum
// of the warming follow, then the warming, and then the engine's snapshot.
const warmingMagic = "EXMLQLWARMING1"

// AppendSnapshot appends all of the machine's state to dst. Outside a warm start, that is the engine's snapshot.
func (m *Machine) AppendSnapshot(dst []byte) []byte {
	return m.engine.AppendSnapshot(m.warmer.AppendSnapshot(dst))
}

// AppendSnapshot appends the warm start that is under way, if there is one, as the front of a snapshot.
func (w *Warmer) AppendSnapshot(dst []byte) []byte {
	if w.open != nil {
		body := w.open.encode()
		dst = binary.BigEndian.AppendUint64(append(dst, warmingMagic...), uint64(len(body)))
		dst = append(binary.BigEndian.AppendUint32(dst, crc32.ChecksumIEEE(body)), body...)
	}
	return dst
}

func (w *warming) encode() []byte {
	var out codec.Writer
	out.String(w.id)
	out.Int(w.began.UnixNano())
	out.Blob(w.saved)
	for _, message := range w.backlog {
		out.Bool(true)
		out.Uint(message.Sequence)
		out.Int(message.Time.UnixNano())
		out.String(message.Subject)
		out.Blob(message.Data)
		for _, name := range slices.Sorted(maps.Keys(message.Header)) {
			for _, value := range message.Header[name] {
				out.Bool(true)
				out.String(name)
				out.String(value)
			}
		}
		out.Bool(false)
	}
	out.Bool(false)
	return out.Bytes
}

// CutWarmer takes what a warmer has appended from the front of a snapshot.
func CutWarmer(snapshot []byte) (w Warmer, rest []byte, err error) {
	const head = 8 + crc32.Size
	framed, found := bytes.CutPrefix(snapshot, []byte(warmingMagic))
	if !found {
		return w, snapshot, nil
	}
	if len(framed) >= head && binary.BigEndian.Uint64(framed) <= uint64(len(framed)-head) {
		end := head + binary.BigEndian.Uint64(framed)
		if body := framed[head:end]; crc32.ChecksumIEEE(body) == binary.BigEndian.Uint32(framed[8:]) {
			return Warmer{decodeWarming(codec.NewReader(bytes.Clone(body)))}, framed[end:], nil
		}
	}
	return w, nil, fmt.Errorf("%w: its warm start fails the checksum", core.ErrDamagedSnapshot)
}

func decodeWarming(r *codec.Reader) *warming {
	w := &warming{id: r.String(), began: time.Unix(0, r.Int()).UTC(), saved: slices.Clip(r.Blob())}
	for r.Bool() {
		position := wire.Position{Sequence: r.Uint(), Time: time.Unix(0, r.Int()).UTC()}
		message := wire.Message{Position: position, Subject: r.String(), Data: r.Blob(), Header: wire.Header{}}
		for r.Bool() {
			name := r.String()
			message.Header[name] = append(message.Header[name], r.String())
		}
		w.keep(message)
	}
	return w
}
