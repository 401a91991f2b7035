package syntax

import (
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/exmlql/exmlqld/internal/lang/value"
)

// quotedLength measures the string that text starts with, quotes and all. It is 0 if that is never closed.
func quotedLength(text string) int {
	for n := 1; ; n++ {
		end := strings.IndexByte(text[n:], text[0])
		if end < 0 {
			return 0
		}
		if n += end + 1; n == len(text) || text[n] != text[0] {
			return n
		}
	}
}

// unquote returns what a string stands for.
func unquote(quoted string) string {
	inside, quote := quoted[1:len(quoted)-1], quoted[:1]
	if !strings.Contains(inside, quote) {
		return inside
	}
	return strings.ReplaceAll(inside, quote+quote, quote)
}

// wantQuoted measures the string that is at hand.
func (s *scanner) wantQuoted(what string) int {
	if !isQuote(s.byteAt(0)) {
		s.expected(what + " in quotes")
	}
	n := quotedLength(s.rest())
	if n == 0 {
		s.unclosedString(s.at)
	}
	return n
}

func (s *scanner) unclosedString(at int) {
	line := s.text[at : at+lineLength(s.text[at:])]
	if i := strings.IndexAny(line, "”’“‘"); i >= 0 {
		s.at = at + i
		s.expected("a straight quote")
	}
	Fail(at, "this string is never closed; end it with %c", s.text[at])
}

// quoted takes a string, and returns what it stands for.
func (s *scanner) quoted(what string) Word {
	s.skip()
	w := s.take(s.wantQuoted(what), plain, 0)
	return Word{w.At, unquote(w.Text)}
}

// numberLength measures the number that text starts with.
func numberLength(text string, exponent bool) int {
	digitsFrom := func(n int) int {
		for n < len(text) && isDigit(text[n]) {
			n++
		}
		return n
	}
	n := digitsFrom(0)
	if n+1 < len(text) && text[n] == '.' && isDigit(text[n+1]) {
		n = digitsFrom(n + 1)
	}
	if exponent && n > 0 && n+1 < len(text) && text[n]|0x20 == 'e' {
		digits := n + 1
		if text[digits] == '+' || text[digits] == '-' {
			digits++
		}
		if end := digitsFrom(digits); end > digits {
			return end
		}
	}
	return n
}

// quantityLength measures a number and the letters and numbers that run on from it.
func quantityLength(text string) int {
	n := numberLength(text, true)
	for n > 0 {
		more := runLength(text[n:], false)
		if more == 0 {
			break
		}
		n += more
		n += numberLength(text[n:], false)
	}
	return n
}

// unquotedDate matches what would otherwise be arithmetic. Only the strict form can have any year, as 1000-5-3 may be meant.
var unquotedDate = regexp.MustCompile(`^(\d{4}-(0[1-9]|1[0-2])-[0-3]\d|(19|20)\d\d(-[01]?\d-[0-3]?\d|/[01]\d/[0-3]\d))([Tt]\d[\w:.+-]*|\b)`)

func (s *scanner) refuseDate() {
	const message = `a date needs quotes; write "%s"`
	if c := s.byteAt(len("2006")); c != '-' && c != '/' {
		return
	}
	switch date := unquotedDate.FindString(s.rest()); {
	case strings.ContainsAny(date, "Tt"):
		Fail(s.at, message, Brief(date))
	case date != "":
		s.refuse(s.at, message, strings.ReplaceAll(date, "/", "-"))
	}
}

// number takes a number, or a duration as its seconds.
func (s *scanner) number() *Constant {
	w := s.take(quantityLength(s.rest()), plain, 0)
	v, ok := value.ParseNumber(w.Text)
	switch {
	case ok:
	case numberLength(w.Text, true) == len(w.Text):
		Fail(w.At, "the number %s is too long", Brief(w.Text))
	case strings.HasPrefix(strings.ToLower(w.Text), "0x"):
		Fail(w.At, "%s is not a hexadecimal number", Brief(w.Text))
	default:
		v = value.OfDuration(parseDuration(w))
	}
	return s.constant(v, UseNumber, 0)
}

// integer takes a whole number that is at least least.
func (s *scanner) integer(of string, least int, l layout) int {
	s.skip()
	minus := 0
	if s.sees("-") {
		minus = 1
	}
	n := quantityLength(s.text[s.at+minus:])
	if n == 0 {
		s.expected("a whole number for " + of)
	}
	w := s.take(minus+n, plain, l)
	i, err := strconv.ParseInt(w.Text, 10, 32)
	if err != nil || int(i) < least {
		Fail(w.At, "%s takes a whole number from %d to %d, not %s", of, least, math.MaxInt32, Brief(w.Text))
	}
	return int(i)
}

// duration takes the duration that follows a keyword.
func (s *scanner) duration(after string) *Duration {
	s.skip()
	n := quantityLength(s.rest())
	if n == 0 {
		s.expected("a duration such as 30s or 5m after " + after)
	}
	w := s.take(n, plain, 0)
	if numberLength(w.Text, false) == n {
		if unit := unitMeantBy(s.peekWord()); unit != "" {
			Fail(w.At, "write the duration as %s%s, with no space", Brief(w.Text), unit)
		}
		Fail(w.At, "the duration %[1]s has no unit; write %[1]ss for seconds or %[1]sm for minutes", Brief(w.Text))
	}
	return &Duration{w, parseDuration(w)}
}

var units = map[string]time.Duration{
	"ms": time.Millisecond, "s": time.Second, "m": time.Minute, "h": time.Hour, "d": 24 * time.Hour,
}

func unitMeantBy(word string) string {
	switch word = strings.ToLower(word); strings.TrimSuffix(word, "s") {
	case "sec", "second":
		return "s"
	case "min", "minute":
		return "m"
	case "hr", "hour":
		return "h"
	case "day":
		return "d"
	case "msec", "milli", "millisecond":
		return "ms"
	}
	if units[word] != 0 {
		return word
	}
	return ""
}

// longestDuration is what a time.Duration holds, in round days, and less than plan.Forever.
const longestDuration = 100_000 * 24 * time.Hour

func parseDuration(w Word) time.Duration {
	var total time.Duration
	for rest := w.Text; rest != ""; {
		n := numberLength(rest, false)
		end := n
		for end < len(rest) && !isDigit(rest[end]) && rest[end] != '.' {
			end++
		}
		unit := units[rest[n:end]]
		if meant := unitMeantBy(rest[n:end]); unit == 0 && meant != "" {
			Fail(w.At, "write the duration %s as %s", Brief(w.Text), Brief(w.Text[:len(w.Text)-len(rest)+n]+meant+rest[end:]))
		}
		if unit == 0 || n == 0 {
			Fail(w.At, "%s is not a duration; each number needs one of the units ms, s, m, h and d, as in 1h30m", Brief(w.Text))
		}
		part, ok := scale(rest[:n], unit)
		if !ok || part > longestDuration-total {
			Fail(w.At, "the duration %s is out of range; it must be a whole number of nanoseconds, up to 100000d", Brief(w.Text))
		}
		total, rest = total+part, rest[end:]
	}
	return total
}

// scale multiplies a unit by a decimal number, exactly.
func scale(number string, unit time.Duration) (d time.Duration, ok bool) {
	if whole, err := strconv.ParseInt(number, 10, 64); err == nil {
		return time.Duration(whole) * unit, whole <= int64(longestDuration/unit)
	}
	const mostDigits = 40
	var product big.Rat
	if len(number) > mostDigits {
		return 0, false
	}
	product.SetString(number)
	product.Mul(&product, big.NewRat(int64(unit), 1))
	return time.Duration(product.Num().Int64()), product.IsInt() && product.Num().IsInt64()
}
