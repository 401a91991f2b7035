// Package codec reads and writes the numbers and strings that stored state is made of.
package codec

import (
	"encoding/binary"
	"errors"
)

// ErrTruncated says that the input ended inside a value, or held an impossible one.
var ErrTruncated = errors.New("it ends early or holds an impossible value")

// Writer appends values to Bytes.
type Writer struct{ Bytes []byte }

// Uint writes n as a variable-length integer.
func (w *Writer) Uint(n uint64) { w.Bytes = binary.AppendUvarint(w.Bytes, n) }

// Int writes n as a variable-length integer with its sign in the lowest bit.
func (w *Writer) Int(n int64) { w.Bytes = binary.AppendVarint(w.Bytes, n) }

// Count writes a length or an index.
func (w *Writer) Count(n int) { w.Uint(uint64(n)) }

// Bool writes 1 or 0.
func (w *Writer) Bool(b bool) {
	if b {
		w.Uint(1)
	} else {
		w.Uint(0)
	}
}

// String writes s after its length.
func (w *Writer) String(s string) {
	w.Count(len(s))
	w.Bytes = append(w.Bytes, s...)
}

// Blob writes b after its length.
func (w *Writer) Blob(b []byte) {
	w.Count(len(b))
	w.Bytes = append(w.Bytes, b...)
}

// Reader reads what a Writer wrote. After a failure every value is zero, and Err says why.
type Reader struct {
	rest []byte
	err  error
}

// NewReader reads data, which it does not copy.
func NewReader(data []byte) *Reader { return &Reader{rest: data} }

// Err returns the first failure.
func (r *Reader) Err() error { return r.err }

// Fail stops the reading with err, unless it has failed already.
func (r *Reader) Fail(err error) {
	if r.err == nil {
		r.err, r.rest = err, nil
	}
}

// Done reports whether everything has been read.
func (r *Reader) Done() bool { return len(r.rest) == 0 }

// Uint reads what Writer.Uint wrote.
func (r *Reader) Uint() uint64 {
	n, size := binary.Uvarint(r.rest)
	if size <= 0 {
		r.Fail(ErrTruncated)
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

// Int reads what Writer.Int wrote.
func (r *Reader) Int() int64 {
	n := r.Uint()
	return int64(n>>1) ^ -int64(n&1)
}

// Count reads the length of a list, which cannot be more than the bytes that remain.
func (r *Reader) Count() int {
	n := r.Uint()
	if n > uint64(len(r.rest)) {
		r.Fail(ErrTruncated)
		return 0
	}
	return int(n)
}

// Index reads an index into a list of n items, and reports whether it is one.
func (r *Reader) Index(n int) (int, bool) {
	i := r.Uint()
	if i >= uint64(n) {
		r.Fail(ErrTruncated)
	}
	return int(i), r.err == nil
}

// Bool reads what Writer.Bool wrote.
func (r *Reader) Bool() bool { return r.Uint() != 0 }

// Blob returns a view of the bytes that Writer.Blob or Writer.String wrote.
func (r *Reader) Blob() []byte {
	n := r.Count()
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

// String returns a copy of what Writer.String wrote.
func (r *Reader) String() string { return string(r.Blob()) }
