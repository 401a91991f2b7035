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
	fault *corpus.Error
	// scanned is valid if the item is to be published, until it is packed.
	scanned *core.Scanned
}

func (it *item) isPublished() bool { return it.fault == nil && it.Table.Name == "" }

// sufficientMatches returns nil if the engine has more to read of the item.
func (it *item) sufficientMatches() core.Matches {
	if !it.isPublished() || it.Outage != nil {
		return nil
	}
	return core.SufficientMatches(it.scanned)
}

// A source reads and scans the documents of the inputs.
type source struct {
	reader *corpus.Reader
	limits core.Limits
	// batch takes the documents. It may be replaced between two, and before a wait.
	batch *batch
	// isAccepted is set if the reader's guess at the next document was well-formed.
	isAccepted bool
	count      uint64
	// previous is the finish of the last document, and latest the greatest so far.
	previous, latest time.Time
}

func (r *run) openSource(beforeWait func()) *source {
	s := &source{limits: r.engine.Limits(), previous: r.Now}
	s.reader = corpus.NewReader(r.Inputs, corpus.Options{
		Each: r.Each, Framing: r.Framing, MaxBytes: s.limits.DocumentBytes, BeforeWait: beforeWait, Accept: s.accept,
	})
	return s
}

// begin empties a batch, and has the next documents go there.
func (s *source) begin(b *batch) {
	b.reset()
	s.batch, b.latest, b.consumed = b, s.latest, s.reader.Consumed()
}

// next adds an item to the batch. It returns false at the end.
func (s *source) next() bool {
	s.isAccepted = false
	document, err := s.reader.Next()
	if errors.Is(err, io.EOF) {
		return false
	}
	if !s.isAccepted {
		fault, _ := errors.AsType[*corpus.Error](err)
		s.fill(document, fault)
	}
	it := s.batch.vacant()
	if it.Table.Name == "" {
		s.count, s.previous = s.count+1, it.Finish
	}
	if it.isPublished() && it.Finish.After(s.latest) {
		s.latest = it.Finish
	}
	s.batch.keep()
	return true
}

func (s *source) accept(document *corpus.Document) bool {
	s.isAccepted = s.fill(document, nil).scanned.IsSound()
	return s.isAccepted
}

func (s *source) fill(document *corpus.Document, fault *corpus.Error) *item {
	it := s.batch.vacant()
	it.Document = *document
	it.XML, it.fault, it.scanned = s.batch.copyText(document.XML), fault, nil
	it.SetDefaults(s.previous)
	if fault == nil {
		it.scanned = s.batch.desk.scan(&it.Document, s.count+1, &s.limits)
	}
	return it
}
