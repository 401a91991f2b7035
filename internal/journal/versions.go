package journal

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tidwall/btree"

	"github.com/exmlql/exmlqld/internal/base/codec"
	"github.com/exmlql/exmlqld/internal/base/wire"
)

// A directory keeps this many versions of each subscription, and those of this many that have been removed.
const keptVersions, keptRemoved = 10, 10_000

// A Version is a subscription's text from a log entry on. The text is empty for a removal.
type Version struct {
	Text string
	// Sequence and Time, in Unix nanoseconds, are zero if the first release added it.
	Sequence uint64
	Time     int64
	Number   uint32
	// IsWarm says that its state was built from the log.
	IsWarm bool
}

type versions struct {
	current btree.Map[string, Version]
	// earlier has the others, oldest first. Most subscriptions have none.
	earlier map[string][]Version
	// removed has the names whose last version is a removal, in the order of that.
	removed btree.Map[string, string]
}

// Versions returns those that are kept of a subscription, which may have been removed, oldest first.
func (d *Directory) Versions(name string) []Version { return d.versions.of(name) }

func (vs *versions) of(name string) []Version {
	all := slices.Clone(vs.earlier[name])
	if v, exists := vs.current.Get(name); exists {
		all = append(all, v)
	}
	return all
}

func (v Version) removalKey(name string) string { return fmt.Sprintf("%020d%s", v.Sequence, name) }

func (vs *versions) add(name string, v Version, at wire.Position) {
	v.Sequence, v.Number = at.Sequence, 1
	if !at.Time.IsZero() {
		v.Time = at.Time.UnixNano()
	}
	before := vs.of(name)
	if n := len(before); n > 0 {
		v.Number = before[n-1].Number + 1
		vs.removed.Delete(before[n-1].removalKey(name))
		before = slices.Clone(before[max(n+1-keptVersions, 0):])
	}
	if v.Text == "" {
		vs.current.Delete(name)
		before = append(before, v)
	} else {
		vs.current.Set(name, v)
	}
	vs.setEarlier(name, before)
}

func (vs *versions) setEarlier(name string, earlier []Version) {
	if len(earlier) == 0 {
		return
	}
	if vs.earlier == nil {
		vs.earlier = map[string][]Version{}
	}
	vs.earlier[name] = earlier
	if _, exists := vs.current.Get(name); !exists {
		vs.removed.Set(earlier[len(earlier)-1].removalKey(name), name)
	}
	if vs.removed.Len() > keptRemoved {
		_, oldest, _ := vs.removed.PopMin()
		delete(vs.earlier, oldest)
	}
}

// write leaves out the text.
func (v Version) write(w *codec.Writer) {
	w.Uint(v.Sequence)
	w.Int(v.Time)
	w.Uint(uint64(v.Number))
	w.Bool(v.IsWarm)
}

func readVersion(text string, r *codec.Reader) Version {
	return Version{Text: text, Sequence: r.Uint(), Time: r.Int(), Number: uint32(r.Uint()), IsWarm: r.Bool()}
}

func (vs *versions) writeEarlier(w *codec.Writer) {
	w.Count(len(vs.earlier))
	for _, name := range slices.Sorted(maps.Keys(vs.earlier)) {
		w.String(name)
		w.Count(len(vs.earlier[name]))
		for _, v := range vs.earlier[name] {
			w.String(v.Text)
			v.write(w)
		}
	}
}

func (vs *versions) readEarlier(r *codec.Reader) {
	for range r.Count() {
		name, earlier := r.String(), make([]Version, r.Count())
		for i := range earlier {
			earlier[i] = readVersion(r.String(), r)
		}
		vs.setEarlier(name, earlier)
	}
}
