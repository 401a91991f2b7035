package journal

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
)

// ChangeTable has a wire.TableChange as its body.
//
// The parts before the last wait in a table of their own, so every snapshot and copy of an engine has them. A table
// has one change in parts under way at a time. A later one takes its place, and so clears up after a writer that has died.
const ChangeTable Kind = "table.change"

// The keys of a waiting table are one of these and the entry's key, or else markKey for the part that is next.
const (
	toPut, toDelete = "+", "-"
	markKey         = "next"
)

var errOvertaken = errors.New("another change to the table has overtaken this one, and nothing of this one is in force; try again")

// IsOfTable reports whether the Name of such a record is a table's.
func (k Kind) IsOfTable() bool {
	return k == PutEntry || k == DeleteEntry || k == DeleteTable || k == ChangeTable
}

// TableChange reads the body of a ChangeTable.
func (r *Record) TableChange() (change wire.TableChange, err error) {
	err = json.Unmarshal(r.Body, &change)
	return change, err
}

// changeTable carries out a ChangeTable. If it is refused, the table stays as it was.
func changeTable(e *core.Engine, r *Record) (Outcome, error) {
	change, err := r.TableChange()
	if err != nil {
		return "", err
	}
	waiting, isInParts := wire.LoadingPrefix+r.Name, change.More || change.Part > 0
	if mark, _ := e.Entry(waiting, markKey); change.Part > 0 && !bytes.Equal(mark, markOf(change.ID, change.Part)) {
		return "", errOvertaken
	}
	err = CheckEntries(change.Entries, e.Limits())
	if isInParts && (change.Part == 0 || err != nil) {
		e.DeleteTable(waiting)
	}
	if err != nil {
		return "", err
	}
	defer e.SetLimits(e.Limits())
	e.SetLimits(withoutInputLimits(e.Limits()))
	if change.More {
		return Staged, stage(e, waiting, change)
	}
	outcome := creation(len(e.Keys(r.Name, "", 1)) > 0)
	if change.Replace {
		e.DeleteTable(r.Name)
	}
	if isInParts {
		change.Entries = append(unstage(e, waiting), change.Entries...)
	}
	for _, entry := range change.Entries {
		if entry.Delete {
			e.DeleteEntry(r.Name, entry.Key)
		} else {
			err = cmp.Or(err, e.PutEntry(r.Name, entry.Key, entry.Bytes()))
		}
	}
	return outcome, err
}

// withoutInputLimits lets what has passed once pass again, even if the limits have been lowered since.
func withoutInputLimits(l core.Limits) core.Limits {
	l.DocumentBytes, l.Depth, l.Attributes, l.EntityExpansion = math.MaxInt32, math.MaxInt32, math.MaxInt32, math.MaxInt32
	return l
}

// CheckEntries says why a table would refuse one of some entries, or returns nil.
func CheckEntries(entries []wire.EntryChange, limits core.Limits) error {
	checker := core.New(core.Config{Limits: limits})
	for _, entry := range entries {
		if entry.Delete {
			continue
		}
		if err := checker.PutEntry("checked", "", entry.Bytes()); err != nil {
			return fmt.Errorf("the entry %.80q: %w", entry.Key, err)
		}
	}
	return nil
}

func markOf(id string, part int) []byte {
	return fmt.Appendf(nil, `<next id="%x" part="%d"/>`, id, part)
}

func stage(e *core.Engine, waiting string, change wire.TableChange) (err error) {
	for _, entry := range change.Entries {
		if entry.Delete {
			e.DeleteEntry(waiting, toPut+entry.Key)
			err = cmp.Or(err, e.PutEntry(waiting, toDelete+entry.Key, []byte("<none/>")))
		} else {
			e.DeleteEntry(waiting, toDelete+entry.Key)
			err = cmp.Or(err, e.PutEntry(waiting, toPut+entry.Key, entry.Bytes()))
		}
	}
	return cmp.Or(err, e.PutEntry(waiting, markKey, markOf(change.ID, change.Part+1)))
}

func unstage(e *core.Engine, waiting string) (entries []wire.EntryChange) {
	e.DeleteEntry(waiting, markKey)
	for _, key := range e.Keys(waiting, "", math.MaxInt32) {
		xml, _ := e.Entry(waiting, key)
		entries = append(entries, wire.EntryChange{Key: key[1:], Delete: key[:1] == toDelete, Payload: wire.Payload{Base64: xml}})
	}
	e.DeleteTable(waiting)
	return entries
}
