package xmlscan

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// oddDocument is mostly well-formed, and mixes what the lane passes with what it must leave.
func oddDocument(r *rand.Rand) string {
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	var b strings.Builder
	var element func(depth int)
	element = func(depth int) {
		name := pick("a", "b", "ab", "p:a", "q:a", "xml:a", "aé", "sevench", "eightchr", "ninechars", "sixteen_letters_", "a-1.b")
		b.WriteString("<" + name)
		if depth == 0 {
			b.WriteString(` xmlns:p="u" xmlns:q="` + pick("u", "v") + `"`)
		}
		for range r.IntN(3) * r.IntN(3) {
			quote := pick(`"`, `'`)
			b.WriteString(pick(" ", " ", "\n\t", "\r\n") + pick("a", "b", "c", "d", "e", "p:a", "q:a", "xmlns", "xmlns:p", "xmlnsx", "xml:lang", "é") +
				pick("=", "=", "=", " = ") + quote + pick("", "u", "v", "/", ">", " x ", "]]>", "&lt;", "\t", "é") + quote)
		}
		if b.WriteString(pick("", "", " ")); depth > 0 && r.IntN(4) == 0 {
			b.WriteString("/>")
			return
		}
		b.WriteString(">")
		for range r.IntN(5) {
			if depth < 4 && r.IntN(2) == 0 {
				element(depth + 1)
			} else {
				b.WriteString(pick("x", "x", " ", "/", ">", "]]", `"'`, "&amp;", "\r\n", "é", "<!--c-->", "<?i?>", "<![CDATA[<]]>"))
			}
		}
		b.WriteString("</" + name + pick("", "", "", " ") + ">")
	}
	element(0)
	text := b.String()
	switch at := 1 + r.IntN(len(text)-1); r.IntN(6) {
	case 0:
		return text[:at]
	case 1:
		return text[:at] + text[at+1:]
	case 2:
		return text[:at] + pick("\x00", "\x01", "\x7F", "\xFF", "<", ">", "/", ":", "=", `"`, "'", " ", "&", "1", "a") + text[at+r.IntN(2):]
	}
	return text
}

// bodyWithoutLane is Document.body with every tag left to the general code.
func bodyWithoutLane(d *Document) *fault {
	s, w := d.text, d.work
	d.Elements, d.Attrs, w.open, w.depth = nil, nil, -1, 0
	d.resetNamespaces()
	i, f := d.startTag(0)
	for f == nil && w.open >= 0 {
		switch i = skip(s, i, plainText); {
		case i == len(s):
			f = faultAt(i, "not closed")
		case s[i] != '<':
			i, f = d.specialText(i)
		case byteAt(s, i+1) == '/':
			i, f = d.endTag(i)
		case byteAt(s, i+1) == '!' || byteAt(s, i+1) == '?':
			d.Elements[w.open].value = undecoded
			i, f = w.patches.skipMarkup(s, i)
		default:
			i, f = d.startTag(i)
		}
	}
	if f != nil {
		return f
	}
	return checkEpilog(s, i)
}

func TestTheLaneAgreesWithTheGeneralCode(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	// The lane adds elements only while there is room, so one Document is used for all, with what earlier ones left in it.
	var fast, general Document
	const documents = 30_000
	accepted := 0
	for range documents {
		text, limits := oddDocument(r), &Limits{Depth: 3 + r.IntN(6), Attributes: 2 + r.IntN(6)}
		err := fast.Scan([]byte(text), "", limits)
		w := general.workspace()
		w.limits, w.source = limits.withDefaults(), []byte(text)
		f := general.setText(&w.source)
		if f == nil {
			f = bodyWithoutLane(&general)
		}
		if (err == nil) != (f == nil) {
			t.Fatalf("%q: the lane gives %v, and the general code %v", text, err, f)
		}
		if err != nil || fast.Controls > 0 {
			continue
		}
		if accepted++; !slices.Equal(fast.Elements, general.Elements) || !slices.Equal(fast.Attrs, general.Attrs) {
			t.Fatalf("%q: the lane gives %v %v, and the general code %v %v", text, fast.Elements, fast.Attrs, general.Elements, general.Attrs)
		}
		// The general code tries the lane on each attribute too.
		for _, a := range fast.Attrs {
			var want node
			f := general.attribute(&want, int(a.name))
			if want.binding = a.binding; f != nil || want != a.node {
				t.Fatalf("%q: the lane gives the attribute %v, and the general code %v, %v", text, a.node, want, f)
			}
		}
	}
	if accepted < documents/5 || accepted > documents*4/5 {
		t.Errorf("%d of %d documents were accepted, which tests too little of one side", accepted, documents)
	}
}

func TestVectorsSkipWhatTheTableDoes(t *testing.T) {
	for c := range 256 {
		for before := range 50 {
			d := Document{text: strings.Repeat("x", before) + string([]byte{byte(c)}) + "some more text, of over 16 bytes" + strings.Repeat("\x00", padding)}
			if got, want := d.lane().skipText(0), d.lane().skip(0, plainText); got != want {
				t.Fatalf("with the byte %#x at %d it stops at %d, want %d", c, before, got, want)
			}
		}
	}
}
