package value

import "strings"

// durationUnits are in the order in which they are written. Years and months have no length in seconds.
var durationUnits = [...]struct {
	letter  byte
	afterT  bool
	seconds int64
}{{'Y', false, 0}, {'M', false, 0}, {'D', false, secondsPerDay}, {'H', true, 3600}, {'M', true, 60}, {'S', true, 1}}

// parseDuration reads an XML Schema duration as its seconds. One that has years or months gives a fault.
func parseDuration(text string) (_ Value, ok bool) {
	s, negative := strings.CutPrefix(Trim(text), "-")
	s, ok = strings.CutPrefix(s, "P")
	if !ok || s == "" || strings.HasSuffix(s, "T") {
		return Value{}, false
	}
	total, afterT, isFixed := OfInt(0), false, true
	for _, unit := range durationUnits {
		if unit.afterT && !afterT {
			s, afterT = strings.CutPrefix(s, "T")
		}
		rest := strings.TrimLeft(s, "0123456789.")
		if rest == "" || rest[0] != unit.letter || unit.afterT != afterT {
			continue
		}
		digits := s[:len(s)-len(rest)]
		count, isNumber := ParseNumber(digits)
		if !isNumber || unit.letter != 'S' && strings.Contains(digits, ".") {
			return Value{}, false
		}
		isFixed = isFixed && (unit.seconds > 0 || count.isZero())
		total, s = Add(total, Multiply(count, OfInt(unit.seconds))), rest[1:]
	}
	switch {
	case s != "" || total.kind == Missing:
		return Value{}, false
	case !isFixed:
		return fault(notFixedLength, OfText(text)), true
	case negative:
		return negateNumber(total), true
	}
	return total, true
}

// parseQuantity reads a number or a duration.
func parseQuantity(s string, point byte) (Value, bool) {
	if number, ok := parseNumber(s, point); ok {
		return number, true
	}
	return parseDuration(s)
}
