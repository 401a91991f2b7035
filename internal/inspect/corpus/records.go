package corpus

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// records walks through a document of any size, and makes a document of each
// outermost element with a given name. Of what is around those, it checks only that the tags nest.
type records struct {
	*splitter
	name string

	walking    bool
	outerStamp Stamp
	outerFault error
	head       []byte // what each record needs of the prolog, in the stream's encoding
	charset    string
	ancestors  []ancestor
	namespaces []namespace // in force, innermost last
	held       int         // bytes in ancestors and namespaces
	xml        []byte
}

type ancestor struct {
	name             string
	place            Place
	namespaces, held int // as they were before it
}

type namespace struct {
	name      string // xmlns or xmlns:prefix
	attribute []byte // in the stream's encoding, with a space before it
}

var errNoMoreRecords = errors.New("no more records")

var (
	declaredEncoding = regexp.MustCompile(`encoding\s*=\s*["']([^"']*)`)
	defaultsOnly     = regexp.MustCompile(`(?i)^<\?xml\s+version\s*=\s*["']1\.0["'](\s+encoding\s*=\s*["']utf-8["'])?(\s+standalone[^?]*)?\s*\?>$`)
)

func (r *records) inside() bool { return r.walking }

func (r *records) isParent(name []byte) bool {
	return len(r.ancestors) > 0 && r.ancestors[len(r.ancestors)-1].name == string(name)
}

// begin starts on the document whose prolog is p.
func (r *records) begin(p prolog) {
	r.walking, r.head, r.charset = true, r.head[:0], ""
	r.outerStamp, r.outerFault = r.stamp, r.fault
	r.stamped = Place{}
	if declaration := r.slice(p.declaration); !defaultsOnly.Match(declaration) {
		r.head = append(r.head, r.bytes(p.declaration.from, p.declaration.to)...)
		if found := declaredEncoding.FindSubmatch(declaration); found != nil && !bytes.HasPrefix(bytes.ToLower(found[1]), []byte("utf")) {
			r.charset = string(found[1])
		}
	}
	r.head = append(r.head, r.bytes(p.doctype.from, p.doctype.to)...)
	if len(r.head) > 0 {
		r.head = slices.Insert(r.head, 0, r.bytes(0, p.mark)...)
	}
	r.skipText(p.end)
}

// next reads the next record, or returns errNoMoreRecords at the document's end.
func (r *records) next(d *Document) error {
	*d = Document{}
	for r.walking {
		i, found := r.index(0, '<')
		if r.skip(i); !found && r.has(0) {
			continue
		}
		var err error
		switch kind := r.sectionAt(0); {
		case !found || r.atDeclaration(0):
			err = r.abandon()
		case r.atStamp(0):
			r.skip(r.readStamp(0))
		case kind >= 0:
			err = r.skipSection(kind)
		case r.at(1) == '/':
			err = r.leave()
		case !r.atStartTag(0):
			err = r.refuse(1, `a "<" that starts no tag must be written "&lt;"`)
		case r.isRecord(r.nameAt(0)):
			return r.record(d)
		default:
			err = r.enter()
		}
		if err != nil {
			return err
		}
	}
	return errNoMoreRecords
}

func (r *records) refuse(length int, format string, args ...any) error {
	err := &Error{Place: r.place(), Cause: fmt.Sprintf(format, args...)}
	r.skip(length)
	return err
}

func (r *records) abandon() error {
	last := r.ancestors[len(r.ancestors)-1]
	r.closeTo(0)
	return r.refuse(0, "the document ends before <%s> of line %d is closed", last.name, last.place.Line)
}

func (r *records) skipSection(kind int) error {
	closing := sections[kind].closing
	end, ok := r.pastSection(0, kind)
	if mayCloseLater := r.full() && end == len(r.text); kind == comment && !ok && !mayCloseLater {
		return r.refuse(len(sections[comment].opening), "this comment is never closed")
	}
	for !ok && r.full() {
		r.skip(end - len(closing))
		end, ok = r.past(0, closing)
	}
	r.skip(end)
	return nil
}

func (r *records) isRecord(extent extent) bool {
	name := r.slice(extent)
	if slices.ContainsFunc(name, func(c byte) bool { return c >= 0x80 }) {
		name, _ = r.toUTF8(extent, r.charset)
	}
	if !strings.Contains(r.name, ":") {
		name = name[bytes.IndexByte(name, ':')+1:]
	}
	return string(name) == r.name
}

func (r *records) enter() error {
	extent := r.nameAt(0)
	end, ok := r.pastTag(extent.to)
	name := string(r.slice(extent))
	if ok && r.isEmptyTag(end) {
		r.skip(end)
		r.closeTo(len(r.ancestors))
		return nil
	}
	const overhead = 64
	r.ancestors = append(r.ancestors, ancestor{name, r.place(), len(r.namespaces), r.held})
	r.held += len(name) + overhead
	for name, attribute := range r.declarations(extent.to, end) {
		r.namespaces = append(r.namespaces, namespace{string(name), bytes.Clone(attribute)})
		r.held += len(attribute) + overhead
	}
	switch {
	case r.held > r.reach:
		r.closeTo(0)
		err := r.refuse(0, "the elements around the records nest too deeply")
		r.pastEnd()
		return err
	case !ok:
		return r.refuse(end, "the start tag of <%s> is not closed", name)
	}
	r.skip(end)
	return nil
}

// pastEnd gives up the rest of the stream.
func (r *records) pastEnd() {
	for r.has(0) {
		r.skip(len(r.text))
	}
}

func (r *records) leave() error {
	extent := r.nameAt(0)
	end, _ := r.pastTag(extent.to)
	name, last := string(r.slice(extent)), len(r.ancestors)-1
	open := r.ancestors[last]
	if name == open.name {
		r.skip(end)
		r.closeTo(last)
		return nil
	}
	if last > 0 && name == r.ancestors[last-1].name {
		r.closeTo(last - 1)
	}
	return r.refuse(end, "</%s> does not close <%s> of line %d", name, open.name, open.place.Line)
}

// closeTo leaves only the outermost depth ancestors open.
func (r *records) closeTo(depth int) {
	if depth < len(r.ancestors) {
		outermost := r.ancestors[depth]
		r.ancestors, r.namespaces, r.held = r.ancestors[:depth], r.namespaces[:outermost.namespaces], outermost.held
	}
	if r.walking = depth > 0; !r.walking {
		r.stamp, r.stamped, r.fault = Stamp{}, Place{}, nil
	}
}

// record takes the element at the window's start.
func (r *records) record(d *Document) error {
	r.splitter.begin(d)
	name := r.nameAt(0)
	tagEnd, _ := r.pastTag(name.to)
	r.xml = append(append(r.xml[:0], r.head...), r.bytes(0, name.to)...)
	r.inherit(name.to, tagEnd)
	added, afterName := len(r.xml), name.to*r.form().width()
	if added > afterName {
		d.inXML, d.inFile = r.positionAfter(r.xml), r.position.after(r.text[:name.to])
	}
	end, dropped := r.pastRoot(0, false)
	err := r.take(d, end, dropped)
	if err == nil && added > afterName {
		r.xml = append(r.xml, d.XML[afterName:]...)
		d.XML = r.xml
	}
	r.stamp, r.fault = r.outerStamp, r.outerFault
	r.closeTo(len(r.ancestors))
	return err
}

func (r *records) positionAfter(raw []byte) position {
	raw = bytes.TrimPrefix(raw, []byte(forms[r.form()].mark))
	if r.form() != plain {
		raw = (&narrower{form: r.form()}).append(nil, raw)
	}
	return origin.after(raw)
}

// inherit adds the namespaces in force that the start tag in text[from:to] does not declare itself.
func (r *records) inherit(from, to int) {
	if len(r.namespaces) == 0 {
		return
	}
	declared := map[string]bool{}
	for name := range r.declarations(from, to) {
		declared[string(name)] = true
	}
	for _, namespace := range slices.Backward(r.namespaces) {
		if !declared[namespace.name] {
			declared[namespace.name] = true
			r.xml = append(r.xml, namespace.attribute...)
		}
	}
}

// declarations yields the namespace declarations among the attributes in text[from:to]:
// the name of each, and its own bytes from the white space before it.
func (r *records) declarations(from, to int) func(yield func(name, attribute []byte) bool) {
	return func(yield func(name, attribute []byte) bool) {
		for rest := r.text[from:to]; ; {
			start := to - len(trimLeftSpace(rest))
			name, _, after, ok := cutAttribute(rest)
			if !ok {
				return
			}
			isDeclaration := string(name) == "xmlns" || bytes.HasPrefix(name, []byte("xmlns:"))
			if rest = after; isDeclaration && !yield(name, r.bytes(start-1, to-len(rest))) {
				return
			}
		}
	}
}
