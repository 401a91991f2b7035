package xmlscan

import (
	"encoding/xml"
	"unicode/utf8"
)

// A patch is something that is read although XML would refuse it: a control
// character, or an entity of HTML. A document that has any is written out with characters in their
// place and scanned again, so that other documents pay nothing, and copies are well-formed.
type patch struct {
	span
	char rune
}

// patches are in order.
type patches []patch

// unnoted is for text that is never copied, or only passed on to be scanned later.
var unnoted *patches

func isControl(r rune) bool { return 0 < r && r < ' ' && class[r]&legal == 0 }

func withoutControl(r rune) rune {
	if isControl(r) {
		return utf8.RuneError
	}
	return r
}

// skipControl passes the control character at s[i].
func (p *patches) skipControl(s string, i int) int {
	if p != nil {
		*p = append(*p, patch{span{i, i + 1}, rune(s[i])})
	}
	return i + 1
}

// checkText checks the characters of s[i:end].
func (p *patches) checkText(s string, i, end int) (f *fault) {
	for f == nil {
		if i = skip(s[:end], i, legal); i >= end {
			break
		}
		if isControl(rune(s[i])) {
			i = p.skipControl(s, i)
		} else {
			i, f = skipChar(s, i)
		}
	}
	return f
}

// readReference also takes the references that need a patch. t may be nil.
func (t *dtd) readReference(s string, i int) (reference, *fault) {
	ref, f := readReference(s, i)
	switch {
	case isControl(ref.char):
		ref.needsPatch, f = true, nil
	case f == nil && ref.char == 0 && t != nil && t.partial && !t.declares(ref.entity):
		if text, known := xml.HTMLEntity[ref.entity]; known {
			ref.char, _ = utf8.DecodeRuneInString(text)
			ref.needsPatch = true
		}
	}
	return ref, f
}

// patchedBody scans the body again with its patches applied.
func (d *Document) patchedBody(root int) *fault {
	w, copied := d.work, 0
	w.patched = w.patched[:0]
	for _, p := range w.patches {
		if isControl(p.char) {
			d.Controls++
		}
		w.patched = utf8.AppendRune(append(w.patched, d.text[copied:p.start]...), withoutControl(p.char))
		copied = p.end
	}
	w.patched = append(w.patched, d.text[copied:]...)
	d.Elements, d.Attrs, d.values, d.store = d.Elements[:0], d.Attrs[:0], d.values[:0], d.store[:0]
	if f := d.setText(&w.patched); f != nil {
		return f
	}
	return d.body(root)
}
