package value

import (
	"cmp"
	"math"
	"math/bits"
	"strings"

	"github.com/cockroachdb/apd/v3"
)

// Each operation here takes numbers. It tries 64-bit arithmetic, which does not
// allocate, and goes to apd when an operand or the result does not fit.

// quotientPlaces is where a quotient is rounded.
const quotientPlaces = 12

// exact has room for the product of any two numbers, so it never rounds unasked.
var exact = apd.BaseContext.WithPrecision(4 * maxDigits)

func (v Value) big() *apd.Decimal {
	if v.isSmall() {
		return apd.New(v.n, -v.aux)
	}
	d, _, _ := apd.NewFromString(v.text) // The text was printed from a number.
	return d
}

// fromBig returns d, or a fault that blames operand if d has too many digits.
func fromBig(d *apd.Decimal, operand Value) Value {
	if v, ok := fromDigits(d.Negative, d.Coeff.String(), "", int64(d.Exponent)); ok {
		return v
	}
	return fault(outOfRange, operand)
}

func applyBig(op func(result, x, y *apd.Decimal) (apd.Condition, error), a, b Value) Value {
	var result apd.Decimal
	if _, err := op(&result, a.big(), b.big()); err != nil {
		return fault(outOfRange, a)
	}
	return fromBig(&result, a)
}

// product returns n × factor, if that fits.
func product(n int64, factor uint64) (int64, bool) {
	high, low := bits.Mul64(magnitude(n), factor)
	return withSign(low, n < 0), high == 0 && low <= math.MaxInt64
}

// align returns the coefficients of a and b at the same number of places, if they fit.
func align(a, b Value) (x, y int64, places int, ok bool) {
	switch {
	case !a.isSmall() || !b.isSmall():
		return 0, 0, 0, false
	case a.aux < b.aux:
		x, ok = product(a.n, powersOfTen[b.aux-a.aux])
		return x, b.n, int(b.aux), ok
	default:
		y, ok = product(b.n, powersOfTen[a.aux-b.aux])
		return a.n, y, int(a.aux), ok
	}
}

func compareNumbers(a, b Value) int {
	if x, y, _, ok := align(a, b); ok {
		return cmp.Compare(x, y)
	}
	return a.big().Cmp(b.big())
}

func (v Value) isNegative() bool { return v.n < 0 || strings.HasPrefix(v.text, "-") }

func (v Value) isZero() bool { return v.isSmall() && v.n == 0 }

func (v Value) isWhole() bool { return v.aux == 0 && !strings.Contains(v.text, ".") }

func negateNumber(v Value) Value {
	switch {
	case v.isSmall():
		v.n = -v.n
	case v.isNegative():
		v.text = v.text[1:]
	default:
		v.text = "-" + v.text
	}
	return v
}

func addNumbers(a, b Value) Value {
	if x, y, places, ok := align(a, b); ok {
		if sum := x + y; (sum > x) == (y > 0) {
			return decimal(sum, places)
		}
	}
	return applyBig(exact.Add, a, b)
}

func multiplyNumbers(a, b Value) Value {
	if a.isSmall() && b.isSmall() {
		if n, ok := product(a.n, magnitude(b.n)); ok {
			return decimal(withSign(magnitude(n), (a.n < 0) != (b.n < 0)), int(a.aux+b.aux))
		}
	}
	return applyBig(exact.Mul, a, b)
}

// remainderOfNumbers has the sign of a. The divisor is not zero.
func remainderOfNumbers(a, b Value) Value {
	if x, y, places, ok := align(a, b); ok {
		return decimal(x%y, places)
	}
	return applyBig(exact.Rem, a, b)
}

// divideNumbers rounds half to even at quotientPlaces. The divisor is not zero.
func divideNumbers(a, b Value) Value {
	if quotient, ok := divideSmall(a, b); ok {
		return quotient
	}
	x, y := a.big(), b.big()
	if shift := x.Exponent - y.Exponent + quotientPlaces; shift >= 0 {
		scaleUp(&x.Coeff, shift)
	} else {
		scaleUp(&y.Coeff, -shift)
	}
	quotient := apd.Decimal{Negative: x.Negative != y.Negative, Exponent: -quotientPlaces}
	var rest apd.BigInt
	quotient.Coeff.QuoRem(&x.Coeff, &y.Coeff, &rest)
	if half := rest.Lsh(&rest, 1).Cmp(&y.Coeff); half > 0 || half == 0 && quotient.Coeff.Bit(0) == 1 {
		quotient.Coeff.Add(&quotient.Coeff, apd.NewBigInt(1))
	}
	return fromBig(&quotient, a)
}

func scaleUp(n *apd.BigInt, places int32) {
	var factor apd.BigInt
	n.Mul(n, factor.Exp(apd.NewBigInt(10), apd.NewBigInt(int64(places)), nil))
}

// divideSmall finds the whole part and the fraction apart, so that neither needs over 64 bits.
func divideSmall(a, b Value) (Value, bool) {
	x, y, _, ok := align(a, b)
	if !ok {
		return Value{}, false
	}
	divisor := magnitude(y)
	high, low := bits.Mul64(magnitude(x%y), powersOfTen[quotientPlaces])
	fraction, rest := bits.Div64(high, low, divisor)
	if rest*2 > divisor || rest*2 == divisor && fraction%2 == 1 {
		fraction++
	}
	return addNumbers(OfInt(x/y), decimal(withSign(fraction, (x < 0) != (y < 0)), quotientPlaces)), true
}

// roundNumber rounds v to places, which is at most maxDigits+1 from zero. The mode
// is apd.RoundFloor, apd.RoundCeiling or apd.RoundHalfUp, which is away from zero.
func roundNumber(v Value, places int, mode apd.Rounder) Value {
	if v.isSmall() && places >= int(v.aux) {
		return v
	}
	if v.isSmall() && places >= 0 {
		unit := powersOfTen[int(v.aux)-places]
		n, rest := magnitude(v.n)/unit, magnitude(v.n)%unit
		if rest != 0 && roundsAway(mode, v.n < 0, rest*2 >= unit) {
			n++
		}
		return decimal(withSign(n, v.n < 0), places)
	}
	d := v.big()
	dropped := -d.Exponent - int32(places)
	if dropped <= 0 {
		return v
	}
	var rest apd.BigInt
	unit := apd.NewBigInt(1)
	scaleUp(unit, dropped)
	rounded := apd.Decimal{Negative: d.Negative, Exponent: int32(-places)}
	rounded.Coeff.QuoRem(&d.Coeff, unit, &rest)
	if rest.Sign() != 0 && roundsAway(mode, d.Negative, rest.Lsh(&rest, 1).Cmp(unit) >= 0) {
		rounded.Coeff.Add(&rounded.Coeff, apd.NewBigInt(1))
	}
	return fromBig(&rounded, v)
}

// roundsAway reports whether a number that loses digits moves away from zero.
func roundsAway(mode apd.Rounder, negative, halfOrMore bool) bool {
	switch mode {
	case apd.RoundFloor:
		return negative
	case apd.RoundCeiling:
		return !negative
	default:
		return halfOrMore
	}
}
