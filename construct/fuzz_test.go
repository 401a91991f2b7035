package construct_test

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

// FuzzWellFormed checks that every result is well-formed, whatever the template, the document and a header hold.
func FuzzWellFormed(f *testing.F) {
	for _, template := range []string{
		`$e`, `$c`, `<r a=$v b="[$c]" ID=F($v, $t)>$v$c{$h}]]$c</>`, `<$v k=$h/>`, `<$t xmlns=$v>$e</>`,
		`<p:r xmlns:q=$v q:k="1" p:k="2">{EACH <$h>$c</>}</>`, `<r>]{EACH BY $t <p:g>&#13;$e</>}<![CDATA[]]]]>&gt;</>`,
		`<r>{WHERE <$/> ELEMENT_AS $x IN $e CONSTRUCT $x}{substring($h, 2, 1)}</>`, "<r a=\"\x01\">\x02\uFFFE</>",
	} {
		f.Add(template, `<a k="&lt;&quot;&#10;">]]&gt;<b k="p:x">>&amp;</b><!--c--><?pi?><![CDATA[<]]></a>`, "<&\"\x00\xFF]]>")
		f.Add(template, `<p:a xmlns:p="other" xmlns="d" k="urn:p"><b xmlns="" p:k="">></b></p:a>`, "name")
		f.Add(template, `<!DOCTYPE a [<!ENTITY e "<b k='x'>&#38;#60;</b>">]><a>&e;</a>`, "xmlns:x")
	}
	f.Fuzz(func(t *testing.T, template, document, header string) {
		e := core.New(core.Config{
			Limits: core.Limits{Rows: 2000, Results: 200, ResultBytes: 1 << 16},
			OnResult: func(r core.Result) {
				if err := wellFormed(r.XML); err != nil && !r.Forwarded {
					t.Errorf("%v in %q", err, r.XML)
				}
			},
		})
		query := `NAMESPACE p = "urn:p" WHERE <$t k=$v?>$c</> ELEMENT_AS $e #A, LET $h = header(#A, "H") CONSTRUCT ` + template
		if e.Subscribe("q", query) != nil {
			t.Skip()
		}
		e.Publish(core.Document{Subject: "xml.in", XML: []byte(document), Header: map[string][]string{"H": {header}}})
	})
}

// wellFormed asks the scanner, which also checks namespaces, and then encoding/xml.
func wellFormed(result []byte) error {
	var refusal error
	e := core.New(core.Config{OnAside: func(a core.Aside) { refusal = errors.New(a.Cause) }})
	e.Publish(core.Document{Subject: "xml.in", XML: result})
	for decoder := xml.NewDecoder(bytes.NewReader(result)); refusal == nil; {
		_, err := decoder.Token()
		if errors.Is(err, io.EOF) || isNewerName(err) {
			return nil
		}
		refusal = err
	}
	return refusal
}

// isNewerName reports whether encoding/xml refused a name that XML has allowed since its fifth edition.
func isNewerName(err error) bool {
	mistake, ok := errors.AsType[*xml.SyntaxError](err)
	if !ok {
		return false
	}
	name, aboutName := strings.CutPrefix(mistake.Msg, "invalid XML name: ")
	return aboutName && xmlscan.IsName(strings.Replace(name, ":", "", 1))
}
