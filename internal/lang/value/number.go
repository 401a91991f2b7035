package value

import (
	"math"
	"math/big"
	"strconv"
	"strings"
)

// A number is small if it is n / 10^aux for an n other than math.MinInt64 and at
// most maxSmallPlaces places, with no trailing zero after the point. Any other is
// big, and is held as it prints.
const maxSmallPlaces = 18

// maxDigits bounds the digits on each side of the point. It covers every float64,
// and keeps arithmetic cheap whatever a document holds.
const maxDigits = 400

var powersOfTen = func() (p [20]uint64) {
	p[0] = 1
	for i := 1; i < len(p); i++ {
		p[i] = p[i-1] * 10
	}
	return p
}()

func (v Value) isSmall() bool { return v.kind == Number && v.text == "" }

// decimal returns n / 10^places.
func decimal(n int64, places int) Value {
	for places > 0 && n%10 == 0 {
		n /= 10
		places--
	}
	if places > maxSmallPlaces || n == math.MinInt64 {
		return Value{kind: Number, text: string(appendDecimal(nil, n, places))}
	}
	return Value{kind: Number, n: n, aux: int32(places)}
}

func magnitude(n int64) uint64 {
	if n < 0 {
		return -uint64(n)
	}
	return uint64(n)
}

func withSign(magnitude uint64, negative bool) int64 {
	if negative {
		return -int64(magnitude)
	}
	return int64(magnitude)
}

func appendDecimal(dst []byte, n int64, places int) []byte {
	if places == 0 {
		return strconv.AppendInt(dst, n, 10)
	}
	if n < 0 {
		dst = append(dst, '-')
	}
	var buf [20]byte
	digits := strconv.AppendUint(buf[:0], magnitude(n), 10)
	if whole := len(digits) - places; whole > 0 {
		dst = append(append(dst, digits[:whole]...), '.')
		return append(dst, digits[whole:]...)
	}
	dst = appendRepeated(append(dst, "0."...), '0', places-len(digits))
	return append(dst, digits...)
}

func appendRepeated(dst []byte, c byte, count int) []byte {
	for range count {
		dst = append(dst, c)
	}
	return dst
}

// ToNumber returns v as a number, reading text that is a number or a duration.
func (v Value) ToNumber() Value {
	if v.kind == Number || v.kind == Missing {
		return v
	}
	if number, ok := parseQuantity(v.text, '.'); ok {
		return number
	}
	return fault(notNumber, v)
}

// Float returns the float64 nearest to a number, or to text that is one. It keeps
// order, though not strictly, and never gives an infinity or a negative zero.
func (v Value) Float() (float64, bool) {
	if v.kind == Text {
		v, _ = parseQuantity(v.text, '.')
	}
	if v.kind != Number {
		return 0, false
	}
	if v.isSmall() && (v.aux == 0 || magnitude(v.n) <= 1<<53) {
		// There is only one rounding here, so it agrees with ParseFloat.
		return float64(v.n) / float64(powersOfTen[v.aux]), true
	}
	f, _ := strconv.ParseFloat(v.String(), 64) // Out of range, it gives an infinity.
	if f == 0 {
		return 0, true
	}
	return max(-math.MaxFloat64, min(f, math.MaxFloat64)), true
}

// ParseNumber reads an optional sign, digits with an optional point and an optional
// exponent; or 0x and hexadecimal digits. It refuses a number that needs over
// 400 digits on either side of the point.
func ParseNumber(s string) (Value, bool) { return parseNumber(s, '.') }

func parseNumber(s string, point byte) (Value, bool) {
	if v, ok := parsePlain(s, point); ok {
		return v, true
	}
	s = Trim(s)
	if len(s) > 2 && s[0] == '0' && s[1]|0x20 == 'x' {
		return parseHex(s[2:])
	}
	negative, s := cutSign(s)
	whole, s := cutDigits(s)
	var fraction string
	if s != "" && s[0] == point {
		fraction, s = cutDigits(s[1:])
	}
	exponent, ok := parseExponent(s)
	if !ok || whole == "" && fraction == "" {
		return Value{}, false
	}
	return fromDigits(negative, whole, fraction, exponent)
}

// parsePlain reads the usual number, which is short and has no exponent, in one pass.
func parsePlain(s string, point byte) (Value, bool) {
	negative, s := cutSign(s)
	if s == "" || len(s) > maxSmallPlaces {
		return Value{}, false
	}
	var n uint64
	places := 0
	for i := range len(s) {
		switch c := s[i]; {
		case isDigit(c):
			n = n*10 + uint64(c-'0')
		case c == point && places == 0 && i < len(s)-1:
			places = len(s) - 1 - i
		default:
			return Value{}, false
		}
	}
	return decimal(withSign(n, negative), places), true
}

func isDigit(c byte) bool { return c-'0' <= 9 }

func cutSign(s string) (negative bool, rest string) {
	if s != "" && (s[0] == '-' || s[0] == '+') {
		return s[0] == '-', s[1:]
	}
	return false, s
}

func cutDigits(s string) (digits, rest string) {
	i := 0
	for i < len(s) && isDigit(s[i]) {
		i++
	}
	return s[:i], s[i:]
}

// parseExponent reads all of s, which may be empty. A huge exponent is held at a size that is still refused.
func parseExponent(s string) (int64, bool) {
	if s == "" {
		return 0, true
	}
	if s[0]|0x20 != 'e' {
		return 0, false
	}
	negative, s := cutSign(s[1:])
	digits, rest := cutDigits(s)
	var exponent uint64
	for i := range len(digits) {
		exponent = min(exponent*10+uint64(digits[i]-'0'), 1<<40)
	}
	return withSign(exponent, negative), digits != "" && rest == ""
}

// fromDigits returns whole.fraction × 10^exponent.
func fromDigits(negative bool, whole, fraction string, exponent int64) (Value, bool) {
	fraction = strings.TrimRight(fraction, "0")
	places := int64(len(fraction)) - exponent
	if fraction == "" {
		trimmed := strings.TrimRight(whole, "0")
		places -= int64(len(whole) - len(trimmed))
		whole = trimmed
	}
	if whole = strings.TrimLeft(whole, "0"); whole == "" {
		fraction = strings.TrimLeft(fraction, "0")
	}
	digits := int64(len(whole) + len(fraction))
	if digits == 0 {
		return OfInt(0), true
	}
	if places > maxDigits || digits-places > maxDigits {
		return Value{}, false
	}
	zeros := max(-places, 0)
	if digits+zeros < int64(len(powersOfTen)) {
		n := shiftIn(shiftIn(0, whole), fraction) * powersOfTen[zeros]
		if n <= math.MaxInt64 {
			return decimal(withSign(n, negative), int(places+zeros)), true
		}
	}
	return Value{kind: Number, text: printBig(negative, whole+fraction, int(places))}, true
}

// shiftIn returns n with digits written after it.
func shiftIn(n uint64, digits string) uint64 {
	for i := range len(digits) {
		n = n*10 + uint64(digits[i]-'0')
	}
	return n
}

func printBig(negative bool, digits string, places int) string {
	sign := ""
	if negative {
		sign = "-"
	}
	switch whole := len(digits) - places; {
	case places <= 0:
		return sign + digits + strings.Repeat("0", -places)
	case whole > 0:
		return sign + digits[:whole] + "." + digits[whole:]
	default:
		return sign + "0." + strings.Repeat("0", -whole) + digits
	}
}

func parseHex(digits string) (Value, bool) {
	for i := range len(digits) {
		if !isDigit(digits[i]) && digits[i]|0x20-'a' >= 6 {
			return Value{}, false
		}
	}
	switch digits = strings.TrimLeft(digits, "0"); {
	case digits == "":
		return OfInt(0), true
	case len(digits) > maxDigits:
		return Value{}, false
	}
	if n, err := strconv.ParseInt(digits, 16, 64); err == nil {
		return OfInt(n), true
	}
	n, _ := new(big.Int).SetString(digits, 16)
	return ParseNumber(n.String())
}
