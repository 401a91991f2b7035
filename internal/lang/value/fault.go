package value

import "unicode/utf8"

// problem says why an operation gave a missing value.
type problem int32

const (
	noProblem problem = iota
	notNumber
	notFixedLength
	notWhole
	notTime
	notNumberOrTime
	notBoolean
	notAddress
	notRange
	notRegexp
	notLayout
	notZone
	notDecimalMark
	notInLayout
	notBase64
	notEncodedText
	notLatitude
	notLongitude
	notArea
	notPercentile
	outOfDomain
	dividedByZero
	outOfRange
	tooLong
)

var problemPhrases = [...]string{
	notNumber:       "is not a number",
	notFixedLength:  "is not a number of seconds, as years and months vary in length",
	notWhole:        "is not a whole number",
	notTime:         "is not a time",
	notNumberOrTime: "is not a number or a time",
	notBoolean:      "is not true or false",
	notAddress:      "is not an IP address",
	notRange:        "is not an address range",
	notRegexp:       "is not a regular expression",
	notLayout:       "is not a time layout",
	notZone:         "is not a time zone",
	notDecimalMark:  "is not a decimal mark",
	notInLayout:     "is not a time in the given layout",
	notBase64:       "is not Base64",
	notEncodedText:  "is Base64 of something other than text",
	notLatitude:     "is not a latitude, from -90 to 90",
	notLongitude:    "is not a longitude, from -180 to 180",
	notArea:         "is not an area in CAP, GML or WKT",
	notPercentile:   "is not a percentile, from 0 to 100",
	outOfDomain:     "has no such root, power or logarithm",
	dividedByZero:   "is divided by zero",
	outOfRange:      "gives a result that is out of range",
	tooLong:         "is too long",
}

// maxSample bounds the bytes of a fault's sample, which ends up in logs.
const maxSample = 100

// fault returns a missing value that blames operand.
func fault(p problem, operand Value) Value {
	return Value{aux: int32(p), text: operand.String()}
}

// IsFault reports whether v is missing because an operation could not be done.
func (v Value) IsFault() bool { return v.kind == Missing && v.aux != int32(noProblem) }

// Fault returns, for a value of which IsFault is true, a fixed phrase such as
// "is not a number" and the start of the text that the phrase is about.
func (v Value) Fault() (phrase, sample string) {
	if !v.IsFault() {
		return "", ""
	}
	sample = v.text
	if len(sample) > maxSample {
		end := maxSample
		for end > 0 && !utf8.RuneStart(sample[end]) {
			end--
		}
		sample = sample[:end] + "…"
	}
	return problemPhrases[v.aux], sample
}

// Blames reports whether v is a fault that is about text.
func (v Value) Blames(text string) bool { return v.IsFault() && v.text == text }

// firstMissing returns whichever of a and b is missing, with its fault. One of them must be.
func firstMissing(a, b Value) Value {
	if a.kind == Missing {
		return a
	}
	return b
}
