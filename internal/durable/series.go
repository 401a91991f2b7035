package durable

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"
	"strconv"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/durable/stream"
)

// A snapshot is stored as chunks and then a manifest, so one that was cut short is never seen.
const (
	chunkToken    = "chunk"
	manifestToken = "snapshot"
	chunkBytes    = 512 << 10
	// ChecksumHeader is on every chunk and manifest.
	ChecksumHeader = "Exmlql-Checksum"
)

// ErrOvertaken says that another process has added to a series meanwhile.
var ErrOvertaken = errors.New("another node has stored a later snapshot")

// Manifest describes a stored snapshot.
type Manifest struct {
	// Log is the input entry after which the machine goes on. Foremost is a later one that a part of it has had.
	Log      wire.Position `json:"log"`
	Foremost wire.Position `json:"foremost,omitzero"`
	// Out is the end of the output stream when all that came before the snapshot was stored, and OutTime when that was.
	Out     uint64    `json:"out"`
	OutTime time.Time `json:"out_time,omitzero"`
	// Since is a place in the output stream up to which there is nothing that the machine will send again.
	Since uint64 `json:"since"`
	// Chunks are sequences of the state stream.
	Chunks []uint64 `json:"chunks"`
	Bytes  int      `json:"bytes"`

	sequence uint64
}

// Series is the snapshots of one machine, in the state stream. It is for one goroutine.
type Series struct {
	link   *Link
	state  stream.Stream
	prefix string

	// What Recover has found: the last message on the manifests' subject, the snapshot
	// that the machine comes from, and those that are of no use.
	last     uint64
	fallback Manifest
	useless  []Manifest
}

// Series returns the series whose subjects begin with wire.StatePrefix and a name.
func (l *Link) Series(name string) *Series {
	return &Series{link: l, state: l.Stream(wire.StateStream), prefix: wire.StatePrefix + name + "."}
}

// Add stores a snapshot that follows the one recovered or last added, and then keeps just these two.
// Since a manifest is stored only directly after the one that its writer knows, no stale writer can replace later ones.
func (s *Series) Add(ctx context.Context, m Manifest, data []byte) (Manifest, error) {
	return s.AddFrom(ctx, m, writing(data))
}

func writing(data []byte) func(io.Writer) error {
	return func(to io.Writer) error {
		_, err := to.Write(data)
		return err
	}
}

// AddFrom is Add for a snapshot that is stored as it is written.
func (s *Series) AddFrom(ctx context.Context, m Manifest, write func(io.Writer) error) (Manifest, error) {
	m, err := s.save(ctx, m, write, jetstream.WithExpectLastSequencePerSubject(s.last))
	if IsRefusal(err, natsserver.JSStreamWrongLastSequenceErrF, natsserver.JSStreamWrongLastSequenceConstantErr) {
		return m, cmp.Or(s.passStray(ctx), ErrOvertaken)
	} else if err != nil {
		return m, err
	}
	// The next snapshot makes up for a failure to trim.
	ctx, cancel := context.WithTimeout(ctx, AttemptTimeout)
	defer cancel()
	for _, useless := range s.useless {
		_ = s.state.Remove(ctx, useless.sequence)
	}
	if len(s.fallback.Chunks) > 0 {
		_ = s.state.TrimSubjects(ctx, s.prefix+"*", s.fallback.Chunks[0])
	}
	s.last, s.fallback, s.useless = m.sequence, m, nil
	return m, nil
}

// Extend lets Add follow the newest snapshot, without a recovery. It returns that one's manifest, if there is one.
func (s *Series) Extend(ctx context.Context) (newest Manifest, err error) {
	manifests, last, err := s.list(ctx)
	if i := slices.IndexFunc(manifests, func(m Manifest) bool { return len(m.Chunks) > 0 }); i >= 0 {
		newest = manifests[i]
	}
	s.last, s.fallback = last, newest
	return newest, err
}

// passStray returns ErrNotYet if the guard has failed only because of a stray acknowledgement.
func (s *Series) passStray(ctx context.Context) error {
	for {
		message, err := s.state.Next(ctx, s.last+1, s.prefix+manifestToken)
		switch {
		case errors.Is(err, stream.ErrNoMessage):
			return ErrNotYet
		case err != nil || message.IsOwn() && s.link.IsShared:
			return err
		}
		s.last = message.Sequence
	}
}

// Save stores a snapshot beside any others.
func (s *Series) Save(ctx context.Context, m Manifest, data []byte) (Manifest, error) {
	return s.save(ctx, m, writing(data))
}

// writerFunc makes a function an io.Writer.
type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

func (s *Series) save(ctx context.Context, m Manifest, write func(io.Writer) error, guard ...jetstream.PublishOpt) (Manifest, error) {
	m.Chunks, m.Bytes = nil, 0
	size := min(chunkBytes, int(s.link.Conn.MaxPayload()/2)+1)
	chunks := bufio.NewWriterSize(writerFunc(func(data []byte) (int, error) {
		for chunk := range slices.Chunk(data, size) {
			sequence, err := s.put(ctx, chunkToken, chunk)
			if err != nil {
				return 0, err
			}
			m.Chunks, m.Bytes = append(m.Chunks, sequence), m.Bytes+len(chunk)
		}
		return len(data), nil
	}), size)
	if err := cmp.Or(write(chunks), chunks.Flush()); err != nil {
		s.discard(ctx, m.Chunks)
		return m, err
	}
	text, err := json.Marshal(m)
	if err == nil {
		m.sequence, err = s.put(ctx, manifestToken, text, guard...)
	}
	if err == nil {
		err = s.link.Flush(wire.StateStream)
	}
	return m, err
}

// discard frees the room of a snapshot that failed. What it cannot remove goes with the next trim.
func (s *Series) discard(ctx context.Context, chunks []uint64) {
	for _, sequence := range chunks {
		if s.state.Remove(ctx, sequence) != nil {
			return
		}
	}
}

// discardUnfinished frees the chunks after the last manifest. Otherwise a server that dies during each snapshot would fill its disk.
func (s *Series) discardUnfinished(ctx context.Context) {
	const mayBeAtWork = 5 * time.Minute // Another node may still be storing them.
	ctx, cancel := s.link.Attempt(ctx)
	defer cancel()
	last, err := s.state.LastOn(ctx, s.prefix+chunkToken)
	if err != nil || last.Sequence < s.last {
		return
	}
	var chunks []uint64
	_, _ = s.state.ReadHeaders(ctx, s.last+1, last.Sequence, func(m wire.Message) error { // What it misses goes with the next trim.
		if m.Subject == last.Subject && (!s.link.IsShared || time.Since(m.Time) > mayBeAtWork) {
			chunks = append(chunks, m.Sequence)
		}
		return nil
	})
	s.discard(ctx, chunks)
}

// Delete removes the whole series.
func (s *Series) Delete(ctx context.Context) error {
	return s.state.TrimSubjects(ctx, s.prefix+">", math.MaxInt64)
}

func (s *Series) put(ctx context.Context, token string, data []byte, guard ...jetstream.PublishOpt) (uint64, error) {
	ctx, cancel := s.link.Attempt(ctx)
	defer cancel()
	message := wire.OwnMessage(s.prefix+token, data)
	message.Header.Set(ChecksumHeader, checksum(data))
	return s.link.Put(ctx, message, guard...)
}

func checksum(data []byte) string { return strconv.FormatUint(uint64(crc32.ChecksumIEEE(data)), 16) }

func isIntact(message wire.Message) bool {
	return message.Header.Get(ChecksumHeader) == checksum(message.Data)
}

// Manifests returns the readable ones, newest first.
func (s *Series) Manifests(ctx context.Context) ([]Manifest, error) {
	found, _, err := s.list(ctx)
	return slices.DeleteFunc(found, func(m Manifest) bool { return len(m.Chunks) == 0 }), err
}

// list gives a damaged manifest as one with no chunks.
func (s *Series) list(ctx context.Context) (found []Manifest, last uint64, err error) {
	for {
		message, err := s.state.Next(ctx, last+1, s.prefix+manifestToken)
		if errors.Is(err, stream.ErrNoMessage) {
			slices.Reverse(found)
			return found, last, nil
		} else if err != nil {
			return nil, 0, err
		}
		last = message.Sequence
		if !message.IsOwn() {
			continue
		}
		if err := message.CheckFormat(); err != nil {
			return nil, 0, err
		}
		var m Manifest
		if !isIntact(message) || json.Unmarshal(message.Data, &m) != nil {
			m = Manifest{}
		}
		m.sequence = last
		found = append(found, m)
	}
}

// Load returns a snapshot's bytes. The error for a damaged one matches core.ErrDamagedSnapshot.
func (s *Series) Load(ctx context.Context, m Manifest) ([]byte, error) {
	data := make([]byte, 0, m.Bytes)
	for _, sequence := range m.Chunks {
		chunk, err := s.state.Get(ctx, sequence)
		if errors.Is(err, stream.ErrNoMessage) || err == nil && !isIntact(chunk) {
			return nil, fmt.Errorf("%w: message %d of %s is missing or fails its checksum", core.ErrDamagedSnapshot, sequence, s.state.Name)
		} else if err != nil {
			return nil, err
		}
		data = append(data, chunk.Data...)
	}
	return data, nil
}

// Needs says from where on a recovery may read.
type Needs struct {
	// Input is an entry and Output a place in the outputs, for a recovery from either snapshot. NewestOutput is for the newer alone.
	Input, Output, NewestOutput uint64
}

// Needs returns what must be kept of a machine's streams.
func (s *Series) Needs(ctx context.Context) (Needs, error) {
	manifests, err := s.Manifests(ctx)
	manifests = append(manifests, Manifest{}, Manifest{}) // With fewer, it may have to start from the beginning.
	newest, older := manifests[0], manifests[1]
	return Needs{min(newest.Log.Sequence, older.Log.Sequence), min(newest.Since, older.Since), newest.Since}, err
}
