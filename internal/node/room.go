package node

import (
	"cmp"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/exmlql/exmlqld/internal/node/intake"
)

// A shortage is something that a system can run out of.
type shortage int

const (
	ofDisk shortage = iota
	ofResults
	ofMemory
	ofOtherNode
	shortages
)

const logIsFull = "the log has reached --max-bytes, and cannot be trimmed until the engine catches up"

// room decides whether documents are taken. Ticks, commands and snapshots always are.
type room struct {
	maxBytes int64
	logger   zerolog.Logger
	// logBytes is the size of the log when it was last asked for, and what this node has added since.
	logBytes atomic.Int64
	// isRefusing says that the last documents did not fit in the log.
	isRefusing atomic.Bool
	lacks      [shortages]atomic.Pointer[string]
	// owesOutage is set from when documents are refused or held up until the log has a record that covers the end of that.
	owesOutage atomic.Bool
}

// set says why there is a shortage, or with "" that there is none.
func (r *room) set(s shortage, why string) {
	if why != "" {
		r.owesOutage.Store(true)
	}
	switch before := r.lacks[s].Swap(&why); {
	case why != "" && (before == nil || *before == ""):
		r.logger.Warn().Msg("refusing documents: " + why)
	case why == "" && before != nil && *before != "" && r.lack() == "":
		r.logger.Info().Msg("taking documents again")
	}
}

// shortOf returns the first of the shortages before one.
func (r *room) shortOf(before shortage) string {
	for s := range before {
		if r.isShortOf(s) {
			return *r.lacks[s].Load()
		}
	}
	return ""
}

func (r *room) isShortOf(s shortage) bool {
	why := r.lacks[s].Load()
	return why != nil && *why != ""
}

// lack says why documents are refused, if they are.
func (r *room) lack() string {
	if r.isLogFull() {
		return cmp.Or(r.shortOf(shortages), logIsFull)
	}
	return r.shortOf(shortages)
}

func (r *room) isLogFull() bool {
	bytes := r.logBytes.Load()
	return bytes >= r.maxBytes/64*63 || r.isRefusing.Load() && bytes > r.maxBytes/4*3
}

// forDocuments is the intake's Room.
func (r *room) forDocuments(bytes int) intake.Room {
	if why := r.shortOf(shortages); why != "" {
		return intake.Room{Lack: why}
	} else if int64(bytes) > r.maxBytes {
		return intake.Room{Lack: "the document is larger than --max-bytes"}
	}
	isFull := r.logBytes.Load()+int64(bytes) > r.maxBytes
	if wasFull := r.isRefusing.Swap(isFull); !isFull {
		return intake.Room{}
	} else if !wasFull {
		r.logger.Debug().Msg("holding documents up: " + logIsFull)
	}
	r.owesOutage.Store(true)
	return intake.Room{Lack: logIsFull, IsComing: true}
}
