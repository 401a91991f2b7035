package journal

import (
	"maps"
	"slices"

	"github.com/exmlql/exmlqld/internal/base/codec"
)

// MoveCursor says how far the source called Name has read. It is stored in one step with the documents that it
// accounts for, and only the directory keeps it. So it outlives a trimmed log, and a backup has it as of its last document.
const MoveCursor Kind = "cursor"

// A Cursor is what a source remembers, in keys and values of its own choosing.
type Cursor struct {
	// Token is that of the last record that has moved it.
	Token  string
	Values map[string]string
}

// CursorRecord returns the record that sets some of a cursor's values, and removes those that are empty.
func CursorRecord(name string, changes map[string]string) Record {
	var w codec.Writer
	writeValues(&w, changes)
	return Record{Kind: MoveCursor, Name: name, Body: w.Bytes}
}

func writeValues(w *codec.Writer, values map[string]string) {
	w.Count(len(values))
	for _, key := range slices.Sorted(maps.Keys(values)) {
		w.String(key)
		w.String(values[key])
	}
}

// Cursor returns that of a source, to be read until the next Apply.
func (d *Directory) Cursor(name string) Cursor { return d.cursors[name] }

type cursors map[string]Cursor

// move takes values from r. A record with no name changes nothing.
func (all cursors) move(name, token string, r *codec.Reader) error {
	if name == "" {
		return nil
	}
	values := all[name].Values
	if values == nil {
		values = map[string]string{}
	}
	for range r.Count() {
		key, value := r.String(), r.String()
		if value == "" {
			delete(values, key)
		} else {
			values[key] = value
		}
	}
	all[name] = Cursor{token, values}
	return r.Err()
}

func (all cursors) write(w *codec.Writer) {
	w.Count(len(all))
	for _, name := range slices.Sorted(maps.Keys(all)) {
		w.String(name)
		w.String(all[name].Token)
		writeValues(w, all[name].Values)
	}
}

// read leaves a failure in r. A snapshot of format 1 ends before the cursors.
func (all cursors) read(r *codec.Reader) {
	if r.Done() {
		return
	}
	for range r.Count() {
		_ = all.move(r.String(), r.String(), r)
	}
}
