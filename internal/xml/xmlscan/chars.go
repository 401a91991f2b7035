package xmlscan

import "unicode/utf8"

// The classes of ASCII bytes. Other bytes are in none.
const (
	space     = 1 << iota
	nameStart // as namespaces have it, without the colon
	nameChar
	plainText  // stands for itself in an element
	plainValue // stands for itself in an attribute's value
	legal
	unescaped // is written as it is, in text and in values
)

var class = func() (table [256]uint8) {
	for c := ' '; c < utf8.RuneSelf; c++ {
		table[c] = legal | plainText | plainValue | unescaped
		switch {
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', c == '_':
			table[c] |= nameStart | nameChar
		case '0' <= c && c <= '9', c == '-', c == '.':
			table[c] |= nameChar
		}
	}
	table[' '] |= space
	table['\t'], table['\n'], table['\r'] = legal|space|plainText, legal|space|plainText, legal|space
	table['<'], table['&'], table[']'] = legal, legal, legal|plainValue
	table['"'], table['\''] = legal|plainText, legal|plainText
	table['>'] &^= unescaped
	return table
}()

func skip(s string, i int, classes uint8) int {
	for uint(i) < uint(len(s)) && class[s[i]]&classes != 0 {
		i++
	}
	return i
}

func skipSpace(s string, i int) int { return skip(s, i, space) }

// byteAt returns s[i], or past the end a byte that is in no class.
func byteAt(s string, i int) byte {
	if uint(i) < uint(len(s)) {
		return s[i]
	}
	return 0
}

func trim(s string) string {
	for len(s) > 0 && class[s[0]]&space != 0 {
		s = s[1:]
	}
	for len(s) > 0 && class[s[len(s)-1]]&space != 0 {
		s = s[:len(s)-1]
	}
	return s
}

func isChar(r rune) bool {
	if r < utf8.RuneSelf {
		return r >= 0 && class[r]&legal != 0
	}
	return r < 0xD800 || 0xE000 <= r && r <= 0xFFFD || 0x10000 <= r && r <= utf8.MaxRune
}

// skipChar passes one character, which must be one that XML allows.
func skipChar(s string, i int) (int, *fault) {
	r, size := utf8.DecodeRuneInString(s[i:])
	if r == utf8.RuneError && size == 1 {
		return i, notUTF8(s, i)
	}
	if !isChar(r) {
		return i, faultAt(i, "the character %U is not allowed in XML", r)
	}
	return i + size, nil
}

// IsName tells whether s is an XML name without a colon.
func IsName(s string) bool { return s != "" && skipName(s, 0) == len(s) }

// skipName passes a name without a colon. It returns i if none begins there.
func skipName(s string, i int) int {
	if class[byteAt(s, i)]&nameStart == 0 {
		if r, _ := utf8.DecodeRuneInString(s[i:]); !isWideNameStart(r) {
			return i
		}
	}
	return skipNameChars(s, i)
}

func skipNameChars(s string, i int) int {
	for {
		if i = skip(s, i, nameChar); byteAt(s, i) < utf8.RuneSelf {
			return i
		}
		r, size := utf8.DecodeRuneInString(s[i:])
		if size == 1 || !isWideNameChar(r) {
			return i
		}
		i += size
	}
}

// skipQName passes a name that may have a prefix, and also returns where its local part begins.
func skipQName(s string, i int, wanted string) (local, end int, f *fault) {
	local, end = i, skipName(s, i)
	if end > i && byteAt(s, end) == ':' {
		local = end + 1
		end = skipName(s, local)
	}
	if end > local && byteAt(s, end) != ':' {
		return local, end, nil
	}
	if end == i && byteAt(s, i) != ':' {
		return i, i, unexpected(s, i, wanted)
	}
	return i, i, faultAt(i, "%s is not a name: a colon may stand only between a prefix and a local name", brief(s[i:skipNameToken(s, i)]))
}

// skipNameToken passes name characters and colons.
func skipNameToken(s string, i int) int {
	for i = skipNameChars(s, i); byteAt(s, i) == ':'; {
		i = skipNameChars(s, i+1)
	}
	return i
}

// The ranges are those of XML 1.0's fifth edition, and of XML 1.1.
func isWideNameStart(r rune) bool {
	switch {
	case r <= 0x2FF:
		return r >= 0xC0 && r != 0xD7 && r != 0xF7
	case r <= 0x1FFF:
		return r >= 0x370 && r != 0x37E
	case r <= 0x2FEF:
		return r == 0x200C || r == 0x200D || 0x2070 <= r && r <= 0x218F || r >= 0x2C00
	case r <= 0xFFFD:
		return 0x3001 <= r && r <= 0xD7FF || 0xF900 <= r && r <= 0xFDCF || r >= 0xFDF0
	}
	return 0x10000 <= r && r <= 0xEFFFF
}

func isWideNameChar(r rune) bool {
	return isWideNameStart(r) || r == 0xB7 || 0x300 <= r && r <= 0x36F || r == 0x203F || r == 0x2040
}
