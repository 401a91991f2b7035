package source

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"regexp"
	"time"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/connect"
	"github.com/exmlql/exmlqld/internal/inspect/corpus"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

var elementName = regexp.MustCompile(`^[^\s<>/,*@\[\]]+$`)

func readEach(s *connect.Settings) string {
	each := s.String("each")
	if s.Has("each") && !elementName.MatchString(each) {
		s.Fail("each", "want an element's name, such as entry")
	}
	return each
}

// A splitter finds the documents in files and responses. It checks them too, as only here is their place known.
type splitter struct {
	subject string
	batch   *batch
	reader  *corpus.Reader
	limits  xmlscan.Limits
	// tree is that of the document which has just been given.
	tree      xmlscan.Document
	charset   string
	isScanned bool
}

func newSplitter(b *batch, subject string, options corpus.Options) *splitter {
	l := b.env.Limits
	s := &splitter{subject: subject, batch: b}
	s.limits = xmlscan.Limits{Bytes: l.DocumentBytes, Depth: l.Depth, Attributes: l.Attributes, Expansion: l.EntityExpansion}
	options.MaxBytes = l.DocumentBytes
	options.Accept = func(d *corpus.Document) bool {
		s.isScanned = s.scan(d) == nil
		return s.isScanned
	}
	s.reader = corpus.NewReader(nil, options)
	return s
}

func (s *splitter) scan(d *corpus.Document) error {
	err := s.tree.Scan(d.XML, cmp.Or(xmlscan.Charset(wire.Header(d.Header).Get(wire.ContentType)), s.charset), &s.limits)
	if refusal, ok := errors.AsType[*xmlscan.Error](err); ok {
		return &corpus.Error{Place: d.Locate(refusal.Line, refusal.Column), Cause: d.LocateCause(refusal.Cause)}
	}
	return err
}

// split gives each document, whose XML lasts until the next, or else what is wrong with it. All get a header besides their stamps'.
func (s *splitter) split(source corpus.Source, header wire.Header) iter.Seq2[wire.Message, error] {
	return func(yield func(wire.Message, error) bool) {
		s.charset = xmlscan.Charset(header.Get(wire.ContentType))
		s.reader.Restart(source)
		defer s.reader.Close()
		for {
			s.isScanned = false
			d, err := s.reader.Next()
			if errors.Is(err, io.EOF) {
				return
			}
			if err == nil && d.Table.Name != "" { // An export has them, and they are no events.
				continue
			}
			if err == nil && !s.isScanned {
				err = s.scan(d)
			}
			message := wire.Message{Subject: s.subject, Header: withStamp(header, d.Stamp), Data: d.XML}
			if tooLarge := s.batch.checkSize(message); err == nil && tooLarge != nil {
				err = fmt.Errorf("%v: %w", d.Place, tooLarge)
			}
			if !yield(message, err) {
				return
			}
		}
	}
}

// withStamp keeps the length of a stamp's interval, as publish does.
func withStamp(header wire.Header, stamp corpus.Stamp) wire.Header {
	start := stamp.Start
	if !start.IsZero() && !stamp.Finish.IsZero() {
		start = time.Time{}
		if stamp.Start.Before(stamp.Finish) {
			start = time.Now().Add(-stamp.Finish.Sub(stamp.Start))
		}
	}
	if len(stamp.Header) == 0 && start.IsZero() {
		return header
	}
	all := wire.Header{}
	maps.Copy(all, header)
	maps.Copy(all, stamp.Header)
	if name := header.Get(fileHeader); name != "" {
		all.Set(fileHeader, name)
	}
	if !start.IsZero() {
		all.Set(wire.Start, start.UTC().Format(time.RFC3339Nano))
	}
	return all
}

// faults are those of one file or response.
type faults struct {
	first error
	count int
}

func (f *faults) add(err error) { f.first, f.count = cmp.Or(f.first, err), f.count+1 }

func (f *faults) err() error {
	if f.count > 1 {
		return fmt.Errorf("%w (the first of %d faults)", f.first, f.count)
	}
	return f.first
}
