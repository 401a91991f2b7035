package value

import (
	"fmt"
	"math/big"
	"slices"

	"github.com/cockroachdb/apd/v3"
)

func prepareNumber(p *preparation) Func {
	if len(p.literals) == 1 {
		return func(args []Value) Value { return readNumber(args[0], '.') }
	}
	arg := compileArg(p, 1, notDecimalMark, compileDecimalMark)
	return func(args []Value) Value {
		mark, failure := arg.get(args)
		if failure.IsFault() {
			return failure
		}
		return readNumber(args[0], mark)
	}
}

func compileDecimalMark(source string) (byte, error) {
	if source != "," && source != "." {
		return 0, fmt.Errorf(`%q is not a decimal mark; write "," or "."`, source)
	}
	return source[0], nil
}

// readNumber differs from ToNumber in that it also turns a time into Unix seconds.
func readNumber(v Value, mark byte) Value {
	switch v.kind {
	case Number:
		return v
	case Time:
		return secondsBetween(unixTime(0, 0), v)
	}
	if number, ok := parseQuantity(v.text, mark); ok {
		return number
	}
	return fault(notNumber, v)
}

func onNumber(op func(Value) Value) Func {
	return func(args []Value) Value {
		v := args[0].ToNumber()
		if v.kind == Missing {
			return v
		}
		return op(v)
	}
}

func absNumber(v Value) Value {
	if v.isNegative() {
		return negateNumber(v)
	}
	return v
}

func floorNumber(v Value) Value { return roundNumber(v, 0, apd.RoundFloor) }

func ceilNumber(v Value) Value { return roundNumber(v, 0, apd.RoundCeiling) }

func (v Value) toWhole() Value {
	number := v.ToNumber()
	if number.kind == Number && !number.isWhole() {
		return fault(notWhole, v)
	}
	return number
}

// clamp returns the whole number v, or the nearer of -limit and limit if it lies beyond them.
func (v Value) clamp(limit int) int {
	switch {
	case v.isSmall() && magnitude(v.n) <= uint64(limit):
		return int(v.n)
	case v.isNegative():
		return -limit
	}
	return limit
}

// bitAnd takes a negative number in two's complement.
func bitAnd(args []Value) Value {
	a, b := args[0].toWhole(), args[1].toWhole()
	switch {
	case a.kind == Missing || b.kind == Missing:
		return firstMissing(a, b)
	case a.isSmall() && b.isSmall():
		return OfInt(a.n & b.n)
	}
	x, _ := new(big.Int).SetString(a.String(), 10)
	y, _ := new(big.Int).SetString(b.String(), 10)
	if result, ok := ParseNumber(x.And(x, y).String()); ok {
		return result
	}
	return fault(outOfRange, a)
}

func round(args []Value) Value {
	rounded, _ := roundToPlaces(args)
	return rounded
}

func roundToPlaces(args []Value) (rounded Value, places int) {
	v, wanted := args[0].ToNumber(), OfInt(0)
	if len(args) > 1 {
		wanted = args[1].toWhole()
	}
	if v.kind == Missing || wanted.kind == Missing {
		return firstMissing(v, wanted), 0
	}
	places = wanted.clamp(maxDigits + 1)
	return roundNumber(v, places, apd.RoundHalfUp), places
}

func format(args []Value) Value {
	rounded, places := roundToPlaces(args)
	switch {
	case rounded.kind == Missing:
		return rounded
	case places > maxDigits:
		return fault(outOfRange, args[1])
	}
	var buf [40]byte
	text := rounded.Append(buf[:0])
	if places > 0 {
		if rounded.isWhole() {
			text = append(text, '.')
		}
		written := len(text) - 1 - slices.Index(text, '.')
		text = appendRepeated(text, '0', places-written)
	}
	return OfText(string(text))
}
