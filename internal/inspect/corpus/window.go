package corpus

import (
	"bytes"
	"io"
)

// readBytes is the least room that a read is given.
const readBytes = 128 << 10

// window is a view of a stream from the start of the document being read. Its methods
// take offsets into text, and read on only as far as they must, so that a document in
// a live pipe is found as soon as its last byte comes.
type window struct {
	source io.Reader
	err    error // what ended the source
	buffer []byte
	raw    []byte // the unread part of buffer

	// text has a byte for each code unit of raw. It shows at most reach bytes of raw,
	// which bounds memory and makes all decisions independent of the sizes of reads.
	text     []byte
	reach    int
	narrower narrower
	narrowed []byte // text before it is cut to reach, unless the form is plain

	offset   int64 // of raw in the stream
	position position
}

func (w *window) form() form { return w.narrower.form }

func (w *window) setForm(f form) {
	if f != w.form() {
		w.narrower, w.narrowed = narrower{form: f}, w.narrowed[:0]
		w.refresh()
	}
}

// refresh brings text up to date with raw.
func (w *window) refresh() {
	if w.form() == plain {
		w.text = w.raw[:min(len(w.raw), w.reach)]
		return
	}
	w.text = w.narrowed[:min(len(w.narrowed), w.reach/w.form().width())]
}

// narrow extends text over raw by a step in proportion to what is in use, because
// the next document may have another form.
func (w *window) narrow() bool {
	const leastStep = 1 << 10
	width := w.form().width()
	rest := w.raw[len(w.narrowed)*width:]
	w.narrowed = w.narrower.append(w.narrowed, rest[:min(len(rest), len(w.narrowed)*width+leastStep)])
	return len(rest) >= width
}

// full reports whether text has reached as far as it may.
func (w *window) full() bool { return len(w.text) >= w.reach/w.form().width() }

// more makes text longer, unless it is full or the stream has ended.
func (w *window) more() bool {
	for had := len(w.text); len(w.text) == had; w.refresh() {
		if w.full() {
			return false
		}
		if narrowed := w.form() != plain && w.narrow(); !narrowed && !w.read() {
			return false
		}
	}
	return true
}

func (w *window) read() bool {
	if w.err != nil {
		return false
	}
	if cap(w.raw)-len(w.raw) < readBytes {
		if need := 2 * (len(w.raw) + readBytes); len(w.buffer) < need {
			w.buffer = make([]byte, 2*need)
		}
		w.raw = w.buffer[:copy(w.buffer, w.raw)]
	}
	var n int
	n, w.err = w.source.Read(w.raw[len(w.raw) : len(w.raw)+readBytes])
	w.raw = w.raw[:len(w.raw)+n]
	w.refresh()
	return true
}

// sniff tells the form of what starts at i.
func (w *window) sniff(i int) (f form, mark int) {
	from := i * w.form().width()
	w.hasBytes(from + sniffBytes)
	return sniff(w.raw[from:], w.form())
}

// hasBytes reports whether raw has, or can be given, n bytes.
func (w *window) hasBytes(n int) bool {
	for len(w.raw) < n && w.err == nil {
		w.read()
	}
	return len(w.raw) >= n
}

// skipBytes moves the window over bytes that take no column, and need not be whole code units.
func (w *window) skipBytes(n int) {
	w.raw, w.narrowed, w.offset = w.raw[n:], w.narrowed[:0], w.offset+int64(n)
	w.refresh()
}

// skip moves the window n code units on. Earlier slices of raw stay valid until the next read.
func (w *window) skip(n int) {
	w.position = w.position.after(w.text[:n])
	if w.form() != plain {
		w.narrowed = w.narrowed[n:]
	}
	w.offset = w.offsetOf(n)
	w.raw = w.raw[n*w.form().width():]
	w.refresh()
}

// skipLine is skip for one line of plain text, with its end.
func (w *window) skipLine(n int) {
	w.position, w.offset, w.raw = position{line: w.position.line + 1, column: 1}, w.offset+int64(n), w.raw[n:]
	w.refresh()
}

func (w *window) offsetOf(i int) int64 { return w.offset + int64(i*w.form().width()) }

// bytes returns the stream's own bytes for text[from:to].
func (w *window) bytes(from, to int) []byte {
	width := w.form().width()
	return w.raw[from*width : to*width : to*width]
}

// has reports whether there is a text[i].
func (w *window) has(i int) bool { return i < len(w.text) || w.pull(i) }

func (w *window) pull(i int) bool {
	for i >= len(w.text) {
		if !w.more() {
			return false
		}
	}
	return true
}

// at returns text[i], or 0 past the end.
func (w *window) at(i int) byte {
	if i < len(w.text) || w.pull(i) {
		return w.text[i]
	}
	return 0
}

func (w *window) hasPrefix(i int, prefix string) bool {
	for j := range len(prefix) {
		if w.at(i+j) != prefix[j] {
			return false
		}
	}
	return true
}

// span returns the first offset from i on whose byte is not of the class, or the end of text.
func (w *window) span(i int, of class) int {
	for {
		for text := w.text; i < len(text); i++ {
			if classes[text[i]]&of == 0 {
				return i
			}
		}
		if !w.more() {
			return i
		}
	}
}

// index returns the offset of the first c from i on, or the end of text and false.
func (w *window) index(i int, c byte) (int, bool) {
	for {
		if j := bytes.IndexByte(w.text[i:], c); j >= 0 {
			return i + j, true
		}
		if i = len(w.text); !w.more() {
			return i, false
		}
	}
}

// past returns the offset after the first end from i on, or the end of text and false.
func (w *window) past(i int, end string) (int, bool) {
	for {
		if j := bytes.Index(w.text[i:], []byte(end)); j >= 0 {
			return i + j + len(end), true
		}
		if i = max(i, len(w.text)-len(end)+1); !w.more() {
			return len(w.text), false
		}
	}
}
