package corpus

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/pflag"

	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

// Framing is what a protocol puts around documents. The reader finds the documents in any
// framing that it knows, but complains, once for each source, of one that it was not told of.
type Framing string

// The framings.
const (
	Syslog  Framing = "syslog"
	Netconf Framing = "netconf"
)

// AddFlag adds --framing.
func (f *Framing) AddFlag(flags *pflag.FlagSet) {
	flags.Func("framing", "read documents that are framed by `PROTOCOL`: syslog or netconf", func(text string) error {
		*f = Framing(strings.ToLower(text))
		if *f != Syslog && *f != Netconf {
			return errors.New("write syslog or netconf")
		}
		return nil
	})
}

const endOfMessage = "]]>]]>"

// syslogHeader is a priority, perhaps after a length, or else the time with which a daemon starts a line.
var syslogHeader = regexp.MustCompile(`^((\d+ )?<\d{1,3}>|[A-Z][a-z]{2} [ \d]?\d( \d{4})? \d\d:\d\d:\d\d|\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\S* )`)

// looksFramed reports whether the start of a file is XML in a framing.
func looksFramed(head []byte) bool {
	isChunk := len(head) > 1 && head[0] == '#' && isDigit(head[1])
	return (isChunk || syslogHeader.Match(head)) && (bytes.Contains(head, []byte("</")) || bytes.Contains(head, []byte("/>")))
}

// skipFrame skips a piece of framing at the window's start, and reports whether there was one.
func (s *splitter) skipFrame(mark int) bool {
	if s.at(mark) == '<' && !isDigit(s.at(mark+1)) {
		return false
	}
	end, framing, what := s.pastNetconfMark(mark), Netconf, "a mark of NETCONF"
	if end == mark {
		end, framing, what = s.pastSyslogPrefix(mark), Syslog, "a syslog prefix"
	}
	if end == mark {
		return false
	}
	if framing != s.framing && !s.hasComplained {
		s.hasComplained = true
		s.complaint = &Error{Place: s.place(), Cause: fmt.Sprintf("this is %s, not XML; read such input with --framing %s", what, framing)}
	}
	_, size := chunkMark(s.at, mark)
	s.skipText(end)
	if size > 0 {
		s.joinChunks(size)
	}
	return true
}

// pastNetconfMark returns the end of the mark at i, or i.
func (s *splitter) pastNetconfMark(i int) int {
	if s.hasPrefix(i, endOfMessage) {
		return i + len(endOfMessage)
	}
	end, _ := chunkMark(s.at, i)
	return end
}

// pastSyslogPrefix returns where the XML of the syslog line at i starts, or the end of a line with none.
// It returns i if this is no syslog line.
func (s *splitter) pastSyslogPrefix(i int) int {
	end, inBrackets, inQuotes := i, false, false
	for ; s.has(end) && !isLineEnd(s.text[end]) && s.text[end] != 0; end++ {
		// The structured data of RFC 5424 may quote anything.
		switch c := s.text[end]; {
		case inQuotes && c == '\\' && s.has(end+1):
			end++
		case inQuotes:
			inQuotes = c != '"'
		case c == '"':
			inQuotes = inBrackets && s.text[end-1] == '='
		case c == '[' || c == ']':
			inBrackets = c == '['
		case c == '<' && (s.at(end+1) == '?' || s.at(end+1) == '!' || s.atQualifiedName(end)):
			return s.prefixUpTo(i, s.pastProse(end))
		}
	}
	return s.prefixUpTo(i, end)
}

func (s *splitter) prefixUpTo(i, end int) int {
	const longestHeader = 64
	if s.framing == Syslog || syslogHeader.Match(s.text[i:min(end, i+longestHeader)]) {
		return end
	}
	return i
}

// atQualifiedName is false for <ann@example.org> and the like.
func (s *splitter) atQualifiedName(i int) bool {
	name := bytes.Map(func(r rune) rune {
		if r == ':' || r >= 0x80 {
			return '_'
		}
		return r
	}, s.slice(s.nameAt(i)))
	return s.atStartTag(i) && xmlscan.IsName(string(name))
}

// pastProse returns i if XML starts there. A lone tag among words, such as <info>, is prose up to the end of its line,
// unless its end tag comes on a later line of the same message.
func (s *splitter) pastProse(i int) int {
	end, closed := s.pastTag(i + 1)
	if !s.atStartTag(i) || bytes.IndexByte(s.text[i:end], '=') >= 0 || closed && s.isEmptyTag(end) {
		return i
	}
	if next := s.span(end, space); closed && s.at(next) == '<' && !isDigit(s.at(next+1)) {
		return i
	}
	for end = i; s.has(end) && !isLineEnd(s.text[end]); end++ {
		if s.hasPrefix(end, "</") || s.hasPrefix(end, "/>") {
			return i
		}
	}
	if s.messageHolds(end, "</"+string(s.slice(s.nameAt(i)))) {
		return i
	}
	return end
}

// messageHolds reports whether text comes after i and before the next line with a syslog header.
func (s *splitter) messageHolds(i int, text string) bool {
	const longestMessage = 64 << 10
	for limit := i + longestMessage; i < limit && s.has(i); {
		line := i + 1
		for i = line; i < limit && s.has(i) && !isLineEnd(s.text[i]); {
			i++
		}
		if syslogHeader.Match(s.text[line:i]) {
			return false
		}
		if bytes.Contains(s.text[line:i], []byte(text)) {
			return true
		}
	}
	return false
}

// frameBefore returns the start of the framing that shows the '<' at i to be outside the document before, or 0.
func (s *splitter) frameBefore(i int) int {
	const longestGap = 256
	from := max(0, i-longestGap)
	before := bytes.TrimRight(s.text[from:i], whiteSpace)
	line := from + bytes.LastIndexAny(s.text[from:i], "\r\n") + 1
	switch {
	case bytes.HasSuffix(before, []byte(endOfMessage)):
		return from + len(before) - len(endOfMessage)
	case s.chunks != nil && bytes.Contains(before, []byte("\n##")):
		return from + bytes.Index(before, []byte("\n##"))
	case line > from && (s.framing == Syslog || s.hasComplained || line == i && isDigit(s.at(i+1))):
		if end, _ := s.pastTag(i + 1); syslogHeader.Match(s.text[line:end]) {
			return line
		}
	}
	return 0
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
