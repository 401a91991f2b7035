package syntax

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/exmlql/exmlqld/internal/lang/value"
)

// chars gathers the text between tags or in an attribute. As long as that is one
// piece of the source it stays a substring, so that a constant costs no memory.
type chars struct {
	first string
	more  []byte
	// What lies from keepFrom to keepTo is safe from trimming, as it starts and ends
	// with a reference or CDATA. kept says whether there is any such.
	keepFrom, keepTo int
	kept             bool
}

func (c *chars) length() int { return len(c.first) + len(c.more) }

func (c *chars) add(piece string) {
	if c.length() == 0 {
		c.first = piece
	} else {
		c.more = append(c.more, piece...)
	}
}

func (c *chars) keep(piece string) {
	if !c.kept {
		c.kept, c.keepFrom = true, c.length()
	}
	c.add(piece)
	c.keepTo = c.length()
}

func (c *chars) String() string {
	if len(c.more) == 0 {
		return c.first
	}
	return c.first + string(c.more)
}

// blank reports whether there is nothing but the template's own white space.
func (c *chars) blank() bool { return !c.kept && value.Trim(c.String()) == "" }

const whiteSpace = " \t\n\r"

// trimmed returns the text without the template's own white space at either end, or both.
func (c *chars) trimmed(left, right bool) string {
	text := c.String()
	from, to := 0, len(text)
	if left {
		from = len(text) - len(strings.TrimLeft(text, whiteSpace))
	}
	if right {
		to = len(strings.TrimRight(text, whiteSpace))
	}
	if c.kept {
		from, to = min(from, c.keepFrom), max(to, c.keepTo)
	}
	return text[min(from, to):to]
}

// readChars reads up to the end of the source or a place where stop is true. With a quote it reads inside a
// string, up to the closing quote; without one it reads between tags, where there may be comments and CDATA.
func (s *scanner) readChars(quote byte, stop func(*scanner) bool) (c chars) {
	start := s.at
	flush := func() { c.add(s.text[start:s.at]) }
	for s.at < len(s.text) {
		switch b := s.text[s.at]; {
		case b == quote && s.byteAt(1) == quote:
			s.at++
			flush()
			s.at++
		case b == '&':
			flush()
			c.keep(s.reference())
		case b == '<' && quote == 0 && s.sees("<!--"):
			flush()
			s.at += s.xmlCommentLength()
		case b == '<' && quote == 0 && s.sees("<![CDATA["):
			flush()
			c.keep(s.cdata())
		case b == quote || stop(s):
			flush()
			return c
		default:
			s.at++
			continue
		}
		start = s.at
	}
	flush()
	return c
}

func (s *scanner) cdata() string {
	inside, _, closed := strings.Cut(s.rest()[len("<![CDATA["):], "]]>")
	if !closed {
		Fail(s.at, "this CDATA section is never closed; end it with ]]>")
	}
	s.at += len("<![CDATA[") + len(inside) + len("]]>")
	return inside
}

var entities = map[string]string{"lt": "<", "gt": ">", "amp": "&", "quot": `"`, "apos": "'"}

// reference reads the character reference at hand. An & that starts none stands for itself.
func (s *scanner) reference() string {
	name, numeric := strings.CutPrefix(s.rest()[1:], "#")
	n := runLength(name, false)
	if n == 0 || !strings.HasPrefix(name[n:], ";") {
		s.at++
		return "&"
	}
	written := s.rest()[:len(s.rest())-len(name)+n+1]
	text := entities[name[:n]]
	if numeric {
		if text = character(name[:n]); text == "" {
			Fail(s.at, "%s is not a character that XML allows", Brief(written))
		}
	} else if text == "" {
		Fail(s.at, "%s is not one of XML's five entities; write the character itself, its number as in &#160;, or &amp; for a plain &", Brief(written))
	}
	s.at += len(written)
	return text
}

func character(number string) string {
	base := 10
	if hex, ok := strings.CutPrefix(number, "x"); ok {
		number, base = hex, 16
	}
	code, err := strconv.ParseUint(number, base, 31)
	r := rune(code)
	if err != nil || !utf8.ValidRune(r) || r == 0xFFFE || r == 0xFFFF || r < ' ' && !value.IsSpace(byte(r)) {
		return ""
	}
	return string(r)
}

// recordText records what was read from start on as a constant. Its token
// leaves out the white space that is trimmed, which the formatter may then change.
func (s *scanner) recordText(start int, text string, left, right bool, use Use, l layout) *Constant {
	end := s.at
	if left {
		start = end - len(strings.TrimLeft(s.text[start:end], whiteSpace))
	}
	if right {
		end = start + len(strings.TrimRight(s.text[start:end], whiteSpace))
	}
	s.record(start, end, plain, l)
	return s.constant(value.Normalized(text), use, 0)
}

// subject takes the string after IN.
func (s *scanner) subject() *Constant {
	w := s.quoted("a subject")
	if problem := SubjectProblem(w.Text); problem != "" {
		Fail(w.At, "%q is not a subject: %s", Brief(w.Text), problem)
	}
	return s.constant(value.Normalized(w.Text), UseSubject, 1)
}

// SubjectProblem says why a subject, which may have wildcards, is not one, or returns nothing.
func SubjectProblem(subject string) string {
	if strings.ContainsFunc(subject, isBlankOrControl) {
		return "it cannot hold white space or control characters"
	}
	for rest, more := subject, true; more; {
		var token string
		switch token, rest, more = strings.Cut(rest, "."); {
		case token == "":
			return "it must be tokens with one dot between them, as in xml.orders"
		case token == ">" && more:
			return "> can only be the last token; * stands for one token"
		case len(token) > 1 && strings.ContainsAny(token, "*>"):
			return "* and > stand for whole tokens, as in xml.*.temp or xml.>"
		}
	}
	return ""
}

func isBlankOrControl(r rune) bool { return r <= ' ' || r == 0x7F }
