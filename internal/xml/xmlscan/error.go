package xmlscan

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Error says why a document was refused.
type Error struct {
	// Line and Column count from 1. Columns count characters.
	Line, Column int
	Cause        string
	// Limit is set if the document passed a limit, which the cause names.
	Limit bool
}

func (e *Error) Error() string {
	return fmt.Sprintf("line %d, column %d: %s", e.Line, e.Column, e.Cause)
}

// A fault is an Error whose place is still an offset.
type fault struct {
	at    int
	cause string
	limit bool
}

func faultAt(at int, format string, args ...any) *fault {
	return &fault{at: at, cause: fmt.Sprintf(format, args...)}
}

func limitAt(at int, format string, args ...any) *fault {
	return &fault{at: at, cause: fmt.Sprintf(format, args...), limit: true}
}

// unexpected reports that something other than what was wanted stands at s[i].
func unexpected(s string, i int, wanted string) *fault {
	if i >= len(s) {
		return faultAt(len(s), "expected %s, but the text ends", wanted)
	}
	if _, f := skipChar(s, i); f != nil {
		return f
	}
	r, _ := utf8.DecodeRuneInString(s[i:])
	return faultAt(i, "expected %s, found %s", wanted, strconv.QuoteRune(r))
}

func (f *fault) in(text string) *Error {
	line, column := position(text, f.at)
	return &Error{Line: line, Column: column, Cause: f.cause, Limit: f.limit}
}

func position(text string, at int) (line, column int) {
	before := text[:min(at, len(text))]
	line = 1 + strings.Count(before, "\n") + strings.Count(before, "\r") - strings.Count(before, "\r\n")
	return line, 1 + utf8.RuneCountInString(before[strings.LastIndexAny(before, "\r\n")+1:])
}

// brief cuts a name or value down to what a message can quote.
func brief(s string) string {
	const most = 80
	if len(s) <= most {
		return s
	}
	return strings.ToValidUTF8(s[:most], "") + "…"
}

// notXML says what a text is that has something other than a tag at s[i], where the root should begin.
func notXML(s string, i int) *fault {
	rest := s[i:]
	switch {
	case trim(s) == "":
		return faultAt(0, "the document is empty")
	case rest == "":
		return faultAt(i, "the document has no root element")
	case rest[0] == '{' || rest[0] == '[':
		return faultAt(i, "this is JSON, not XML")
	case strings.HasPrefix(rest, `"<`) || strings.HasPrefix(rest, `"\u003`):
		return faultAt(i, "this is a quoted JSON string, not XML; send the XML that is inside it")
	case strings.HasPrefix(rest, "&lt;") || hasPrefixFold(rest, "%3C"):
		return faultAt(i, "this is escaped XML; send it with < written as <")
	case rest[0] == '#' && digitValue(byteAt(rest, 1)) < 10:
		return framed(i, "NETCONF")
	case rest[0] == '<':
		return framed(i, "syslog")
	case strings.HasPrefix(rest, "\x1f\x8b"):
		return faultAt(i, "this is compressed with gzip, not XML")
	case strings.HasPrefix(rest, "PK\x03\x04"):
		return faultAt(i, "this is a zip archive, not XML")
	}
	return unexpected(s, i, "< to begin the root element")
}

func framed(at int, protocol string) *fault {
	return faultAt(at, "this is the framing of %s, not XML; send only the document, as publish --framing %s does", protocol, strings.ToLower(protocol))
}

// startsWithPriority tells whether s begins as a syslog message does, with <30> or the like.
func startsWithPriority(s string) bool {
	end := 1
	for digitValue(byteAt(s, end)) < 10 {
		end++
	}
	return end > 1 && byteAt(s, end) == '>'
}

// looksLikeHTML tells whether a text that is not XML begins as a web page does.
func looksLikeHTML(s string) bool {
	for {
		s = s[skipSpace(s, 0):]
		if !strings.HasPrefix(s, "<?") && !strings.HasPrefix(s, "<!--") {
			break
		}
		_, s, _ = strings.Cut(s, ">")
	}
	if hasPrefixFold(s, "<!DOCTYPE") {
		s = s[skipSpace(s, len("<!DOCTYPE")):]
	} else {
		s = strings.TrimPrefix(s, "<")
	}
	return strings.EqualFold(s[:skipName(s, 0)], "html")
}

func hasPrefixFold(s, prefix string) bool {
	return len(s) >= len(prefix) && strings.EqualFold(s[:len(prefix)], prefix)
}
