package value

import (
	"slices"

	"github.com/cockroachdb/apd/v3"
)

// The results here need not end, so they are rounded as a quotient is. They are
// computed in decimal, because floating point differs from one processor to another.

// approximate runs a computation with enough digits for quotientPlaces after the point.
func approximate(operand Value, compute func(d *apd.ErrDecimal, result *apd.Decimal)) Value {
	const spare = quotientPlaces + 8
	for whole := int64(8); ; {
		var result apd.Decimal
		d := apd.MakeErrDecimal(apd.BaseContext.WithPrecision(uint32(whole + spare)))
		compute(&d, &result)
		needed := result.NumDigits() + int64(result.Exponent)
		switch {
		case d.Err() != nil || result.Form != apd.Finite || needed > maxDigits:
			return fault(outOfRange, operand)
		case needed < -quotientPlaces:
			return OfInt(0)
		case needed <= whole:
			d.Ctx.Rounding = apd.RoundHalfEven
			return fromBig(d.Quantize(&result, &result, -quotientPlaces), operand)
		}
		whole = needed
	}
}

func squareRoot(v Value) Value {
	if v.isNegative() {
		return fault(outOfDomain, v)
	}
	return approximate(v, func(d *apd.ErrDecimal, result *apd.Decimal) { d.Sqrt(result, v.big()) })
}

func power(args []Value) Value {
	return onNumbers(args[0], args[1], func(base, exponent Value) Value {
		switch {
		case exponent.isZero():
			return OfInt(1)
		case base.isZero() && exponent.isNegative() || base.isNegative() && !exponent.isWhole():
			return fault(outOfDomain, base)
		case base.isZero():
			return base
		case compareNumbers(absNumber(exponent), OfInt(1e9)) > 0:
			return fault(outOfRange, exponent)
		}
		return approximate(base, func(d *apd.ErrDecimal, result *apd.Decimal) { d.Pow(result, base.big(), exponent.big()) })
	})
}

// logarithm is natural, unless a base is given.
func logarithm(args []Value) Value {
	return onNumbers(args[0], args[len(args)-1], func(x, base Value) Value {
		switch {
		case x.isNegative() || x.isZero():
			return fault(outOfDomain, x)
		case base.isNegative() || base.isZero() || len(args) > 1 && base == OfInt(1):
			return fault(outOfDomain, base)
		}
		return approximate(x, func(d *apd.ErrDecimal, result *apd.Decimal) {
			d.Ln(result, x.big())
			if len(args) > 1 {
				d.Quo(result, result, d.Ln(new(apd.Decimal), base.big()))
			}
		})
	})
}

// Deviation returns the standard deviation of a sample of numbers, or nothing for fewer than two.
func Deviation(numbers []Value) Value {
	n := int64(len(numbers))
	if n < 2 {
		return Value{}
	}
	var sum, squares, square apd.Decimal
	d := apd.MakeErrDecimal(exact)
	for _, v := range numbers {
		x := v.big()
		d.Add(&sum, &sum, x)
		d.Add(&squares, &squares, d.Mul(&square, x, x))
	}
	spread := d.Sub(&squares, d.Mul(&squares, &squares, apd.New(n, 0)), d.Mul(&square, &sum, &sum))
	return approximate(numbers[0], func(d *apd.ErrDecimal, result *apd.Decimal) {
		d.Sqrt(result, d.Quo(result, spread, apd.New(n*(n-1), 0)))
	})
}

// Percentile sorts some numbers, and interpolates between the two around p: a fraction up to 1, and above that a percentage.
func Percentile(numbers []Value, p Value) Value {
	p = p.ToNumber()
	switch {
	case p.kind == Missing:
		return p
	case p.isNegative() || compareNumbers(p, OfInt(100)) > 0:
		return fault(notPercentile, p)
	case len(numbers) == 0:
		return Value{}
	case compareNumbers(p, OfInt(1)) > 0:
		p = Multiply(p, decimal(1, 2))
	}
	slices.SortFunc(numbers, compareNumbers)
	rank := Multiply(p, OfInt(int64(len(numbers)-1)))
	if rank.kind == Missing {
		return rank
	}
	below := floorNumber(rank)
	i := below.clamp(len(numbers))
	if below == rank {
		return numbers[i]
	}
	return Add(numbers[i], Multiply(Subtract(numbers[i+1], numbers[i]), Subtract(rank, below)))
}
