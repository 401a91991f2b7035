package site

import (
	"bytes"
	"encoding/gob"
	"fmt"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
)

// snapshotFormat is a snapshot's first byte. The rest is the state, by the names of its fields.
const snapshotFormat = 1

// Snapshot returns the site's state. The outputs so far must be stored before it is.
func (s *Site) Snapshot() ([]byte, error) {
	for _, d := range s.Detectors {
		if d.engine != nil {
			d.Snapshot = d.engine.AppendSnapshot(nil)
		}
	}
	buffer := bytes.NewBuffer([]byte{snapshotFormat})
	err := gob.NewEncoder(buffer).Encode(&s.state)
	for _, d := range s.Detectors {
		d.Snapshot = nil
	}
	return buffer.Bytes(), err
}

// Restore returns the site that a snapshot holds.
func Restore(snapshot []byte) (*Site, error) {
	if len(snapshot) == 0 {
		return nil, fmt.Errorf("%w: it is empty", core.ErrDamagedSnapshot)
	} else if snapshot[0] != snapshotFormat {
		return nil, fmt.Errorf("the snapshot has format %d, %w", snapshot[0], wire.ErrNewerFormat)
	}
	s := &Site{}
	if err := gob.NewDecoder(bytes.NewReader(snapshot[1:])).Decode(&s.state); err != nil {
		return nil, fmt.Errorf("%w: %w", core.ErrDamagedSnapshot, err)
	}
	for _, d := range s.Detectors {
		if d.Snapshot == nil {
			continue
		}
		var err error
		if d.engine, err = core.Restore(d.Snapshot, s.configFor(d)); err != nil {
			return nil, fmt.Errorf("detector %s: %w", d.ID, err)
		}
		d.Snapshot = nil
	}
	s.sieve.replace(s.demands())
	return s, nil
}
