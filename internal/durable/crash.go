package durable

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/journal"
)

const (
	// markFile exists while a server runs. During a recovery it names the entry that is being handled.
	markFile    = "running"
	markBytes   = 16
	historyFile = "crashes.json"
	// fatalDeaths is how often the process dies on an entry before that is set aside.
	fatalDeaths = 3
)

// CrashRecord finds the input entries that kill the process. Marking every entry would cost a
// system call each, so only the recovery from a crash does, and that crash counts as the first death.
// The zero value keeps no record.
type CrashRecord struct {
	dir     string
	mark    *os.File
	crashed bool // the last run did not stop cleanly
	history crashHistory
	// turn lets one machine at a time handle a suspect, so that a death is blamed on the right entry.
	turn sync.Mutex
}

type crashHistory struct {
	Suspect  wire.Position   `json:"suspect"`
	Deaths   int             `json:"deaths"`
	SetAside []wire.Position `json:"set_aside"`
}

// OpenCrashRecord counts the last run's death, if there was one, and notes that this run has begun.
func OpenCrashRecord(dir string, logger zerolog.Logger) (*CrashRecord, error) {
	c := &CrashRecord{dir: dir}
	if text, err := os.ReadFile(filepath.Join(dir, historyFile)); err == nil {
		if err := json.Unmarshal(text, &c.history); err != nil {
			logger.Warn().Err(err).Str("file", historyFile).Msg("ignoring a damaged record of crashes")
			c.history = crashHistory{}
		}
	}
	mark, err := os.ReadFile(filepath.Join(dir, markFile))
	c.crashed = !errors.Is(err, fs.ErrNotExist)
	if c.crashed {
		logger.Warn().Msg("the last run did not stop cleanly")
	}
	if entry := decodeMark(mark); entry.Sequence > 0 {
		if err := c.countDeath(entry, logger); err != nil {
			return nil, err
		}
	}
	c.mark, err = os.Create(filepath.Join(dir, markFile))
	return c, err
}

func (c *CrashRecord) countDeath(entry wire.Position, logger zerolog.Logger) error {
	h := &c.history
	if !h.Suspect.Equal(entry) {
		h.Suspect, h.Deaths = entry, 1
	}
	h.Deaths++
	logger.Warn().Uint64("sequence", entry.Sequence).Int("deaths", h.Deaths).Msg("the process died while it handled a log entry")
	if h.Deaths >= fatalDeaths {
		*h = crashHistory{SetAside: append(h.SetAside, entry)}
	}
	return c.save()
}

func (c *CrashRecord) save() error {
	text, err := json.Marshal(c.history)
	if err != nil {
		return err
	}
	path := filepath.Join(c.dir, historyFile)
	if err := os.WriteFile(path+".new", text, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// FatalCause says why an entry is set aside.
func FatalCause(kind journal.Kind) string {
	return fmt.Sprintf("the server died %d times while it handled this log entry (%s)", fatalDeaths, kind)
}

// HasCrashed reports whether the entries that the last run may have had are suspects.
func (c *CrashRecord) HasCrashed() bool { return c.crashed }

// Fatal lists the entries that are to be set aside.
func (c *CrashRecord) Fatal() []wire.Position { return c.history.SetAside }

// IsFatal reports whether an entry is to be set aside.
func (c *CrashRecord) IsFatal(entry wire.Position) bool {
	return slices.ContainsFunc(c.history.SetAside, entry.Equal)
}

// Suspect blames a death on an entry until Acquit. That must not be deferred, as a panic has to leave the mark.
func (c *CrashRecord) Suspect(entry wire.Position) {
	c.turn.Lock()
	c.note(entry)
}

// Acquit follows each Suspect.
func (c *CrashRecord) Acquit() {
	c.note(wire.Position{})
	c.turn.Unlock()
}

func (c *CrashRecord) note(entry wire.Position) {
	var mark [markBytes]byte
	binary.BigEndian.PutUint64(mark[:], entry.Sequence)
	binary.BigEndian.PutUint64(mark[8:], uint64(entry.Time.UnixNano()))
	_, _ = c.mark.WriteAt(mark[:], 0) // a disk that fails here must not stop the recovery
}

func decodeMark(mark []byte) wire.Position {
	if len(mark) != markBytes {
		return wire.Position{}
	}
	nanoseconds := int64(binary.BigEndian.Uint64(mark[8:]))
	return wire.Position{Sequence: binary.BigEndian.Uint64(mark), Time: time.Unix(0, nanoseconds).UTC()}
}

// Recovered clears the suspect, which has been handled after all.
func (c *CrashRecord) Recovered() error {
	if c.history.Deaths == 0 {
		return nil
	}
	c.history.Suspect, c.history.Deaths = wire.Position{}, 0
	return c.save()
}

// Close notes a clean stop.
func (c *CrashRecord) Close() {
	// If either fails, the next start only takes more care than it needs to.
	_ = c.mark.Close()
	_ = os.Remove(c.mark.Name())
}
