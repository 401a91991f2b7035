package value

import "strings"

// ParseTime reads RFC 3339 (also with a space for T, and without seconds, zone or time of day),
// RFC 822 and 1123, a compact time, or Unix seconds, milliseconds, microseconds or nanoseconds.
func ParseTime(s string) (Value, bool) { return parseTime(s, Setting{}) }

func parseTime(s string, in Setting) (Value, bool) {
	if t, ok := parseCalendarTime(s, in); ok {
		return t, true
	}
	number, ok := ParseNumber(s)
	if !ok || isCompactTime(Trim(s)) {
		return Value{}, false
	}
	t := fromUnix(number)
	return t, t.kind == Time
}

func parseCalendarTime(s string, in Setting) (Value, bool) {
	const shortest = len("2006-01-02")
	switch s = Trim(s); {
	case isCompactTime(s):
		return parseCompactTime(s, in)
	case len(s) < shortest:
		return Value{}, false
	case s[4] == '-':
		return parseRFC3339(s, in)
	}
	return parseRFC822(s, in)
}

// isCompactTime reports whether s starts with 8, 12 or 14 digits that spell a date
// from 1900 to 2199, and does not go on as only a number would.
func isCompactTime(s string) bool {
	digits, rest := cutDigits(s)
	n := len(digits)
	if n != 8 && n != 12 && n != 14 || rest != "" && (rest[0] == '.' && n != 14 || rest[0]|0x20 == 'e') {
		return false
	}
	r := timeReader{rest: s}
	c := r.compactDate()
	return 1900 <= c.year && c.year <= 2199 && c.valid()
}

func (r *timeReader) compactDate() civil {
	return civil{year: r.number(4, 4), month: r.number(2, 2), day: r.number(2, 2)}
}

// parseCompactTime reads HL7's YYYYMMDD[HHMM[SS[.F]]][±HHMM].
func parseCompactTime(s string, in Setting) (Value, bool) {
	r := timeReader{rest: s}
	c := r.compactDate()
	c.hour, c.minute, c.second = r.number(0, 2), r.number(0, 2), r.number(0, 2)
	if r.accept('.') {
		c.nano = r.fraction()
	}
	return r.finish(&c, in)
}

func parseRFC3339(s string, in Setting) (Value, bool) {
	r := timeReader{rest: s}
	var c civil
	c.year = r.number(4, 4)
	r.expect('-')
	c.month = r.number(2, 2)
	r.expect('-')
	c.day = r.number(2, 2)
	if r.accept('T') || r.accept('t') || r.accept(' ') {
		r.clock(&c)
	}
	return r.finish(&c, in)
}

func parseRFC822(s string, in Setting) (Value, bool) {
	r := timeReader{rest: s}
	var c civil
	if !isDigit(s[0]) {
		r.name(dayNames)
		r.accept(',')
		r.skipSpace()
	}
	if c.day = r.number(1, 2); r.failed {
		return Value{}, false
	}
	r.skipSpace()
	c.month = r.name(monthNames) + 1
	r.skipSpace()
	if digits, _ := cutDigits(r.rest); len(digits) == 2 {
		c.year = fullYear(r.number(2, 2))
	} else {
		c.year = r.number(4, 4)
	}
	r.skipSpace()
	r.clock(&c)
	return r.finish(&c, in)
}

// fullYear places a year of two digits in 1969 to 2068, as POSIX does.
func fullYear(year int) int {
	if year < 69 {
		return 2000 + year
	}
	return 1900 + year
}

var (
	dayNames   = strings.Fields("Sunday Monday Tuesday Wednesday Thursday Friday Saturday")
	monthNames = strings.Fields("January February March April May June July August September October November December")
)

// zoneNames are those of RFC 822, and a few more that have only one meaning.
var zoneNames = []struct {
	name  string
	hours int
}{
	{"Z", 0}, {"UT", 0}, {"UTC", 0}, {"GMT", 0},
	{"EST", -5}, {"EDT", -4}, {"CST", -6}, {"CDT", -5}, {"MST", -7}, {"MDT", -6}, {"PST", -8}, {"PDT", -7},
	{"WET", 0}, {"WEST", 1}, {"CET", 1}, {"CEST", 2}, {"EET", 2}, {"EEST", 3}, {"JST", 9},
}

// timeReader takes the parts of a time from the front of a text. A part that is
// not there sets failed, so that a caller need only look at the end.
type timeReader struct {
	rest   string
	failed bool
}

func (r *timeReader) accept(c byte) bool {
	if r.rest == "" || r.rest[0] != c {
		return false
	}
	r.rest = r.rest[1:]
	return true
}

func (r *timeReader) acceptFold(s string) bool {
	if len(r.rest) < len(s) || !strings.EqualFold(r.rest[:len(s)], s) {
		return false
	}
	r.rest = r.rest[len(s):]
	return true
}

func (r *timeReader) expect(c byte) { r.require(r.accept(c)) }

func (r *timeReader) require(ok bool) { r.failed = r.failed || !ok }

func (r *timeReader) skipSpace() {
	for r.rest != "" && IsSpace(r.rest[0]) {
		r.rest = r.rest[1:]
	}
}

func (r *timeReader) atDigit() bool { return r.rest != "" && isDigit(r.rest[0]) }

func (r *timeReader) number(minDigits, maxDigits int) int {
	n, count := 0, 0
	for ; count < maxDigits && r.atDigit(); count++ {
		n = n*10 + int(r.rest[0]-'0')
		r.rest = r.rest[1:]
	}
	r.require(count >= minDigits)
	return n
}

// fraction reads the digits after a point as nanoseconds, dropping any beyond nine.
func (r *timeReader) fraction() int {
	var digits string
	digits, r.rest = cutDigits(r.rest)
	r.require(digits != "")
	digits = digits[:min(len(digits), 9)]
	return int(shiftIn(0, digits) * powersOfTen[9-len(digits)])
}

// name reads one of names, whole or as its first three letters, and returns its index.
func (r *timeReader) name(names []string) int {
	for i, name := range names {
		if r.acceptFold(name[:3]) {
			r.acceptFold(name[3:])
			return i
		}
	}
	r.failed = true
	return 0
}

func (r *timeReader) clock(c *civil) {
	c.hour = r.number(1, 2)
	r.expect(':')
	c.minute = r.number(2, 2)
	if r.accept(':') {
		c.second = r.number(2, 2)
		if r.accept('.') || r.accept(',') {
			c.nano = r.fraction()
		}
	}
}

// offset reads a zone such as +01:00, -0530, +01 or GMT, and returns its seconds east of UTC.
func (r *timeReader) offset() int {
	negative := r.accept('-')
	if !negative && !r.accept('+') {
		return r.namedOffset()
	}
	hours, minutes := r.number(2, 2), 0
	if r.accept(':') || r.atDigit() {
		minutes = r.number(2, 2)
	}
	r.require(hours < 24 && minutes < 60)
	return int(withSign(uint64(hours*3600+minutes*60), negative))
}

func (r *timeReader) namedOffset() int {
	word := r.letters()
	for _, zone := range zoneNames {
		if strings.EqualFold(word, zone.name) {
			return zone.hours * 3600
		}
	}
	r.failed = true
	return 0
}

func (r *timeReader) letters() string {
	i := 0
	for i < len(r.rest) && isLetter(r.rest[i]) {
		i++
	}
	word := r.rest[:i]
	r.rest = r.rest[i:]
	return word
}

func isLetter(c byte) bool { return c|0x20-'a' < 26 }

// finish reads an optional zone, which must end the text, and returns c in that zone.
func (r *timeReader) finish(c *civil, in Setting) (Value, bool) {
	r.skipSpace()
	if r.failed {
		return Value{}, false
	}
	if r.rest == "" {
		return in.place(c)
	}
	offset := r.offset()
	if r.failed || r.rest != "" {
		return Value{}, false
	}
	return c.at(offset)
}
