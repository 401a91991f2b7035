package corpus

import (
	"bytes"
	"errors"
	"fmt"
	"io"
)

// splitter finds the documents of one stream.
type splitter struct {
	window
	file     string
	maxBytes int
	open     []extent // names of the open elements

	stamps  stampParser
	stamp   Stamp // for the next document
	stamped Place // where that stamp is, if there is one
	fault   error // what is wrong with it

	found   int // documents so far, broken ones too
	history history
	guesser guesser
	records *records // nil unless Options.Each is set

	framing       Framing
	chunks        *chunkJoiner // nil until a chunk is seen
	complaint     *Error       // of another framing, yet to be returned
	hasComplained bool
}

// reset starts on another stream, keeping the buffers.
func (s *splitter) reset(file string, source io.Reader, options *Options) {
	const leastReach = 2 << 20
	*s = splitter{
		window: window{
			source: source, buffer: s.buffer, raw: s.buffer[:0], position: origin,
			reach: max(2*options.MaxBytes, leastReach),
		},
		file: file, maxBytes: options.MaxBytes, open: s.open, stamps: s.stamps, framing: options.Framing,
		guesser: guesser{accept: options.Accept},
	}
	if options.Each != "" {
		s.records = &records{splitter: s, name: options.Each}
	}
}

func (s *splitter) place() Place { return s.placeAt(s.position) }

func (s *splitter) placeAt(p position) Place { return Place{s.file, p.line, p.column} }

// next reads a document into d. It returns io.EOF at the end of the stream.
func (s *splitter) next(d *Document) error {
	if s.takeLine(d) {
		return nil
	}
	for {
		if s.records != nil && s.records.inside() {
			if err := s.records.next(d); !errors.Is(err, errNoMoreRecords) {
				return err
			}
		}
		p, ok := s.readProlog()
		if complaint := s.complaint; complaint != nil {
			*d, s.complaint = Document{}, nil
			return complaint
		}
		if !ok {
			return s.finish(d)
		}
		if s.records != nil && p.atRoot {
			s.records.begin(p)
			continue
		}
		s.begin(d)
		end, dropped := s.pastDocument(d, p)
		return s.take(d, end, dropped)
	}
}

func (s *splitter) pastDocument(d *Document, p prolog) (end int, dropped bool) {
	if !p.atRoot {
		return s.pastJunk(p)
	}
	if end, ok := s.guessEnd(d, p.end); ok {
		return end, false
	}
	return s.pastRoot(p.end, p.declaration.to > 0 || s.stamped.Line > 0)
}

func (s *splitter) finish(d *Document) error {
	*d = Document{}
	if place := s.stamped; place.Line > 0 {
		s.stamped = Place{}
		return &Error{Place: place, Cause: "no document follows this stamp"}
	}
	return io.EOF
}

// begin starts d at the window's start.
func (s *splitter) begin(d *Document) {
	d.Stamp = s.stamp
	d.XML, d.Place, d.inXML, d.inFile = nil, s.place(), origin, s.position
}

// take ends d at end. If dropped, the window has already passed over some of it.
func (s *splitter) take(d *Document, end int, dropped bool) error {
	xml, err := s.bytes(0, end), s.fault
	if s.ranOut(end) {
		xml = s.raw // with half a code unit, which the scanner should see
	}
	if end < len(s.text) && s.text[end] == '\n' {
		s.skip(end + 1) // With the line end, there are no columns to count.
	} else {
		s.skipText(end)
	}
	if len(xml) > end*s.form().width() {
		s.raw = nil
	}
	s.stamp, s.stamped, s.fault = Stamp{}, Place{}, nil
	s.found++
	if dropped || len(xml) > s.maxBytes {
		return s.oversized(d.Place)
	}
	if err == nil {
		d.XML = xml
	}
	return err
}

// ranOut reports whether end is the end of a stream that stops inside a code unit.
func (s *splitter) ranOut(end int) bool {
	rest := len(s.raw) - end*s.form().width()
	return s.err != nil && rest > 0 && rest < s.form().width() && (end == 0 || s.text[end-1] != '>')
}

func (s *splitter) oversized(place Place) error {
	cause := fmt.Sprintf("the document size limit of %d bytes is passed", s.maxBytes)
	return &Error{Place: place, Cause: cause, Oversized: true}
}

// skipText skips n code units, of which a byte order mark at the start takes no column.
func (s *splitter) skipText(n int) {
	if mark := forms[s.form()].mark; n > 0 && mark != "" && bytes.HasPrefix(s.raw, []byte(mark)) {
		s.position.column--
	}
	s.skip(n)
}
