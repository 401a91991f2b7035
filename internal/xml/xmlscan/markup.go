package xmlscan

import (
	"strings"
	"unicode/utf8"
)

const (
	commentOpen, commentClose         = "<!--", "-->"
	cdataOpen, cdataClose             = "<![CDATA[", "]]>"
	instructionOpen, instructionClose = "<?", "?>"
)

// skipUntil passes the characters from s[from] to the end of closer, for the markup that began at s[i].
func (p *patches) skipUntil(s string, i, from int, closer, what string) (int, *fault) {
	length := strings.Index(s[from:], closer)
	if length < 0 {
		return i, faultAt(i, "this %s is never closed", what)
	}
	return from + length + len(closer), p.checkText(s, from, from+length)
}

func (p *patches) skipComment(s string, i int) (int, *fault) {
	end, f := p.skipUntil(s, i, i+len(commentOpen), "--", "comment")
	if f == nil && byteAt(s, end) != '>' {
		f = faultAt(end-len("--"), "-- is not allowed inside a comment")
	}
	return end + len(">"), f
}

func (p *patches) skipInstruction(s string, i int) (int, *fault) {
	target := i + len(instructionOpen)
	end := skipName(s, target)
	switch {
	case end == target:
		return i, unexpected(s, end, "the name of a processing instruction")
	case strings.EqualFold(s[target:end], "xml"):
		return i, faultAt(i, "an XML declaration may stand only at the start of a document, as <?xml in lower case")
	case class[byteAt(s, end)]&space == 0 && !strings.HasPrefix(s[end:], instructionClose):
		return i, unexpected(s, end, "a space or ?> after the name of a processing instruction")
	}
	return p.skipUntil(s, i, end, instructionClose, "processing instruction")
}

// skipMarkup passes the comment, instruction or CDATA section at s[i].
func (p *patches) skipMarkup(s string, i int) (int, *fault) {
	switch rest := s[i:]; {
	case strings.HasPrefix(rest, instructionOpen):
		return p.skipInstruction(s, i)
	case strings.HasPrefix(rest, commentOpen):
		return p.skipComment(s, i)
	case strings.HasPrefix(rest, cdataOpen):
		return p.skipUntil(s, i, i+len(cdataOpen), cdataClose, "CDATA section")
	case hasPrefixFold(rest, doctypeOpen):
		return i, faultAt(i, "a DOCTYPE may stand only once, before the root element, as <!DOCTYPE in upper case")
	}
	return i, unexpected(s, i+len("<!"), "-- or [CDATA[ after <!")
}

// skipMisc passes the white space, comments and instructions that may stand around the root.
func skipMisc(s string, i int) (_ int, f *fault) {
	for f == nil {
		i = skipSpace(s, i)
		if !strings.HasPrefix(s[i:], instructionOpen) && !strings.HasPrefix(s[i:], commentOpen) {
			break
		}
		i, f = unnoted.skipMarkup(s, i)
	}
	return i, f
}

// A reference is what stands between & and ;. In this order it fits four words, which the compiler keeps in registers.
type reference struct {
	entity string // "" for a character reference
	end    int
	char   rune // 0 for an entity that needs a declaration
	// needsPatch marks one that XML would refuse.
	needsPatch bool
}

// readReference reads the reference at s[i]. With a fault, char is set if it is one that XML does not allow.
func readReference(s string, i int) (reference, *fault) {
	if byteAt(s, i+1) == '#' {
		return readCharReference(s, i)
	}
	end := skipName(s, i+1)
	if end == i+1 || byteAt(s, end) != ';' {
		return reference{}, faultAt(i, "& must begin a reference that ends with ; (write &amp; for the character itself)")
	}
	ref := reference{entity: s[i+1 : end], end: end + 1}
	switch ref.entity {
	case "lt":
		ref.char = '<'
	case "gt":
		ref.char = '>'
	case "amp":
		ref.char = '&'
	case "apos":
		ref.char = '\''
	case "quot":
		ref.char = '"'
	}
	return ref, nil
}

func readCharReference(s string, i int) (reference, *fault) {
	base, digits := rune(10), i+len("&#")
	if byteAt(s, digits) == 'x' {
		base, digits = 16, digits+1
	}
	end, char := digits, rune(0)
	for ; digitValue(byteAt(s, end)) < base; end++ {
		char = min(char*base+digitValue(s[end]), utf8.MaxRune+1)
	}
	if end == digits || byteAt(s, end) != ';' {
		return reference{}, faultAt(i, "a character reference is written as &#233; or &#xE9;")
	}
	ref := reference{char: char, end: end + 1}
	if !isChar(char) {
		return ref, faultAt(i, "%s stands for a character that is not allowed in XML", brief(s[i:ref.end]))
	}
	return ref, nil
}

func digitValue(c byte) rune {
	switch lower := c | 0x20; {
	case '0' <= c && c <= '9':
		return rune(c - '0')
	case 'a' <= lower && lower <= 'f':
		return rune(lower-'a') + 10
	}
	return 16
}
