package xmlscan

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
)

// notInEncoding reports bytes that the encoding they are read in does not have. data holds them.
func notInEncoding(at int, name, data string) *fault {
	if rest := data[validUTF8(data):]; name == "UTF-8" && rest != "" && !utf8.FullRuneInString(rest) {
		return faultAt(at, "the text ends in the middle of a UTF-8 character")
	}
	likely := likelyEncoding(data)
	if strings.EqualFold(likely, name) {
		return faultAt(at, "these bytes are not valid in the encoding %s", name)
	}
	return faultAt(at, "these bytes are not valid in the encoding %s; the text is probably in %s", name, likely)
}

// A candidate is an encoding, with a test of the characters that are common in its languages.
type candidate struct {
	name     string
	encoding encoding.Encoding
	common   func(r rune) bool
	// share is the percentage of the characters outside ASCII that must be common ones.
	share int
}

// Earlier candidates are the harder to pass by chance.
var candidates = []candidate{
	{"Shift_JIS", japanese.ShiftJIS, isKana, 20},
	{"EUC-JP", japanese.EUCJP, isKana, 20},
	{"KOI8-R", charmap.KOI8R, isSmallCyrillic, 75},
	{"windows-1251", charmap.Windows1251, isSmallCyrillic, 75},
	{"EUC-KR", korean.EUCKR, func(r rune) bool { return encodesWithin(korean.EUCKR, r, 0xB0, 0xC8) }, 90},
	{"GBK", simplifiedchinese.GBK, func(r rune) bool { return encodesWithin(simplifiedchinese.GBK, r, 0xB0, 0xD7) }, 75},
	{"Big5", traditionalchinese.Big5, isHan, 70},
	{"Shift_JIS", japanese.ShiftJIS, isHan, 70},
}

func isKana(r rune) bool          { return 0x3041 <= r && r <= 0x30FF }
func isSmallCyrillic(r rune) bool { return 'а' <= r && r <= 'я' }
func isHan(r rune) bool           { return unicode.Is(unicode.Han, r) }

// encodesWithin tells whether r is in the given rows of an EUC table, where the everyday characters are.
func encodesWithin(enc encoding.Encoding, r rune, firstRow, lastRow byte) bool {
	code, _ := enc.NewEncoder().String(string(r))
	return len(code) == 2 && firstRow <= code[0] && code[0] <= lastRow && code[1] >= 0xA1
}

// likelyEncoding guesses from the bytes that follow the first one outside ASCII.
func likelyEncoding(data string) string {
	if utf8.ValidString(data) {
		return "UTF-8"
	}
	const sampleSize = 2048
	sample := data[strings.IndexFunc(data, func(r rune) bool { return r >= utf8.RuneSelf }):]
	if len(sample) > sampleSize {
		sample = sample[:sampleSize]
	}
	// Western languages have their accents singly, among ASCII letters.
	high, inRuns := 0, 0
	for i := range len(sample) {
		if sample[i] >= utf8.RuneSelf {
			if high++; byteAt(sample, i+1) >= utf8.RuneSelf || byteAt(sample, i+2) >= utf8.RuneSelf {
				inRuns++
			}
		}
	}
	if high >= 4 && 2*inRuns > high {
		for _, c := range candidates {
			if c.fits(sample) {
				return c.name
			}
		}
	}
	return "ISO-8859-1 (Latin-1) or windows-1252"
}

func (c candidate) fits(sample string) bool {
	text, _ := c.encoding.NewDecoder().String(sample)
	all, common := 0, 0
	// The sample may end inside a character.
	for _, r := range strings.TrimSuffix(text, replacement) {
		if r == utf8.RuneError {
			return false
		}
		if r >= utf8.RuneSelf {
			if all++; c.common(r) {
				common++
			}
		}
	}
	return common > 0 && 100*common >= c.share*all
}
