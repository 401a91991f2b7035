package replay

import (
	"errors"
	"io"
	"time"

	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/inspect/corpus"
)

// item is a document, or the reason why one could not be read.
type item struct {
	corpus.Document
	fault   *corpus.Error
	scanned core.Scanned
	buffer  []byte
}

func (it *item) isPublished() bool { return it.fault == nil && it.Table.Name == "" }

// A source reads and scans the documents of the inputs.
type source struct {
	reader *corpus.Reader
	limits core.Limits
	// vacant returns the item for the next document, and the same one until that has come.
	vacant func() *item
	// accepted is set if the reader's guess at the next document was well-formed.
	accepted *item
	count    uint64
	previous time.Time
}

func (r *run) openSource(vacant func() *item, beforeWait func()) *source {
	s := &source{limits: r.engine.Limits(), vacant: vacant, previous: r.Now}
	s.reader = corpus.NewReader(r.Inputs, corpus.Options{
		Each: r.Each, Framing: r.Framing, MaxBytes: s.limits.DocumentBytes, BeforeWait: beforeWait, Accept: s.accept,
	})
	return s
}

// next returns nil at the end.
func (s *source) next() *item {
	s.accepted = nil
	document, err := s.reader.Next()
	if errors.Is(err, io.EOF) {
		return nil
	}
	it := s.accepted
	if it == nil {
		fault, _ := errors.AsType[*corpus.Error](err)
		it = s.fill(document, fault)
	}
	if it.Table.Name == "" {
		s.count, s.previous = s.count+1, it.Finish
	}
	return it
}

func (s *source) accept(document *corpus.Document) bool {
	if it := s.fill(document, nil); it.scanned.IsSound() {
		s.accepted = it
	}
	return s.accepted != nil
}

func (s *source) fill(document *corpus.Document, fault *corpus.Error) *item {
	it := s.vacant()
	it.buffer = append(it.buffer[:0], document.XML...)
	it.Document = *document
	it.XML, it.fault = it.buffer, fault
	it.SetDefaults(s.previous)
	if fault == nil {
		it.scanned.Scan(core.Document{
			Subject: it.Subject, Header: it.Header, XML: it.XML, Start: it.Start, Finish: it.Finish, Sequence: s.count + 1,
		}, s.limits)
	} else {
		it.scanned = core.Scanned{}
	}
	return it
}
