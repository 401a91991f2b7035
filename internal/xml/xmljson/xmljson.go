// Package xmljson writes a document as JSON.
//
// Every element is an object, the children of one name are always an array, and every value is a string. So the shape
// does not depend on how many children there are or on what a value looks like, and no reader rounds a number.
package xmljson

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

// A result may be larger and deeper than the documents that it was made of.
var noLimits = xmlscan.Limits{Bytes: math.MaxInt32, Depth: math.MaxInt32, Attributes: math.MaxInt32, Expansion: math.MaxInt32}

// Converter reuses its memory. The zero value is ready, and is for one goroutine.
type Converter struct {
	document xmlscan.Document
	// content has, by element, its texts and children in order.
	content [][]piece
	out     []byte
}

// A piece is a text, or else a child.
type piece struct {
	text  string
	child int32
}

// Append adds the JSON for a document to dst. charset is that of its Content-Type, or "".
func (c *Converter) Append(dst, xml []byte, charset string) ([]byte, error) {
	if err := c.document.Scan(xml, charset, &noLimits); err != nil {
		return dst, err
	}
	c.content = make([][]piece, len(c.document.Elements))
	c.document.Walk(c.collect)
	c.out = append(dst, '{')
	c.key(c.document.Local(0))
	c.element(0, "")
	return append(c.out, '}'), nil
}

func (c *Converter) collect(token xmlscan.Token) {
	switch e := token.Element; {
	case token.Kind == xmlscan.Text:
		c.content[e] = append(c.content[e], piece{text: token.Text})
	case token.Kind == xmlscan.Start && e > 0:
		parent := c.document.Elements[e].Parent
		c.content[parent] = append(c.content[parent], piece{child: e})
	}
}

func (c *Converter) element(e int32, outerURI string) {
	d := &c.document
	c.out = append(c.out, '{')
	uri := d.URI(e)
	if uri != outerURI {
		c.member("#ns", uri)
	}
	c.attributes(e)

	var text strings.Builder
	var names []string
	children := map[string][]int32{}
	for _, p := range c.content[e] {
		if p.child == 0 {
			text.WriteString(p.text)
			continue
		}
		name := d.Local(p.child)
		if children[name] == nil {
			names = append(names, name)
		}
		children[name] = append(children[name], p.child)
	}
	isMixed := len(names) > 0 && strings.Trim(text.String(), " \t\r\n") != ""
	if isMixed || len(names) == 0 && text.Len() > 0 {
		c.member("#text", text.String())
	}
	for _, name := range names {
		c.key(name)
		c.out = append(c.out, '[')
		for _, child := range children[name] {
			c.separate()
			c.element(child, uri)
		}
		c.out = append(c.out, ']')
	}
	if isMixed {
		c.order(e)
	}
	c.out = append(c.out, '}')
}

func (c *Converter) attributes(e int32) {
	d := &c.document
	declared := map[string]bool{"xml": true}
	for a := d.Elements[e].Attr; a < d.Elements[e].AttrEnd; a++ {
		prefix, name := d.AttrPrefix(a), d.AttrLocal(a)
		if prefix != "" {
			name = prefix + ":" + name
		}
		if prefix != "" && !declared[prefix] {
			declared[prefix] = true
			c.member("@xmlns:"+prefix, d.AttrURI(a))
		}
		c.member("@"+name, d.AttrText(a))
	}
}

// order lists mixed content as it stands: each text, and for each child its name and its place among those of that name.
func (c *Converter) order(e int32) {
	c.key("#mixed")
	c.out = append(c.out, '[')
	seen := map[string]int{}
	for _, p := range c.content[e] {
		c.separate()
		c.out = append(c.out, '{')
		if p.child == 0 {
			c.member("text", p.text)
		} else {
			name := c.document.Local(p.child)
			c.member("element", name)
			c.key("index")
			c.out = strconv.AppendInt(c.out, int64(seen[name]), 10)
			seen[name]++
		}
		c.out = append(c.out, '}')
	}
	c.out = append(c.out, ']')
}

func (c *Converter) separate() {
	if last := c.out[len(c.out)-1]; last != '{' && last != '[' {
		c.out = append(c.out, ',')
	}
}

func (c *Converter) key(name string) {
	c.separate()
	c.out = append(appendString(c.out, name), ':')
}

func (c *Converter) member(name, value string) {
	c.key(name)
	c.out = appendString(c.out, value)
}

// appendString takes what the scanner gives, which is valid UTF-8.
func appendString(dst []byte, s string) []byte {
	dst = append(dst, '"')
	for i := range len(s) {
		switch b := s[i]; {
		case b == '"' || b == '\\':
			dst = append(dst, '\\', b)
		case b == '\n':
			dst = append(dst, `\n`...)
		case b < ' ':
			dst = fmt.Appendf(dst, `\u%04x`, b)
		default:
			dst = append(dst, b)
		}
	}
	return append(dst, '"')
}
