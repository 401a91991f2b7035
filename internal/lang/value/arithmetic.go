package value

// Add returns a + b: the sum of two numbers, or a time moved by a number of seconds.
func Add(a, b Value) Value {
	if a.kind == Missing || b.kind == Missing {
		return Value{}
	}
	a, b = a.toNumberOrTime(), b.toNumberOrTime()
	switch {
	case a.kind == Missing || b.kind == Missing:
		return firstMissing(a, b)
	case a.kind == Time && b.kind == Time:
		return fault(notNumber, b)
	case a.kind == Time:
		return moveTime(a, b)
	case b.kind == Time:
		return moveTime(b, a)
	}
	return addNumbers(a, b)
}

// Subtract returns a - b: the difference of two numbers, the seconds between two
// times, or a time moved back. Text beside a time is read as a time, unless it is a length to go back by.
func Subtract(a, b Value) Value {
	switch {
	case a.kind == Missing || b.kind == Missing:
		return Value{}
	case a.kind == Time && b.isText() && !isLength(b.text):
		b = b.ToTime()
	case b.kind == Time && a.isText():
		a = a.ToTime()
	}
	a, b = a.toNumberOrTime(), b.toNumberOrTime()
	switch {
	case a.kind == Missing || b.kind == Missing:
		return firstMissing(a, b)
	case a.kind == Time && b.kind == Time:
		return secondsBetween(b, a)
	case a.kind == Time:
		return moveTime(a, negateNumber(b))
	case b.kind == Time:
		return fault(notNumber, b)
	}
	return addNumbers(a, negateNumber(b))
}

// isLength reports whether text is a duration, or a number that is too small for a Unix time after 1973 and spells no date.
func isLength(text string) bool {
	number, ok := ParseNumber(text)
	if !ok {
		_, ok = parseDuration(text)
		return ok
	}
	return compareNumbers(absNumber(number), OfInt(1e8)) < 0 && !isCompactTime(Trim(text))
}

// Multiply returns a × b.
func Multiply(a, b Value) Value { return onNumbers(a, b, multiplyNumbers) }

// Divide returns a / b, rounded half to even at 12 places.
func Divide(a, b Value) Value { return onNumbers(a, b, unlessByZero(divideNumbers)) }

// Remainder returns what is left of a after taking whole multiples of b, with the sign of a.
func Remainder(a, b Value) Value { return onNumbers(a, b, unlessByZero(remainderOfNumbers)) }

// Negate returns -v.
func Negate(v Value) Value {
	if v = v.ToNumber(); v.kind == Missing {
		return v
	}
	return negateNumber(v)
}

func onNumbers(a, b Value, op func(a, b Value) Value) Value {
	if a.kind == Missing || b.kind == Missing {
		return Value{}
	}
	if a, b = a.ToNumber(), b.ToNumber(); a.kind == Missing || b.kind == Missing {
		return firstMissing(a, b)
	}
	return op(a, b)
}

func unlessByZero(op func(a, b Value) Value) func(a, b Value) Value {
	return func(a, b Value) Value {
		if b.isZero() {
			return fault(dividedByZero, a)
		}
		return op(a, b)
	}
}

func (v Value) toNumberOrTime() Value {
	if v = v.Sortable(); v.isText() {
		return fault(notNumberOrTime, v)
	}
	return v
}
