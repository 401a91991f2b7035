package value

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

func compileReadingLayout(source string) (layout, error) {
	l, err := compileLayout(source)
	for _, d := range l {
		if strings.IndexByte(writeOnlyVerbs, d.verb) >= 0 {
			return nil, fmt.Errorf("the directive %%%c can be written by format_time, but not read", d.verb)
		}
	}
	return l, err
}

// layoutReader gathers the fields of a time as a layout reads them.
type layoutReader struct {
	timeReader
	civil
	yearDay          int
	twelveHour, pm   bool
	unix             Value
	hasOffset        bool
	zoneOffset       int
	zoneAbbreviation string
}

func (l layout) has(verbs string) bool {
	return slices.ContainsFunc(l, func(d directive) bool { return strings.IndexByte(verbs, d.verb) >= 0 })
}

// lacksYear reports whether the layout gives a time of year, but not the year.
func (l layout) lacksYear() bool { return !l.has("Yys") && l.has("mbBj") }

// parse reads all of s. What the layout leaves out is taken from 1970-01-01T00:00:00, unless it lacksYear.
func (l layout) parse(s string, in Setting) (Value, bool) {
	r := layoutReader{timeReader: timeReader{rest: Trim(s)}, civil: civil{year: 1970, month: 1, day: 1}}
	for _, d := range l {
		if r.read(d); r.failed {
			return Value{}, false
		}
	}
	if r.rest != "" {
		return Value{}, false
	}
	if l.lacksYear() {
		return r.inNearestYear(in)
	}
	return r.result(in)
}

func (r *layoutReader) inNearestYear(in Setting) (Value, bool) {
	// Leap days are at most eight years apart.
	reach := 1
	if r.month == 2 && r.day == 29 || r.yearDay == 366 {
		reach = 4
	}
	var nearest Value
	arrived := in.Arrival.UTC().Year()
	for year := arrived - reach; year <= arrived+reach; year++ {
		trial := *r
		trial.year = year
		t, _ := trial.result(in)
		nearest = in.nearer(nearest, t)
	}
	return nearest, nearest.kind == Time
}

func (r *layoutReader) read(d directive) {
	if d.padsWithSpace() || d.flag == '_' {
		r.skipSpace()
	}
	switch d.verb {
	case 0:
		r.literal(d.text)
	case 'Y':
		r.year = r.number(4, 4)
	case 'y':
		r.year = fullYear(r.number(2, 2))
	case 'm':
		r.month = r.number(1, 2)
	case 'b', 'B':
		r.month = r.name(monthNames) + 1
	case 'd', 'e':
		r.day = r.number(1, 2)
	case 'j':
		r.yearDay = r.number(1, 3)
		r.require(r.yearDay > 0)
	case 'a', 'A':
		r.name(dayNames)
	case 'u', 'w':
		r.require(r.number(1, 1) <= 7)
	default:
		r.readClock(d.verb)
	}
}

func (r *layoutReader) readClock(verb byte) {
	switch verb {
	case 'H', 'k':
		r.hour = r.number(1, 2)
	case 'I', 'l':
		r.hour, r.twelveHour = r.number(1, 2), true
		r.require(1 <= r.hour && r.hour <= 12)
	case 'p', 'P':
		r.pm = r.acceptFold("PM")
		r.require(r.pm || r.acceptFold("AM"))
	case 'M':
		r.minute = r.number(1, 2)
	case 'S':
		r.second = r.number(1, 2)
	case 'f', 'L', 'N':
		r.nano = r.fraction()
	case 's':
		r.readUnix()
	case 'z', 'Z':
		if verb == 'Z' && r.rest != "" && isLetter(r.rest[0]) {
			r.zoneAbbreviation = r.letters()
		} else {
			r.zoneOffset, r.hasOffset = r.offset(), true
		}
	}
}

func (r *layoutReader) readUnix() {
	negative := r.accept('-')
	var digits string
	digits, r.rest = cutDigits(r.rest)
	r.unix = unixTime(withSign(shiftIn(0, digits), negative), 0)
	r.require(digits != "" && len(digits) <= maxSmallPlaces && r.unix.kind == Time)
}

// literal reads text in either case. White space in it stands for any amount.
func (r *layoutReader) literal(text string) {
	for text != "" {
		_, size := utf8.DecodeRuneInString(text)
		if IsSpace(text[0]) {
			r.skipSpace()
		} else {
			r.require(r.acceptFold(text[:size]))
		}
		text = text[size:]
	}
}

func (r *layoutReader) result(in Setting) (Value, bool) {
	if r.unix.kind == Time {
		return unixTime(r.unix.n, int64(r.nano)), true
	}
	if r.twelveHour {
		if r.hour %= 12; r.pm {
			r.hour += 12
		}
	}
	if r.yearDay > 0 {
		year, month, day := time.Date(r.year, time.January, r.yearDay, 0, 0, 0, 0, time.UTC).Date()
		r.require(year == r.year)
		r.month, r.day = int(month), day
	}
	offset := r.zoneOffset
	switch {
	case r.hasOffset || r.failed:
	case r.zoneAbbreviation != "":
		offset = r.abbreviatedOffset(in.Zone.location())
	default:
		return in.place(&r.civil)
	}
	if r.failed {
		return Value{}, false
	}
	return r.at(offset)
}

// abbreviatedOffset prefers what the abbreviation means in zone, since many have several meanings.
func (r *layoutReader) abbreviatedOffset(zone *time.Location) int {
	for _, shift := range [...]int64{-secondsPerDay, secondsPerDay} {
		name, offset := time.Unix(r.seconds()+shift, 0).In(zone).Zone()
		if strings.EqualFold(name, r.zoneAbbreviation) {
			return offset
		}
	}
	r.rest = r.zoneAbbreviation
	return r.namedOffset()
}
