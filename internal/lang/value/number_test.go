package value

import (
	"math"
	"math/big"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestParseNumber(t *testing.T) {
	for text, want := range map[string]string{
		"0": "0", "-0": "0", "-0.0e5": "0", "+7": "7", "007": "7", "1.50": "1.5", ".5": "0.5", "5.": "5", " 12\n": "12",
		"1e3": "1000", "1.5E-3": "0.0015", "1e+2": "100", "100e-2": "1", "0e99999999999999999999": "0",
		"0x1F": "31", "0X00ff": "255", "0x0": "0", "0xFFFFFFFFFFFFFFFF": "18446744073709551615",
		"1e-19":  "0.0000000000000000001",
		"1e399":  "1" + strings.Repeat("0", 399),
		"1e-400": "0." + strings.Repeat("0", 399) + "1",
		"12345678901234567890.123456789012345678900": "12345678901234567890.1234567890123456789",
	} {
		if v, ok := ParseNumber(text); !ok || v.String() != want {
			t.Errorf("%q reads as %s, want %s", text, notation(v), want)
		}
	}
	for _, text := range []string{
		"", " ", ".", "-", "+.", "--1", "1.2.3", "1,5", "1 000", "1_000", "e5", "1e", "1e+", "1e1.5", "NaN", "Inf", "١",
		"0x", "0xG", "0x@", "-0x1", "0x-1", "0x1.8", "1e400", "1e-401", "1e99999999999999999999", "0x" + strings.Repeat("f", 400),
	} {
		if v, ok := ParseNumber(text); ok {
			t.Errorf("%q reads as %s", text, v)
		}
	}
}

// numberText draws numbers that crowd around the limits of 64-bit arithmetic and the halves of rounding.
var numberText = rapid.Custom(func(t *rapid.T) string {
	digits := rapid.OneOf(
		rapid.StringMatching(`[0-9]{1,4}`),
		rapid.StringMatching(`[0-9]{16,21}`),
		rapid.StringMatching(`[059]{1,45}`),
		rapid.StringMatching(`922337203685477580[6-9]|1844674407370955161[4-7]|[1248]`),
	).Draw(t, "digits")
	exponent := rapid.OneOf(rapid.IntRange(-3, 1), rapid.IntRange(-45, 20)).Draw(t, "exponent")
	return rapid.SampledFrom([]string{"", "-"}).Draw(t, "sign") + digits + "e" + strconv.Itoa(exponent)
})

func drawNumber(t *rapid.T, label string) (Value, *big.Rat) {
	text := numberText.Draw(t, label)
	v, _ := ParseNumber(text)
	exact, _ := new(big.Rat).SetString(text)
	wantExactly(t, text, v, exact)
	return v, exact
}

// wantExactly also checks that got has the one representation of its number.
func wantExactly(t *rapid.T, what string, got Value, want *big.Rat) {
	places, _ := want.FloatPrec()
	printed := want.FloatString(places)
	if canonical, _ := ParseNumber(printed); got.String() != printed || got != canonical {
		t.Fatalf("%s = %s (%#v), want %s", what, notation(got), got, printed)
	}
}

// rounded returns x at some places. away decides, from the digits kept and how the rest compares with a half.
func rounded(x *big.Rat, places int, away func(kept *big.Int, half int) bool) *big.Rat {
	scale, _ := new(big.Rat).SetString("1e" + strconv.Itoa(places))
	scaled := new(big.Rat).Mul(x, scale)
	kept, rest := new(big.Int).QuoRem(scaled.Num(), scaled.Denom(), new(big.Int))
	if rest.Sign() != 0 && away(kept, rest.Lsh(rest, 1).CmpAbs(scaled.Denom())) {
		kept.Add(kept, big.NewInt(int64(x.Sign())))
	}
	return scaled.Quo(new(big.Rat).SetInt(kept), scale)
}

// often checks a property on more cases than one run of rapid draws.
func often(t *testing.T, property func(*rapid.T)) {
	rapid.Check(t, func(t *rapid.T) {
		for range 50 {
			property(t)
		}
	})
}

func TestArithmeticAgreesWithRationals(t *testing.T) {
	often(t, func(t *rapid.T) {
		a, x := drawNumber(t, "a")
		b, y := drawNumber(t, "b")
		wantExactly(t, "a + b", Add(a, b), new(big.Rat).Add(x, y))
		wantExactly(t, "a - b", Subtract(a, b), new(big.Rat).Sub(x, y))
		wantExactly(t, "a * b", Multiply(a, b), new(big.Rat).Mul(x, y))
		wantExactly(t, "-a", Negate(a), new(big.Rat).Neg(x))
		if got := Order(a, b); got != x.Cmp(y) {
			t.Fatalf("Order = %d", got)
		}
		if y.Sign() == 0 {
			return
		}
		quotient := new(big.Rat).Quo(x, y)
		wantExactly(t, "a / b", Divide(a, b), rounded(quotient, 12, func(kept *big.Int, half int) bool {
			return half > 0 || half == 0 && kept.Bit(0) == 1
		}))
		whole := rounded(quotient, 0, func(*big.Int, int) bool { return false })
		wantExactly(t, "a % b", Remainder(a, b), whole.Sub(x, whole.Mul(whole, y)))
	})
}

func TestRoundingAgreesWithRationals(t *testing.T) {
	often(t, func(t *rapid.T) {
		a, x := drawNumber(t, "a")
		places := rapid.IntRange(-22, 45).Draw(t, "places")
		nearest := rounded(x, places, func(_ *big.Int, half int) bool { return half >= 0 })
		wantExactly(t, "round", call(t, "round", a, OfInt(int64(places))), nearest)
		wantExactly(t, "floor", call(t, "floor", a), rounded(x, 0, func(*big.Int, int) bool { return x.Sign() < 0 }))
		wantExactly(t, "ceil", call(t, "ceil", a), rounded(x, 0, func(*big.Int, int) bool { return x.Sign() > 0 }))
		wantExactly(t, "abs", call(t, "abs", a), new(big.Rat).Abs(x))
		if got, want := call(t, "format", a, OfInt(int64(places))), nearest.FloatString(max(places, 0)); got != OfText(want) {
			t.Fatalf("format = %s, want %s", got, want)
		}
		want, _ := x.Float64()
		if got, ok := a.Float(); !ok || got != want {
			t.Fatalf("Float = %v, want %v", got, want)
		}
	})
}

func TestFloatStaysFinite(t *testing.T) {
	for text, want := range map[string]float64{"1e399": math.MaxFloat64, "-1e399": -math.MaxFloat64, "-1e-400": 0} {
		if got, ok := OfText(text).Float(); !ok || math.Float64bits(got) != math.Float64bits(want) {
			t.Errorf("%s gives %v, want %v", text, got, want)
		}
	}
	if _, ok := OfText("x").Float(); ok {
		t.Error("x is a float")
	}
}
