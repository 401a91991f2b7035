package sitenet

import (
	"errors"
	"hash/crc32"
	"maps"
	"time"

	"github.com/exmlql/exmlqld/internal/base/codec"
)

// NATS drops a connection whose pings wait behind a long message. So on a thin link a frame crosses in pieces,
// each of which takes well under a second and is confirmed before the next.

const (
	leastPieceBytes, mostPieceBytes = 1 << 10, 256 << 10
	// pieceMark begins a piece, and no frame.
	pieceMark = 0
)

// errPieceLost makes the sender begin the frame again.
var errPieceLost = errors.New("a piece of the frame is missing")

// A pace is what a sender has learnt of its link.
type pace struct {
	pieceBytes int
	// latency is the shortest round trip since the last loss, and roundTrip the latest.
	latency, roundTrip time.Duration
}

func (p *pace) size() int { return max(p.pieceBytes, leastPieceBytes) }

func (p *pace) crossed(bytes int, took time.Duration) {
	if p.roundTrip = took; p.latency == 0 || took < p.latency {
		p.latency = took
	}
	switch {
	case took > 4*p.latency+time.Second:
		p.pieceBytes = p.size() / 2
	case took < 2*p.latency+250*time.Millisecond && bytes >= p.size()/2:
		p.pieceBytes = min(2*p.size(), mostPieceBytes)
	}
}

func (p *pace) lost() { p.pieceBytes, p.latency = 0, 0 }

// cutPiece returns the message for a frame's bytes from one place up to another. Sum is the frame's checksum.
func cutPiece(frame []byte, sum uint32, from, to int) []byte {
	if to-from == len(frame) {
		return frame
	}
	w := codec.Writer{Bytes: []byte{pieceMark}}
	w.Uint(uint64(sum))
	w.Uint(uint64(from))
	w.Bool(to == len(frame))
	w.Blob(frame[from:to])
	return w.Bytes
}

// An assembly has the frame that each sender is in the middle of.
type assembly map[string]partFrame

type partFrame struct {
	sum   uint64
	bytes []byte
	at    time.Time
}

// take returns the frame that a message is or completes, or nil. A piece may come twice.
func (a assembly) take(sender string, message []byte) ([]byte, error) {
	if len(message) == 0 || message[0] != pieceMark {
		delete(a, sender)
		return message, nil
	}
	r, part := codec.NewReader(message[1:]), a[sender]
	sum, from, isLast, piece := r.Uint(), r.Uint(), r.Bool(), r.Blob()
	if from == 0 {
		part = partFrame{sum: sum}
		maps.DeleteFunc(a, func(_ string, p partFrame) bool { return time.Since(p.at) > longestWait })
	}
	if r.Err() != nil || sum != part.sum || from > uint64(len(part.bytes)) || from > largestFrame {
		return nil, errPieceLost
	}
	part.bytes, part.at = append(part.bytes[:from], piece...), time.Now()
	if a[sender] = part; !isLast {
		return nil, nil
	}
	if uint64(crc32.ChecksumIEEE(part.bytes)) != sum {
		return nil, errPieceLost
	}
	return part.bytes, nil
}
