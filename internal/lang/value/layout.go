package value

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// layout is a compiled strftime layout.
type layout []directive

// directive is one % conversion or, with no verb, literal text.
type directive struct {
	verb byte
	// flag is '-', '_' or '0' to choose the padding, ':' in %:z, or a digit for the places of a fraction.
	flag byte
	text string
}

// shorthands stand for other layouts, as in the C locale.
var shorthands = map[byte]string{
	'F': "%Y-%m-%d", 'T': "%H:%M:%S", 'X': "%H:%M:%S", 'R': "%H:%M", 'r': "%I:%M:%S %p",
	'D': "%m/%d/%y", 'x': "%m/%d/%y", 'c': "%a %b %e %H:%M:%S %Y", 'h': "%b", 'n': "\n", 't': "\t",
}

const (
	readableVerbs  = "YymdejHkIlMSfLNpPaAbBzZsuw"
	writeOnlyVerbs = "CGgUVW"
)

func compileLayout(source string) (layout, error) {
	var l layout
	for {
		text, rest, found := strings.Cut(source, "%")
		if text != "" {
			l = append(l, directive{text: text})
		}
		if !found {
			return l, nil
		}
		var d directive
		if rest != "" && strings.IndexByte("-_:0123456789", rest[0]) >= 0 {
			d.flag, rest = rest[0], rest[1:]
		}
		if rest == "" {
			return nil, errors.New("the layout ends inside a % directive; write %% for a percent sign")
		}
		d.verb, source = rest[0], rest[1:]
		switch shorthand := shorthands[d.verb]; {
		case d.verb == '%':
			l = append(l, directive{text: "%"})
		case shorthand != "":
			source = shorthand + source
		case strings.IndexByte(readableVerbs+writeOnlyVerbs, d.verb) >= 0:
			l = append(l, d)
		default:
			verb, _ := utf8.DecodeRuneInString(rest)
			return nil, fmt.Errorf("unknown directive %%%c in the layout; layouts look like %q", verb, "%Y-%m-%d %H:%M:%S")
		}
	}
}

func (l layout) appendTime(dst []byte, t time.Time) []byte {
	for _, d := range l {
		dst = d.appendTime(dst, t)
	}
	return dst
}

// goLayouts are the directives that package time can write.
var goLayouts = map[byte]string{'a': "Mon", 'A': "Monday", 'b': "Jan", 'B': "January", 'p': "PM", 'P': "pm", 'Z': "MST", 'z': "-0700"}

func (d directive) appendTime(dst []byte, t time.Time) []byte {
	switch d.verb {
	case 0:
		return append(dst, d.text...)
	case 's':
		return strconv.AppendInt(dst, t.Unix(), 10)
	case 'L', 'f', 'N':
		places := d.places()
		return appendPadded(dst, t.Nanosecond()/int(powersOfTen[9-places]), places, '0')
	}
	if d.verb == 'z' && d.flag == ':' {
		return t.AppendFormat(dst, "-07:00")
	}
	if n, width, ok := numericField(d.verb, t); ok {
		switch {
		case d.flag == '-':
			return appendPadded(dst, n, 0, 0)
		case d.flag == '_' || d.flag != '0' && d.padsWithSpace():
			return appendPadded(dst, n, width, ' ')
		}
		return appendPadded(dst, n, width, '0')
	}
	return t.AppendFormat(dst, goLayouts[d.verb])
}

func (d directive) padsWithSpace() bool { return d.verb == 'e' || d.verb == 'k' || d.verb == 'l' }

// places returns the digits that a fraction of a second is written with.
func (d directive) places() int {
	switch {
	case '1' <= d.flag && d.flag <= '9':
		return int(d.flag - '0')
	case d.verb == 'L':
		return 3
	case d.verb == 'f':
		return 6
	}
	return 9
}

func numericField(verb byte, t time.Time) (n, width int, ok bool) {
	switch verb {
	case 'Y':
		return t.Year(), 4, true
	case 'C':
		return t.Year() / 100, 2, true
	case 'y':
		return t.Year() % 100, 2, true
	case 'm':
		return int(t.Month()), 2, true
	case 'd', 'e':
		return t.Day(), 2, true
	case 'j':
		return t.YearDay(), 3, true
	case 'H', 'k':
		return t.Hour(), 2, true
	case 'I', 'l':
		return (t.Hour()+11)%12 + 1, 2, true
	case 'M':
		return t.Minute(), 2, true
	case 'S':
		return t.Second(), 2, true
	}
	return weekField(verb, t)
}

func weekField(verb byte, t time.Time) (n, width int, ok bool) {
	isoYear, isoWeek := t.ISOWeek()
	sinceSunday := int(t.Weekday())
	sinceMonday := (sinceSunday + 6) % 7
	switch verb {
	case 'G':
		return isoYear, 4, true
	case 'g':
		return isoYear % 100, 2, true
	case 'V':
		return isoWeek, 2, true
	case 'U':
		return (t.YearDay() + 6 - sinceSunday) / 7, 2, true
	case 'W':
		return (t.YearDay() + 6 - sinceMonday) / 7, 2, true
	case 'u':
		return sinceMonday + 1, 1, true
	case 'w':
		return sinceSunday, 1, true
	}
	return 0, 0, false
}

func appendPadded(dst []byte, n, width int, pad byte) []byte {
	var buf [20]byte
	digits := strconv.AppendInt(buf[:0], int64(n), 10)
	return append(appendRepeated(dst, pad, width-len(digits)), digits...)
}
