package value

import (
	"time"

	"github.com/cockroachdb/apd/v3"

	"github.com/exmlql/exmlqld/interval"
)

const (
	nanosPerSecond = 1_000_000_000
	secondsPerDay  = 24 * 60 * 60

	// Times cover the years 0000 to 9999, which are those that RFC 3339 can print.
	firstSecond = -62167219200
	lastSecond  = 253402300799
)

// unixTime returns the time so long after 1970, or a missing value if that is out of range.
func unixTime(seconds, nanos int64) Value {
	seconds += nanos / nanosPerSecond
	if nanos %= nanosPerSecond; nanos < 0 {
		seconds--
		nanos += nanosPerSecond
	}
	if seconds < firstSecond || seconds > lastSecond {
		return Value{}
	}
	return Value{kind: Time, n: seconds, aux: int32(nanos)}
}

func (v Value) utc() time.Time { return time.Unix(v.n, int64(v.aux)).UTC() }

// ToTime returns v as a time, reading text and taking a number as Unix time.
func (v Value) ToTime() Value {
	var t Value
	switch v.kind {
	case Time, Missing:
		return v
	case Number:
		t = fromUnix(v)
	case Text:
		t, _ = parseTime(v.text, v.Setting())
	}
	if t.kind == Missing {
		return fault(notTime, v)
	}
	return t
}

// AsTime is ToTime for the time of an event. One that an interval.Time cannot hold becomes an end of time.
func (v Value) AsTime() (interval.Time, bool) {
	if v = v.ToTime(); v.kind == Missing {
		return 0, false
	}
	return interval.FromTime(v.utc()), true
}

// unixUnits tells the unit of a Unix time from its size. What is larger is in nanoseconds.
var unixUnits = [...]struct {
	below  int64
	places int
}{{1e11, 0}, {1e14, 3}, {1e17, 6}}

func fromUnix(number Value) Value {
	size, places := absNumber(number), 9
	for _, unit := range unixUnits {
		if compareNumbers(size, OfInt(unit.below)) < 0 {
			places = unit.places
			break
		}
	}
	if t := moveTime(unixTime(0, 0), multiplyNumbers(number, decimal(1, places))); t.kind == Time {
		return t
	}
	return Value{}
}

// moveTime returns t plus a number of seconds, rounded down to a nanosecond.
func moveTime(t, seconds Value) Value {
	if seconds.kind == Missing {
		return seconds
	}
	whole := roundNumber(seconds, 0, apd.RoundFloor)
	if !whole.isSmall() || magnitude(whole.n) > lastSecond-firstSecond+1 {
		return fault(outOfRange, seconds)
	}
	fraction := roundNumber(addNumbers(seconds, negateNumber(whole)), 9, apd.RoundFloor)
	nanos := fraction.n * int64(powersOfTen[9-fraction.aux])
	if t = unixTime(t.n+whole.n, int64(t.aux)+nanos); t.kind == Missing {
		return fault(outOfRange, seconds)
	}
	return t
}

func secondsBetween(from, to Value) Value {
	return addNumbers(OfInt(to.n-from.n), decimal(int64(to.aux-from.aux), 9))
}

// civil is a reading of a calendar and a clock, in no particular zone.
type civil struct {
	year, month, day           int
	hour, minute, second, nano int
}

// valid allows a leap second, and 24:00:00 for the end of a day.
func (c *civil) valid() bool {
	if c.month < 1 || c.month > 12 || c.day < 1 || c.day > 28 && c.day > daysIn(c.year, c.month) {
		return false
	}
	if c.hour == 24 {
		return c.minute == 0 && c.second == 0 && c.nano == 0
	}
	return c.hour < 24 && c.minute < 60 && c.second <= 60
}

func daysIn(year, month int) int {
	return time.Date(year, time.Month(month+1), 0, 0, 0, 0, 0, time.UTC).Day()
}

// seconds returns the Unix time at which a clock in UTC reads c.
func (c *civil) seconds() int64 {
	return time.Date(c.year, time.Month(c.month), c.day, c.hour, c.minute, c.second, 0, time.UTC).Unix()
}

// at returns the time at which a clock that is offset seconds ahead of UTC reads c.
func (c *civil) at(offset int) (Value, bool) {
	if !c.valid() {
		return Value{}, false
	}
	t := unixTime(c.seconds()-int64(offset), int64(c.nano))
	return t, t.kind == Time
}
