package console

import (
	"bytes"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

// readAside returns an aside with the whole of its document, as far as the server still has that.
func (c *console) readAside(r *http.Request) (aside apitype.StoredAside, document []byte, err error) {
	for page := (apitype.Page{}); ; {
		piece, err := askAbout[apitype.AsidePiece](r, c.server, wire.AsideGet, page)
		document, page.After = append(document, piece.Bytes()...), piece.Next
		if err != nil || piece.Next == "" {
			return piece.StoredAside, document, err
		}
	}
}

// asideDocument gives the bytes, to be saved.
func (c *console) asideDocument(r *http.Request) (any, error) {
	aside, document, err := c.readAside(r)
	return map[string]any{"base64": append([]byte{}, document...), "size": aside.Size}, err
}

// excerpt is a stretch of a document, which starts at a line and a column.
type excerpt struct {
	Text   string `json:"text"`
	Line   int    `json:"line"`
	Column int    `json:"column"`
}

// asideExcerpt gives what is around the place that an aside marks.
func (c *console) asideExcerpt(r *http.Request) (any, error) {
	aside, document, err := c.readAside(r)
	if err != nil {
		return nil, err
	}
	return around(asScanned(document, ""), aside.Line, aside.Column), nil
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// asScanned returns a document's text with the lines and columns that the scanner counts, however malformed it is.
func asScanned(data []byte, charset string) string {
	if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 || charset != "" {
		if text, err := xmlscan.ToUTF8(data, charset); err == nil {
			data = text
		}
	}
	return lineEnds.Replace(strings.TrimPrefix(string(bytes.Runes(data)), "\uFEFF"))
}

func around(text string, line, column int) excerpt {
	at := 0
	for ; line > 1 && strings.Contains(text[at:], "\n"); line-- {
		at += strings.IndexByte(text[at:], '\n') + 1
	}
	for ; column > 1 && at < len(text); column-- {
		_, size := utf8.DecodeRuneInString(text[at:])
		at += size
	}
	from, to := max(at-maxShownBytes/2, 0), min(at+maxShownBytes/2, len(text))
	if lineEnd := strings.IndexByte(text[from:at], '\n'); from > 0 && lineEnd >= 0 {
		from += lineEnd + 1
	}
	for from < at && !utf8.RuneStart(text[from]) {
		from++
	}
	before := text[:from]
	return excerpt{
		Text: strings.ToValidUTF8(text[from:to], ""),
		Line: 1 + strings.Count(before, "\n"), Column: 1 + utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:]),
	}
}
