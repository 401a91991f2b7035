package value

import (
	"archive/zip"
	_ "embed"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"time"

	"github.com/exmlql/exmlqld/interval"
)

// zoneinfo is IANA's database, which is in the public domain. Package time would prefer
// the machine's own, and two machines could then read one time differently.
//
//go:generate cp $GOROOT/lib/time/zoneinfo.zip .
//go:embed zoneinfo.zip
var zoneinfo string

var zoneFiles = sync.OnceValues(func() (*zip.Reader, error) {
	return zip.NewReader(strings.NewReader(zoneinfo), int64(len(zoneinfo)))
})

// Zone is a time zone, small enough to travel in a Value. The zero Zone is UTC.
// Its number means something only in this process, so what must last holds its name.
type Zone uint16

// zones has each zone that was ever named. There are some 600 names, and under 6,000 ways to write an offset.
var zones = struct {
	sync.RWMutex
	locations []*time.Location
	byName    map[string]Zone
}{locations: []*time.Location{time.UTC}, byName: map[string]Zone{"UTC": 0, "Z": 0}}

// ParseZone takes an IANA name or a fixed offset.
func ParseZone(name string) (Zone, error) {
	zones.Lock()
	defer zones.Unlock()
	if zone, known := zones.byName[name]; known {
		return zone, nil
	}
	name = strings.Clone(name)
	location, ok := loadLocation(name)
	if !ok {
		return 0, fmt.Errorf(`unknown time zone %q; write an IANA name such as "Europe/Oslo", or an offset such as "+01:00"`, name)
	}
	zone := Zone(len(zones.locations))
	zones.locations, zones.byName[name] = append(zones.locations, location), zone
	return zone, nil
}

func loadLocation(name string) (*time.Location, bool) {
	if strings.HasPrefix(name, "+") || strings.HasPrefix(name, "-") {
		r := timeReader{rest: name}
		offset := r.offset()
		return time.FixedZone(name, offset), !r.failed && r.rest == ""
	}
	files, err := zoneFiles()
	if err != nil {
		return nil, false
	}
	data, err := fs.ReadFile(files, name)
	if err != nil {
		return nil, false
	}
	location, err := time.LoadLocationFromTZData(name, data)
	return location, err == nil
}

// AbbreviatedOffset returns the offset, such as "-08:00", for a word such as PST that is no zone's name.
func AbbreviatedOffset(word string) (string, bool) {
	r := timeReader{rest: word}
	offset := r.namedOffset()
	_, err := ParseZone(word)
	return fmt.Sprintf("%+03d:00", offset/3600), !r.failed && r.rest == "" && err != nil
}

func (z Zone) location() *time.Location {
	if z == 0 {
		return time.UTC
	}
	zones.RLock()
	defer zones.RUnlock()
	return zones.locations[z]
}

// String returns the zone's name.
func (z Zone) String() string { return z.location().String() }

// A Setting settles what a time in text leaves open.
type Setting struct {
	// Zone is for a time that names none.
	Zone Zone
	// Arrival is that of the text's document, or zero. Of the times that the text can mean, it means the nearest.
	Arrival interval.Time
}

// In returns v with a setting, if it is text.
func (v Value) In(s Setting) Value {
	if v.kind == Text {
		v.n, v.aux = int64(s.Arrival), int32(s.Zone)|v.aux&translated
	}
	return v
}

// Setting returns what In gave to v.
func (v Value) Setting() Setting {
	if v.kind != Text {
		return Setting{}
	}
	return Setting{Zone(v.aux), interval.Time(v.n)}
}

// nearer returns whichever of two times is nearer to the arrival, or in a tie the earlier. Either may be missing.
func (s Setting) nearer(a, b Value) Value {
	if Order(b, a) < 0 {
		a, b = b, a
	}
	arrival := OfTime(s.Arrival)
	if b.kind == Time && compareNumbers(secondsBetween(arrival, b), secondsBetween(a, arrival)) < 0 {
		return b
	}
	return a
}

// place returns the time at which the zone's clocks read c. If they were
// put forward over c, it takes the offset from before the change.
func (s Setting) place(c *civil) (Value, bool) {
	if s.Zone == 0 {
		return c.at(0)
	}
	location, wall := s.Zone.location(), c.seconds()
	offsetAt := func(seconds int64) int {
		_, offset := time.Unix(seconds, 0).In(location).Zone()
		return offset
	}
	before, after := offsetAt(wall-secondsPerDay), offsetAt(wall+secondsPerDay)
	t, ok := c.at(before)
	if before == after || offsetAt(wall-int64(after)) != after {
		return t, ok
	}
	later, ok := c.at(after)
	if offsetAt(wall-int64(before)) != before {
		return later, ok
	}
	return s.nearer(t, later), ok
}

// LacksZone reports whether v is text for a time that names no zone.
func (v Value) LacksZone() bool {
	other, _ := ParseZone("+01:00")
	here, there := v.In(Setting{}).ToTime(), v.In(Setting{Zone: other}).ToTime()
	return here.kind == Time && here != there
}
