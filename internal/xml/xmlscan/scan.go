package xmlscan

import (
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

const (
	// padding is how many zero bytes follow the text, so that it can be read in whole vectors.
	padding = 128
	// A Document gives up its memory when that is above keptBytes and far more than it needs.
	keptBytes  = 1 << 20
	keptFactor = 16
)

// A workspace holds what a Document needs only during one call, to save allocating it.
type workspace struct {
	limits   Limits
	decoder  decoder
	source   []byte // the document in UTF-8, as it was written
	expanded []byte // the same, rewritten, if it had to be
	patched  []byte // the same again, if it had patches
	patches  patches
	dtd      *dtd // nil unless this document has one

	open  int32 // the innermost element that has not ended, or -1
	depth int
	scope scope

	indexes  []int32
	bytes    []byte
	walked   []byte
	composer norm.Iter
}

func (d *Document) workspace() *workspace {
	if d.work == nil {
		d.work = new(workspace)
	}
	return d.work
}

// Scan reads one document in place of the last. charset is that of the Content-Type header, or "".
// limits may be nil. It neither changes nor keeps data. Its error is an *Error, and leaves d empty.
func (d *Document) Scan(data []byte, charset string, limits *Limits) error {
	if d.work != nil && len(d.text) > keptBytes && len(d.text)/keptFactor > len(data) {
		*d = Document{}
	}
	w := d.workspace()
	w.limits, w.dtd = limits.withDefaults(), nil
	d.Elements, d.Attrs, d.Controls = d.Elements[:0], d.Attrs[:0], 0
	d.values, d.store, d.timeline, d.twinships = d.values[:0], d.store[:0], d.timeline[:0], d.twinships[:0]
	if len(data) > w.limits.Bytes {
		return limitAt(0, "the document has %d bytes, past the document size limit of %d", len(data), w.limits.Bytes).in("")
	}
	var f *fault
	w.source, f = w.decoder.appendUTF8(w.source[:0], data, charset)
	if d.text = view(w.source); f == nil {
		f = d.document()
	}
	if f == nil {
		return nil
	}
	d.Elements, d.Attrs, d.Controls = d.Elements[:0], d.Attrs[:0], 0
	source := view(w.source)
	if !f.limit && looksLikeHTML(source) {
		f.cause = "this is an HTML page, not XML: " + f.cause
	}
	return f.in(source)
}

// setText makes *buffer the text.
func (d *Document) setText(buffer *[]byte) *fault {
	size := len(*buffer)
	if size > maxText {
		return limitAt(0, "the document has %d bytes as UTF-8, past the largest document size limit of %d", size, maxText)
	}
	if cap(*buffer)-size < padding {
		*buffer = slices.Grow(*buffer, padding)
	}
	*(*[padding]byte)((*buffer)[size : size+padding]) = [padding]byte{}
	d.text = view(*buffer)
	return nil
}

// document scans the source. A fault's offset is in the source.
func (d *Document) document() *fault {
	w := d.work
	declared, f := w.decoder.declaration(view(w.source))
	if f != nil {
		return f
	}
	if declared.version11 {
		w.source = withoutWideLineEnds(w.source)
	}
	if f = d.setText(&w.source); f != nil {
		return f
	}
	root, f := d.readProlog(declared)
	if f != nil {
		return f
	}
	if declared.version11 || w.dtd.changesContent() {
		f = d.expandedBody(root, declared)
	} else {
		f = d.body(root)
	}
	if f == nil && len(w.patches) > 0 {
		return d.patchedBody(root)
	}
	return f
}

// readProlog returns the offset of the root element.
func (d *Document) readProlog(declared *declaration) (int, *fault) {
	s := d.text
	d.prolog, d.doctype = declared.end, span{declared.end, declared.end}
	i, f := skipMisc(s, d.prolog)
	if f == nil && strings.HasPrefix(s[i:], doctypeOpen) {
		d.doctype.start = i
		d.work.dtd = newDTD(&d.work.limits, declared)
		if d.doctype.end, f = d.work.dtd.read(s, i); f == nil {
			i, f = skipMisc(s, d.doctype.end)
		}
	}
	switch {
	case f != nil:
	case byteAt(s, i) != '<' || startsWithPriority(s[i:]):
		f = notXML(s, i)
	case byteAt(s, i+1) == '/':
		f = faultAt(i, "this end tag closes no element")
	case byteAt(s, i+1) == '!':
		if _, f = unnoted.skipMarkup(s, i); f == nil {
			f = faultAt(i, "a CDATA section may stand only inside an element")
		}
	}
	return i, f
}

// body scans the root element, which begins at i, and what follows it.
func (d *Document) body(i int) *fault {
	s, w := d.text, d.work
	w.open, w.depth, w.patches = -1, 0, w.patches[:0]
	d.resetNamespaces()
	i, f := d.startTag(i)
	for f == nil && w.open >= 0 {
		switch i = d.plainRun(i); {
		case w.open < 0: // The root has ended.
		case i == len(s):
			el := &d.Elements[w.open]
			f = faultAt(i, "the document ends before <%s> of line %d is closed", brief(d.name(&el.node)), d.lineOf(el))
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
	if f != nil || i == len(s) {
		return f
	}
	return checkEpilog(s, i)
}

// specialText passes text that does not simply stand for itself, and what follows up to the next tag.
func (d *Document) specialText(i int) (_ int, f *fault) {
	s := d.text
	d.Elements[d.work.open].value = undecoded
	for f == nil && i < len(s) && s[i] != '<' {
		switch {
		case s[i] == '&':
			i, f = d.skipReference(i)
		case strings.HasPrefix(s[i:], cdataClose):
			f = faultAt(i, "]]> is not allowed in text; write ]]&gt;")
		case isControl(rune(s[i])):
			i = d.work.patches.skipControl(s, i)
		default:
			i, f = skipChar(s, i)
		}
		i = skip(s, i, plainText)
	}
	return i, f
}

// skipReference passes a reference. One to a declared entity is left only in a tag that is malformed further on.
func (d *Document) skipReference(i int) (int, *fault) {
	ref, f := readReference(d.text, i)
	if f == nil && ref.char != 0 {
		return ref.end, nil
	}
	ref, f = d.work.dtd.readReference(d.text, i)
	if ref.needsPatch {
		d.work.patches = append(d.work.patches, patch{span{i, ref.end}, ref.char})
	}
	if f == nil && ref.char == 0 && !d.work.dtd.declares(ref.entity) {
		f = d.work.dtd.undeclared(i, ref.entity)
	}
	return ref.end, f
}

func checkEpilog(s string, i int) *fault {
	i, f := skipMisc(s, i)
	switch {
	case f != nil || strings.Trim(s[i:], "\x00 \t\r\n") == "":
		return f
	case strings.HasPrefix(s[i:], "]]>]]>") || strings.HasPrefix(s[i:], "##"):
		return framed(i, "NETCONF")
	case s[i] == '<' && skipName(s, i+1) > i+1:
		return faultAt(i, "<%s> is a second root element; a document has only one", brief(s[i+1:skipNameToken(s, i+1)]))
	}
	return unexpected(s, i, "nothing after the root element")
}

// lineOf returns the line of the source that an element begins on.
func (d *Document) lineOf(el *Element) int {
	at, _ := d.work.dtd.origin(int(el.name))
	line, _ := position(view(d.work.source), at)
	return line
}
