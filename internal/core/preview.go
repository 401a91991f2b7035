package core

import (
	"slices"
	"unsafe"

	"github.com/exmlql/exmlqld/internal/base/prefetch"
)

// PreviewDocuments is the most that an engine previews at once, with previewBytes in all.
const PreviewDocuments, previewBytes = 16, 64 << 10

// A preview holds documents that have been scanned and looked up in the index before their turn.
type preview struct {
	finder  *Forerunner
	scanned []*Scanned
	// coming is the end of scanned that has yet to be published.
	coming []*Scanned
}

// Coming is a document for Preview, with its matches if it has any.
type Coming struct {
	Document
	Matches Matches
}

// Preview tells the engine which documents it will probably have next, in the order of their sequences. Taking them
// through each stage together hides the waits for memory. It changes nothing but speed.
func (e *Engine) Preview(documents []Coming) {
	e.lookAt(documents)
	e.AnticipateFirst(e.preview.coming)
}

// lookAt scans the documents that have no matches, and looks them up in the index.
func (e *Engine) lookAt(documents []Coming) {
	p := &e.preview
	if p.finder == nil {
		p.finder = e.Forerunner()
	}
	count, bytes := 0, 0
	for i := range documents[:min(len(documents), PreviewDocuments)] {
		if i+1 < len(documents) {
			documents[i+1].prefetch()
		}
		d := &documents[i]
		if bytes += len(d.XML); bytes > previewBytes {
			break
		}
		if count == len(p.scanned) {
			p.scanned = append(p.scanned, new(Scanned))
		}
		p.scanned[count].fill(&d.Document, d.Matches, &e.config.Limits)
		count++
	}
	p.coming = p.scanned[:count]
	p.finder.Find(p.coming)
}

func (c *Coming) prefetch() {
	if c.Matches == nil {
		prefetchStart(c.XML)
	}
	prefetchStart(c.Matches)
}

func prefetchStart(data []byte) {
	prefetch.Bytes(unsafe.Pointer(unsafe.SliceData(data)), min(len(data), mostPrefetched))
}

// HasPreviewed reports whether the last Preview reached as far as a sequence.
func (e *Engine) HasPreviewed(sequence uint64) bool {
	coming := e.preview.coming
	return len(coming) > 0 && coming[len(coming)-1].document.Sequence >= sequence
}

// scan returns a document as it was previewed, or else scans it now. The result is valid until the next call.
func (e *Engine) scan(d *Document, matches Matches) *Scanned {
	p := &e.preview
	i := slices.IndexFunc(p.coming, func(s *Scanned) bool { return s.document.Sequence == d.Sequence })
	if i < 0 || !isSameMemory(p.coming[i].document.XML, d.XML) || p.coming[i].limits != e.config.Limits.forScanner() {
		e.scanned.fill(d, matches, &e.config.Limits)
		return &e.scanned
	}
	s := p.coming[i]
	s.document, p.coming = *d, p.coming[i+1:]
	return s
}

func isSameMemory(a, b []byte) bool {
	return len(a) == len(b) && unsafe.SliceData(a) == unsafe.SliceData(b)
}
