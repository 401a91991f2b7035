package server

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/stream"
)

const (
	// markFile exists while a server runs. During a recovery it names the entry that is being handled.
	markFile    = "running"
	markBytes   = 16
	historyFile = "crashes.json"
	// fatalDeaths is how often the process dies on an entry before that is set aside.
	fatalDeaths = 3
)

// crashRecord finds the log entries that kill the process. Marking every entry would cost a
// system call each, so only the recovery from a crash does, and that crash counts as the first death.
type crashRecord struct {
	dir     string
	mark    *os.File // nil if there is no data folder
	crashed bool     // the last run did not stop cleanly
	history crashHistory
}

type crashHistory struct {
	Suspect  stream.Position   `json:"suspect"`
	Deaths   int               `json:"deaths"`
	SetAside []stream.Position `json:"set_aside"`
}

func openCrashRecord(dir string, logger zerolog.Logger) (*crashRecord, error) {
	c := &crashRecord{dir: dir}
	if text, err := os.ReadFile(filepath.Join(dir, historyFile)); err == nil {
		if err := json.Unmarshal(text, &c.history); err != nil {
			logger.Warn().Err(err).Str("file", historyFile).Msg("ignoring a damaged record of crashes")
			c.history = crashHistory{}
		}
	}
	mark, err := os.ReadFile(filepath.Join(dir, markFile))
	if c.crashed = !errors.Is(err, fs.ErrNotExist); c.crashed {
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

func (c *crashRecord) countDeath(entry stream.Position, logger zerolog.Logger) error {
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

func (c *crashRecord) save() error {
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

func fatalCause(kind journal.Kind) string {
	return fmt.Sprintf("the server died %d times while it handled this log entry (%s)", fatalDeaths, kind)
}

func (c *crashRecord) isFatal(entry stream.Position) bool {
	return slices.ContainsFunc(c.history.SetAside, entry.Equal)
}

// handling notes the entry that a death would now be blamed on. The zero position is none.
func (c *crashRecord) handling(entry stream.Position) {
	var mark [markBytes]byte
	binary.BigEndian.PutUint64(mark[:], entry.Sequence)
	binary.BigEndian.PutUint64(mark[8:], uint64(entry.Time.UnixNano()))
	_, _ = c.mark.WriteAt(mark[:], 0) // a disk that fails here must not stop the recovery
}

func decodeMark(mark []byte) stream.Position {
	if len(mark) != markBytes {
		return stream.Position{}
	}
	nanoseconds := int64(binary.BigEndian.Uint64(mark[8:]))
	return stream.Position{Sequence: binary.BigEndian.Uint64(mark), Time: time.Unix(0, nanoseconds).UTC()}
}

// recovered clears the suspect, which has been handled after all.
func (c *crashRecord) recovered() error {
	if c.history.Deaths == 0 {
		return nil
	}
	c.history.Suspect, c.history.Deaths = stream.Position{}, 0
	return c.save()
}

func (c *crashRecord) close() {
	// If either fails, the next start only takes more care than it needs to.
	_ = c.mark.Close()
	_ = os.Remove(c.mark.Name())
}
