package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"

	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/stream"
)

// A snapshot is stored as chunks and then a manifest, so one that was cut short is never seen.
const (
	processorPrefix = wire.StatePrefix + "0."
	chunkToken      = "chunk"
	manifestToken   = "snapshot"
	checksumHeader  = "Exmlql-Checksum"
	snapshotFormat  = "1"
	chunkBytes      = 512 << 10
)

// manifest describes a stored snapshot.
type manifest struct {
	// Log is the last entry that the engine had handled. All that it and earlier ones caused is stored, up to Out.
	Log stream.Position `json:"log"`
	Out uint64          `json:"out"`
	// Chunks are sequences of the state stream.
	Chunks []uint64 `json:"chunks"`
	Bytes  int      `json:"bytes"`
}

// snapshotStore keeps snapshots in the state stream.
type snapshotStore struct {
	stream.Stream
	link *link
	// prefix begins the subjects of one series of snapshots.
	prefix string
}

func newSnapshotStore(l *link) snapshotStore {
	return snapshotStore{l.stream(wire.StateStream), l, processorPrefix}
}

func (s snapshotStore) under(prefix string) snapshotStore {
	s.prefix = prefix
	return s
}

func (s snapshotStore) trimBelow(ctx context.Context, sequence uint64) error {
	return s.TrimSubjects(ctx, s.prefix+"*", sequence)
}

// save stores data, and returns m with its place filled in.
func (s snapshotStore) save(ctx context.Context, m manifest, data []byte) (manifest, error) {
	m.Bytes = len(data)
	for chunk := range slices.Chunk(data, min(chunkBytes, int(s.Conn.MaxPayload()/2)+1)) {
		sequence, err := s.put(ctx, s.prefix+chunkToken, chunk)
		if err != nil {
			s.discard(ctx, m.Chunks)
			return m, err
		}
		m.Chunks = append(m.Chunks, sequence)
	}
	text, err := json.Marshal(m)
	if err == nil {
		_, err = s.put(ctx, s.prefix+manifestToken, text)
	}
	return m, err
}

// discard frees the room of a snapshot that failed. What it cannot remove goes with the next trim.
func (s snapshotStore) discard(ctx context.Context, chunks []uint64) {
	for _, sequence := range chunks {
		if s.Remove(ctx, sequence) != nil {
			return
		}
	}
}

func (s snapshotStore) put(ctx context.Context, subject string, data []byte) (uint64, error) {
	ctx, cancel := s.link.attempt(ctx)
	defer cancel()
	header := nats.Header{wire.Format: {snapshotFormat}, checksumHeader: {checksum(data)}}
	ack, err := s.link.js.PublishMsg(ctx, &nats.Msg{Subject: subject, Header: header, Data: data})
	if err != nil {
		return 0, err
	}
	return ack.Sequence, nil
}

func checksum(data []byte) string { return strconv.FormatUint(uint64(crc32.ChecksumIEEE(data)), 16) }

func isIntact(message stream.Message) bool {
	return message.Header.Get(checksumHeader) == checksum(message.Data)
}

// manifests returns the readable ones, newest first, and counts the others.
func (s snapshotStore) manifests(ctx context.Context) (found []manifest, damaged int, err error) {
	for sequence := uint64(1); ; {
		message, err := s.Next(ctx, sequence, s.prefix+manifestToken)
		if errors.Is(err, stream.ErrNoMessage) {
			slices.Reverse(found)
			return found, damaged, nil
		} else if err != nil {
			return nil, 0, err
		}
		sequence = message.Sequence + 1
		var m manifest
		switch format := message.Header.Get(wire.Format); {
		case format == "": // a stray acknowledgement
		case format != snapshotFormat:
			return nil, 0, fmt.Errorf("a snapshot has format %s, %w", format, journal.ErrNewerFormat)
		case !isIntact(message) || json.Unmarshal(message.Data, &m) != nil || len(m.Chunks) == 0:
			damaged++
		default:
			found = append(found, m)
		}
	}
}

// load returns a snapshot's bytes. The error for a damaged one matches core.ErrDamagedSnapshot.
func (s snapshotStore) load(ctx context.Context, m manifest) ([]byte, error) {
	data := make([]byte, 0, m.Bytes)
	for _, sequence := range m.Chunks {
		switch chunk, err := s.Get(ctx, sequence); {
		case errors.Is(err, stream.ErrNoMessage) || err == nil && !isIntact(chunk):
			return nil, fmt.Errorf("%w: message %d of %s is missing or fails its checksum", core.ErrDamagedSnapshot, sequence, s.Name)
		case err != nil:
			return nil, err
		default:
			data = append(data, chunk.Data...)
		}
	}
	return data, nil
}
