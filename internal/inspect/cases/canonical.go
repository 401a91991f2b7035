package cases

import (
	"math"
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

// canonical writes a document so that two have the same text only if they are the same as XML:
// names by namespace, attributes in order, and no comments or white space between elements.
func canonical(xml []byte) ([]byte, error) {
	const longestLine = 100
	var document xmlscan.Document
	if err := document.Scan(xml, "", &xmlscan.Limits{Bytes: math.MaxInt32}); err != nil {
		return nil, err
	}
	root := tree(&document)
	if line := root.append(nil, ""); len(line) <= longestLine {
		return line, nil
	}
	return root.append(nil, "\n"), nil
}

type element struct {
	name, attributes string
	children         []*element
	// texts has what is before each child, and what is after the last.
	texts []string
}

func tree(d *xmlscan.Document) *element {
	elements := make([]element, len(d.Elements))
	d.Walk(func(token xmlscan.Token) {
		switch token.Kind {
		case xmlscan.Start:
			e := &elements[token.Element]
			*e = element{name: d.Local(token.Element), attributes: attributes(d, token.Element), texts: []string{""}}
			if parent := d.Elements[token.Element].Parent; parent >= 0 {
				p := &elements[parent]
				p.children, p.texts = append(p.children, e), append(p.texts, "")
			}
		case xmlscan.Text:
			texts := elements[token.Element].texts
			texts[len(texts)-1] += token.Text
		}
	})
	return &elements[0]
}

func attributes(d *xmlscan.Document, e int32) string {
	var all []string
	for a := d.Elements[e].Attr; a < d.Elements[e].AttrEnd; a++ {
		name := d.AttrLocal(a)
		if uri := d.AttrURI(a); uri != "" {
			name = "{" + uri + "}" + name
		}
		all = append(all, attribute(name, d.AttrText(a)))
	}
	slices.Sort(all)
	inherited := ""
	if parent := d.Elements[e].Parent; parent >= 0 {
		inherited = d.URI(parent)
	}
	if d.URI(e) != inherited {
		all = slices.Insert(all, 0, attribute("xmlns", d.URI(e)))
	}
	return strings.Join(all, "")
}

func attribute(name, value string) string {
	return " " + name + `="` + string(xmlscan.AppendAttrText(nil, value)) + `"`
}

// append writes e. margin starts each of its lines, or is empty to keep it on one.
func (e *element) append(dst []byte, margin string) []byte {
	dst = append(dst, "<"+e.name+e.attributes...)
	text := strings.Join(e.texts, "")
	if len(e.children) == 0 && text == "" {
		return append(dst, "/>"...)
	}
	dst = append(dst, '>')
	if len(e.children) > 0 && strings.Trim(text, " \t\r\n") == "" {
		inner := margin
		if margin != "" {
			inner += "  "
		}
		for _, child := range e.children {
			dst = child.append(append(dst, inner...), inner)
		}
		dst = append(dst, margin...)
	} else {
		for i, child := range e.children {
			dst = child.append(xmlscan.AppendText(dst, e.texts[i]), "")
		}
		dst = xmlscan.AppendText(dst, e.texts[len(e.children)])
	}
	return append(dst, "</"+e.name+">"...)
}
