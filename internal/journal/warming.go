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

	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/engine"
	"github.com/exmlql/exmlqld/internal/codec"
	"github.com/exmlql/exmlqld/internal/stream"
	"github.com/exmlql/exmlqld/internal/warm"
)

// A warm start that is not committed within these is dropped, as its writer may have died.
const (
	warmingPatience = 2 * time.Minute
	backlogBytes    = 256 << 20
	// backlogOverhead is about what an entry takes beyond its body.
	backlogOverhead = 256
)

var errWarmingDropped = errors.New("the warm start was overtaken by another or by too many documents, and nothing has changed; try again")

// A warming is a warm start under way. Its WarmState records carry a saved run as it stood at the
// WarmBegin. Documents go on arriving while those are written, so the machine keeps them, and at the
// WarmCommit gives them to the run. So the outcome needs nothing of the log before the WarmBegin.
type warming struct {
	id    string
	began time.Time
	saved []byte

	backlog []stream.Message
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
	case WarmBegin, WarmCommit:
	default:
		w.keep(entry.message)
	}
	return w.bytes <= backlogBytes && entry.Time.Sub(w.began) <= warmingPatience
}

func (w *warming) keep(message stream.Message) {
	w.backlog = append(w.backlog, message)
	w.bytes += len(message.Data) + backlogOverhead
}

func (m *Machine) commitWarming(commit *Entry) (Outcome, error) {
	w := m.warming
	if w == nil || w.id != commit.Key {
		return "", errWarmingDropped
	}
	m.warming = nil
	old, existed := m.engine.Status(commit.Name)
	if existed && old.Text == string(commit.Body) {
		return Unchanged, nil
	}
	exported, err := w.catchUp(commit.Name, m.engine.Now())
	if err != nil {
		return "", err
	}
	return creation(existed), warm.Adopt(m.engine, exported)
}

// catchUp brings the run to the present, and exports its subscription.
func (w *warming) catchUp(name string, now time.Time) ([]byte, error) {
	run, err := warm.Resume(w.saved)
	if err != nil {
		return nil, err
	}
	scratch := &Machine{engine: run.Scratch()}
	for _, message := range w.backlog {
		entry, err := Decode(message)
		if err != nil {
			return nil, err
		}
		if !entry.Kind.IsOfSubscription() || entry.Name != name {
			_, _ = scratch.Apply(&entry) // a refused command changes nothing here either
		}
	}
	scratch.engine.Advance(now)
	return run.Export()
}

// IsOfSubscription reports whether the Name of such a record is a subscription's.
func (k Kind) IsOfSubscription() bool {
	return k == PutSubscription || k == DeleteSubscription || k == SetPriority || k.IsOfWarmStart()
}

// IsOfWarmStart reports whether such a record is part of a warm start.
func (k Kind) IsOfWarmStart() bool { return k == WarmBegin || k == WarmState || k == WarmCommit }

// warmingMagic begins a snapshot that was taken during a warm start. The length and the checksum
// of the warming follow, then the warming, and then the engine's snapshot.
const warmingMagic = "EXMLQLWARMING1"

// AppendSnapshot appends all of the machine's state to dst. Outside a warm start, that is the engine's snapshot.
func (m *Machine) AppendSnapshot(dst []byte) []byte {
	if m.warming != nil {
		body := m.warming.encode()
		dst = binary.BigEndian.AppendUint64(append(dst, warmingMagic...), uint64(len(body)))
		dst = append(binary.BigEndian.AppendUint32(dst, crc32.ChecksumIEEE(body)), body...)
	}
	return m.engine.AppendSnapshot(dst)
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

// cutWarming takes the warming, if there is one, from the front of a snapshot.
func cutWarming(snapshot []byte) (w *warming, rest []byte, err error) {
	const head = 8 + crc32.Size
	framed, found := bytes.CutPrefix(snapshot, []byte(warmingMagic))
	if !found {
		return nil, snapshot, nil
	}
	if len(framed) >= head && binary.BigEndian.Uint64(framed) <= uint64(len(framed)-head) {
		end := head + binary.BigEndian.Uint64(framed)
		if body := framed[head:end]; crc32.ChecksumIEEE(body) == binary.BigEndian.Uint32(framed[8:]) {
			return decodeWarming(codec.NewReader(bytes.Clone(body))), framed[end:], nil
		}
	}
	return nil, nil, fmt.Errorf("%w: its warm start fails the checksum", engine.ErrDamagedSnapshot)
}

func decodeWarming(r *codec.Reader) *warming {
	w := &warming{id: r.String(), began: time.Unix(0, r.Int()).UTC(), saved: slices.Clip(r.Blob())}
	for r.Bool() {
		position := stream.Position{Sequence: r.Uint(), Time: time.Unix(0, r.Int()).UTC()}
		message := stream.Message{Position: position, Subject: r.String(), Data: r.Blob(), Header: nats.Header{}}
		for r.Bool() {
			message.Header.Add(r.String(), r.String())
		}
		w.keep(message)
	}
	return w
}
