package value

import (
	"fmt"
	"regexp"
	"sync"
	"time"
	_ "time/tzdata" // Zones must work where the system has no database of them.
)

func prepareTime(p *preparation) Func {
	if len(p.literals) == 1 {
		return func(args []Value) Value { return args[0].ToTime() }
	}
	return withLayout(p, compileReadingLayout, func(v Value, l layout, zone *time.Location) Value {
		if v.kind == Time {
			return v
		}
		if t, ok := l.parse(v.String(), zone); ok {
			return t
		}
		return fault(notInLayout, v)
	})
}

func prepareFormatTime(p *preparation) Func {
	return withLayout(p, compileLayout, func(v Value, l layout, zone *time.Location) Value {
		if v = v.ToTime(); v.kind == Missing {
			return v
		}
		var buf [64]byte
		return OfText(string(l.appendTime(buf[:0], v.utc().In(zone))))
	})
}

// withLayout prepares a function of a value, a layout and an optional zone.
func withLayout(p *preparation, compile func(string) (layout, error), call func(Value, layout, *time.Location) Value) Func {
	layoutArg := compileArg(p, 1, notLayout, compile)
	var zoneArg *compiled[*time.Location]
	if len(p.literals) > 2 {
		zoneArg = compileArg(p, 2, notZone, loadZone)
	}
	return func(args []Value) Value {
		l, failure := layoutArg.get(args)
		zone := time.UTC
		if zoneArg != nil && !failure.IsFault() {
			zone, failure = zoneArg.get(args)
		}
		if failure.IsFault() {
			return failure
		}
		return call(args[0], l, zone)
	}
}

// zoneName is the form of IANA's names. It keeps out paths and the system's own
// "localtime", and so gives loadedZones a bound.
var zoneName = regexp.MustCompile(`^[A-Z][\w+-]*(/[A-Z][\w+-]*){0,2}$`)

var loadedZones sync.Map // from name to *time.Location

// loadZone takes an IANA name or a fixed offset. It refuses Local, which would
// make results depend on where they are computed.
func loadZone(name string) (*time.Location, error) {
	if zone, ok := loadedZones.Load(name); ok {
		return zone.(*time.Location), nil
	}
	if zoneName.MatchString(name) && name != "Local" {
		if zone, err := time.LoadLocation(name); err == nil {
			loadedZones.Store(name, zone)
			return zone, nil
		}
	}
	r := timeReader{rest: name}
	if offset := r.offset(); !r.failed && r.rest == "" {
		return time.FixedZone(name, offset), nil
	}
	return nil, fmt.Errorf(`unknown time zone %q; write an IANA name such as "Europe/Oslo", or an offset such as "+01:00"`, name)
}
