package xmlscan

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
)

// FuzzScan checks that a copy of what was accepted reads the same, and that encoding/xml agrees where it accepts too.
func FuzzScan(f *testing.F) {
	for _, test := range readable {
		f.Add([]byte(test.xml))
	}
	for _, test := range malformed {
		f.Add([]byte(test.xml))
	}
	f.Add([]byte("\xFF\xFE<\x00a\x00/\x00>\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		d := Document{Elements: make([]Element, 0, 64)} // the fast lane needs the room
		if err := d.Scan(data, "", &Limits{Expansion: 1 << 12}); err != nil {
			if refused, ok := errors.AsType[*Error](err); !ok || refused.Line < 1 || refused.Column < 1 || refused.Cause == "" {
				t.Fatalf("a refusal with no place or cause: %#v", err)
			}
			return
		}
		got := tokens(&d)
		// Only XML 1.1 can undeclare a prefix.
		if !bytes.Contains(data, []byte("1.1")) {
			checkCopies(t, &d, got)
		}
		// encoding/xml knows nothing of a DOCTYPE, and confuses a namespace called xmlns with the prefix.
		if bytes.Contains(data, []byte(doctypeOpen)) || slices.ContainsFunc(got, func(s string) bool { return strings.Contains(s, "xmlns") }) {
			return
		}
		if want, err := standardTokens(data); err == nil && !slices.Equal(flattened(got), flattened(want)) {
			t.Fatalf("got %q, but encoding/xml gives %q", got, want)
		}
	})
}

func checkCopies(t *testing.T, d *Document, whole []string) {
	if copied := tokens(scanned(t, string(d.AppendElement(nil, 0, false)))); !slices.Equal(copied, whole) {
		t.Fatalf("the document is %q, but its copy is %q", whole, copied)
	}
	last := int32(len(d.Elements) - 1)
	copied := scanned(t, `<w xmlns="other">`+string(d.AppendElement(nil, last, true))+"</w>")
	if copied.URI(1) != d.URI(last) || copied.Value(1) != d.Value(last) {
		t.Fatalf("the copy of the last element differs: %q", tokens(copied))
	}
}

// flattened hides that encoding/xml leaves tabs and line ends in an attribute's value.
func flattened(list []string) []string {
	list, spaces := slices.Clone(list), strings.NewReplacer("\t", " ", "\n", " ", "\r", " ")
	for i, token := range list {
		if token[0] != '"' {
			list[i] = spaces.Replace(token)
		}
	}
	return list
}

func standardTokens(data []byte) (list []string, err error) {
	decoder, depth := xml.NewDecoder(bytes.NewReader(data)), 0
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return list, nil
		} else if err != nil {
			return nil, err
		}
		switch token := token.(type) {
		case xml.StartElement:
			depth++
			list = append(list, "<"+qualified(token.Name.Space, token.Name.Local))
			for _, a := range token.Attr {
				if a.Name.Space != "xmlns" && a.Name != (xml.Name{Local: "xmlns"}) {
					list = append(list, "@"+qualified(a.Name.Space, a.Name.Local)+"="+a.Value)
				}
			}
		case xml.EndElement:
			depth--
			list = append(list, ">")
		case xml.CharData:
			if depth > 0 {
				list = appendText(list, string(token))
			}
		}
	}
}
