package corpus

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"math"

	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

// Options say how to read. The zero value is ready.
type Options struct {
	// MaxBytes is the size of the largest document, or 0 for the scanner's default.
	// The reader's memory is a small multiple of it.
	MaxBytes int
	// Each makes a document of each outermost element with this local name, or
	// with this prefix and name. It keeps its file's namespaces and DOCTYPE.
	Each string
	// Framing, if set, is passed over with no complaint.
	Framing Framing
	// BeforeWait is called before each step that may have to wait for a pipe or a terminal.
	BeforeWait func()
	// Accept, if set, is shown guesses at the next document, and must report whether one is well-formed.
	// If it is, Next returns it without having followed its tags.
	Accept func(*Document) bool
}

// Reader reads the documents of several sources in turn.
type Reader struct {
	options  Options
	sources  []Source
	open     io.Closer // nil between sources
	splitter splitter
	document Document
	consumed int64
}

// NewReader returns a reader that opens each source when it comes to it.
func NewReader(sources []Source, options Options) *Reader {
	if options.MaxBytes <= 0 {
		options.MaxBytes = xmlscan.DefaultBytes
	}
	options.MaxBytes = min(options.MaxBytes, math.MaxInt/16)
	return &Reader{options: options, sources: sources}
}

// Next returns the next document, which is valid until the following call, or io.EOF.
// Any other error is an *Error, with a document that holds no XML but what is known
// of its stamp; the call after it goes on with the next document that can be found.
func (r *Reader) Next() (*Document, error) {
	for {
		if r.open == nil {
			if len(r.sources) == 0 {
				return nil, io.EOF
			}
			source := r.sources[0]
			r.sources = r.sources[1:]
			if err := r.start(source); err != nil {
				return &Document{}, fileError(source.Name, err)
			}
		}
		if err := r.splitter.next(&r.document); !errors.Is(err, io.EOF) {
			return &r.document, err
		}
		r.Close()
		if err := r.splitter.err; !errors.Is(err, io.EOF) {
			return &r.document, fileError(r.splitter.file, err)
		}
	}
}

// Close closes the source being read. It is needed only to stop before io.EOF.
func (r *Reader) Close() {
	if r.open != nil {
		r.open.Close()
		r.open = nil
	}
}

// Consumed is how many bytes the sources have given, before decompression.
func (r *Reader) Consumed() int64 { return r.consumed }

func (r *Reader) start(source Source) error {
	counted := &watchedReader{count: &r.consumed, before: func() {}}
	if source.MayWait() && r.options.BeforeWait != nil {
		counted.before = r.options.BeforeWait
	}
	counted.before()
	file, err := source.Open()
	if err != nil {
		return err
	}
	counted.Reader = file
	text, err := decompress(counted)
	if err != nil {
		file.Close()
		return err
	}
	r.open = file
	r.splitter.reset(source.Name, text, &r.options)
	return nil
}

// decompress knows gzip by its first bytes, so that it also works on a pipe.
func decompress(source io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(source)
	magic, err := buffered.Peek(2)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if bytes.Equal(magic, []byte{0x1F, 0x8B}) {
		return gzip.NewReader(buffered)
	}
	return buffered, nil
}

type watchedReader struct {
	io.Reader
	count  *int64
	before func()
}

func (r *watchedReader) Read(p []byte) (int, error) {
	r.before()
	n, err := r.Reader.Read(p)
	*r.count += int64(n)
	return n, err
}

func fileError(name string, err error) *Error {
	cause := err.Error()
	if inPath, ok := errors.AsType[*fs.PathError](err); ok {
		cause = inPath.Err.Error()
	} else if errors.Is(err, io.ErrUnexpectedEOF) {
		cause = "the compressed file is cut short"
	}
	return &Error{Place: Place{File: name}, Cause: cause}
}

// ReadAll returns the documents in data. It stops at the first error.
func ReadAll(name string, data []byte) ([]Document, error) {
	var documents []Document
	for r := NewReader([]Source{Bytes(name, data)}, Options{MaxBytes: max(len(data), 1)}); ; {
		d, err := r.Next()
		if errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		d.XML = bytes.Clone(d.XML)
		documents = append(documents, *d)
	}
}
