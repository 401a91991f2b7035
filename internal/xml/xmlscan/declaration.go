package xmlscan

import (
	"bytes"
	"strings"
)

// A declaration is what <?xml … ?> says. It is zero for a document without one.
type declaration struct {
	end        int
	encoding   span
	version11  bool
	standalone bool
}

const declarationOpen = "<?xml"

// readDeclaration reads the declaration that s begins with, after any white space.
func readDeclaration(s string) (declaration, *fault) {
	var d declaration
	i := skipSpace(s, 0)
	if !strings.HasPrefix(s[i:], declarationOpen) {
		return d, nil
	}
	if i += len(declarationOpen); skipNameToken(s, i) > i {
		return d, nil
	}
	for _, name := range [...]string{"version", "encoding", "standalone"} {
		start := skipSpace(s, i)
		if start == i || !strings.HasPrefix(s[start:], name) {
			if name == "version" {
				return d, unexpected(s, start, `version="1.0" in the XML declaration`)
			}
			continue
		}
		value, f := readSetting(s, start+len(name))
		if f != nil {
			return d, f
		}
		if !d.set(name, s[value.start:value.end], value) {
			return d, faultAt(value.start, "%q is not a valid value for %s in the XML declaration", brief(s[value.start:value.end]), name)
		}
		i = value.end + 1
	}
	if i = skipSpace(s, i); !strings.HasPrefix(s[i:], instructionClose) {
		return d, unexpected(s, i, "?> to end the XML declaration")
	}
	d.end = i + len(instructionClose)
	return d, nil
}

// readSetting reads = and a quoted word, and returns where the word is.
func readSetting(s string, i int) (span, *fault) {
	if i = skipSpace(s, i); byteAt(s, i) != '=' {
		return span{}, unexpected(s, i, "= in the XML declaration")
	}
	i = skipSpace(s, i+1)
	quote := byteAt(s, i)
	if quote != '"' && quote != '\'' {
		return span{}, unexpected(s, i, "a straight quote in the XML declaration")
	}
	end := skip(s, i+1, nameChar)
	if byteAt(s, end) != quote {
		return span{}, unexpected(s, end, "a closing quote in the XML declaration")
	}
	return span{i + 1, end}, nil
}

func (d *declaration) set(name, value string, at span) (valid bool) {
	switch name {
	case "version":
		d.version11 = value == "1.1"
		return value != ""
	case "encoding":
		d.encoding = at
		return class[byteAt(value, 0)]&nameStart != 0
	}
	d.standalone = value == "yes"
	return d.standalone || value == "no"
}

// withoutWideLineEnds turns the line ends that only XML 1.1 has into line feeds.
func withoutWideLineEnds(text []byte) []byte {
	for _, end := range [...]string{"\r\u0085", "\u0085", "\u2028"} {
		if strings.Contains(view(text), end) {
			// After a carriage return, a bare line feed would be taken as the same line end.
			text = bytes.ReplaceAll(text, []byte(end), []byte("\r\n"))
		}
	}
	return text
}
