package history

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
)

// An assembler puts the parts of changes to tables together, as a directory does. It has the parts so far, by table.
type assembler map[string]wire.TableChange

// take returns the whole change that an entry puts in force, if it does.
func (a assembler) take(entry *journal.Entry) (change wire.TableChange, ok bool) {
	switch entry.Kind {
	case journal.PutEntry, journal.DeleteEntry:
		only := wire.EntryChange{Key: entry.Key, Delete: entry.Kind == journal.DeleteEntry, Payload: wire.Payload{Base64: entry.Body}}
		return wire.TableChange{Entries: []wire.EntryChange{only}}, true
	case journal.DeleteTable:
		return wire.TableChange{Replace: true}, true
	case journal.ChangeTable:
	default:
		return change, false
	}
	change, err := entry.TableChange()
	if err != nil {
		return change, false
	}
	if change.Part > 0 {
		before, isOpen := a[entry.Name]
		if !isOpen || before.ID != change.ID || before.Part+1 != change.Part {
			return change, false
		}
		change.Entries = append(before.Entries, change.Entries...)
		delete(a, entry.Name)
	}
	if change.More {
		a[entry.Name] = change
	}
	return change, !change.More
}

// changeAt is assembler.take for one who has not followed the log.
func (h History) changeAt(ctx context.Context, entry *journal.Entry) (change wire.TableChange, ok bool, err error) {
	parts := assembler{}
	if last, err := entry.TableChange(); entry.Kind == journal.ChangeTable && err == nil && last.Part > 0 && !last.More {
		err = h.commands(ctx, 1, entry.Sequence-1, func(earlier *journal.Entry) {
			if earlier.Name == entry.Name {
				parts.take(earlier)
			}
		})
		if err != nil {
			return change, false, err
		}
	}
	change, ok = parts.take(entry)
	return change, ok, nil
}

// isLoaded tells the tables of users from the server's own.
func isLoaded(table string) bool {
	return table != wire.CatalogTable && !strings.HasPrefix(table, wire.LoadingPrefix)
}

// tablesBefore returns what users had loaded just before an entry, and names the tables of which the log may no longer show all.
func (h History) tablesBefore(ctx context.Context, sequence uint64) (tables *core.Engine, doubtful []string, err error) {
	s, err := h.survey(ctx)
	if err != nil {
		return nil, nil, err
	}
	now := &present{}
	if s.isTrimmed() {
		now = h.copyPresent("", true)
		if err := s.extend(ctx); err != nil {
			return nil, nil, err
		}
	}
	machine := journal.NewMachine(core.Config{Limits: now.limits})
	for key, xml := range now.entries {
		if s.isUntouched(key) && isLoaded(key.Table) {
			err = cmp.Or(err, machine.Engine().PutEntry(key.Table, key.Key, xml))
		}
	}
	err = cmp.Or(err, h.commands(ctx, s.log.First, sequence-1, func(entry *journal.Entry) {
		if entry.Kind.IsOfTable() || entry.Kind == journal.SetLimits {
			_ = machine.Apply(entry) // It was refused then too.
		}
	}))
	if s.isTrimmed() {
		doubtful = s.firstChangedFrom(sequence)
	}
	return machine.Engine(), doubtful, err
}

// firstChangedFrom names the tables with an entry, or all of them, of which the log shows nothing before a sequence.
func (s *survey) firstChangedFrom(sequence uint64) []string {
	tables := map[string]bool{}
	for table, first := range s.dropped {
		tables[table] = first.Sequence >= sequence
	}
	for key, first := range s.changed {
		if _, isDropped := s.dropped[key.Table]; !isDropped && first.Sequence >= sequence {
			tables[key.Table] = true
		}
	}
	maps.DeleteFunc(tables, func(table string, isDoubtful bool) bool { return !isDoubtful || !isLoaded(table) })
	return slices.Sorted(maps.Keys(tables))
}
