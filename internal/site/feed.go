package site

import (
	"container/heap"
	"errors"
	"maps"
	"slices"

	"github.com/exmlql/exmlqld/internal/base/codec"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
)

// A feed is what a part has made of a document. It goes back along the part's trail, with that document.
type feed struct {
	ID    string
	Trail []string
	// Gaps are the absences of sites on its way, which those themselves may not have noticed.
	Gaps journal.Gaps
	Data []byte
}

// mostFeedBytes is the most that one record takes of a document with its feeds.
const mostFeedBytes = 256 << 10

// feedBytes is about what a link carries for a feed.
func feedBytes(d *journal.Travelling, data int) float64 {
	const overhead = 40
	return float64(len(d.XML) + len(d.Subject) + documentOverhead + data + overhead)
}

func (s *Site) gapsAlong(trail []string) journal.Gaps {
	gaps := maps.Clone(s.Order.Gaps)
	maps.DeleteFunc(gaps, func(name string, _ int64) bool { return !slices.Contains(trail, name) })
	return gaps
}

// ownFeeds picks those of d's parts, and measures them.
func (d *detector) ownFeeds(feeds []feed, document *journal.Travelling) (own []core.Feed) {
	for _, f := range feeds {
		p := d.apart(f.ID)
		if p == nil {
			continue
		}
		own = append(own, core.Feed{Path: pathOf(f.ID), Data: f.Data})
		p.FeedBytes += feedBytes(document, len(f.Data))
		if len(f.Gaps) > 0 {
			d.Gaps = widest(d.Gaps, f.Gaps)
		}
	}
	return own
}

// sendFeeds passes each one step back along its trail, or queues it if this is its end. The document crosses a link once for all.
func (s *Site) sendFeeds(d *journal.Travelling, feeds []feed) {
	if len(feeds) == 0 {
		return
	}
	byStep := map[string][]feed{}
	for _, f := range feeds {
		step := ""
		if n := len(f.Trail); n > 0 {
			step, f.Trail = f.Trail[n-1], f.Trail[:n-1]
		}
		byStep[step] = append(byStep[step], f)
	}
	for _, l := range s.Links {
		if byStep[l.Name] != nil {
			s.sendLong(l, encodeFeeds(d, byStep[l.Name]))
		}
	}
	if byStep[""] == nil {
		return
	}
	it := &item{At: d.Finish, Document: d, Feeds: byStep[""]}
	if it.At <= s.Order.Combined {
		it.At, it.Serial, it.IsLate = s.Order.Combined, s.next(), true
	}
	heap.Push(&s.Order.Fed, it)
}

func (s *Site) sendLong(l *link, body []byte) {
	for len(body) > 0 {
		w, n := codec.Writer{Bytes: []byte{feedRecord}}, min(len(body), mostFeedBytes)
		if n < len(body) {
			w.Bytes[0] = partialRecord
		}
		w.Blob(body[:n])
		s.send(l, w.Bytes)
		body = body[n:]
	}
}

// encodeFeeds leaves out the end that a feed has in common with an earlier one, as those of equal parts have.
func encodeFeeds(d *journal.Travelling, feeds []feed) []byte {
	c := &coder{}
	d.Encode(&c.w)
	c.w.Count(len(feeds))
	for i, f := range feeds {
		like, shared := 0, 0
		for j, earlier := range feeds[:i] {
			if n := commonEnd(f.Data, earlier.Data); n > shared {
				like, shared = j, n
			}
		}
		own := f.Data[:len(f.Data)-shared]
		c.values(&f.ID, &f.Trail, &f.Gaps, &own, &like, &shared)
	}
	return c.w.Bytes
}

func commonEnd(a, b []byte) (n int) {
	for n < min(len(a), len(b)) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return n
}

func (s *Site) takeFeeds(l *link, last *codec.Reader) error {
	c := &coder{r: codec.NewReader(append(l.Partial, last.Blob()...))}
	l.Partial = nil
	d := journal.DecodeTravelling(c.r)
	feeds := make([]feed, c.r.Count())
	for i := range feeds {
		f, like, shared := &feeds[i], 0, 0
		c.values(&f.ID, &f.Trail, &f.Gaps, &f.Data, &like, &shared)
		if shared == 0 {
			continue
		}
		if like < 0 || like >= i || shared < 0 || shared > len(feeds[like].Data) {
			return errors.New("a feed refers to none before it")
		}
		f.Data = append(f.Data, feeds[like].Data[len(feeds[like].Data)-shared:]...)
	}
	err := errors.Join(last.Err(), c.r.Err())
	if err == nil {
		s.sendFeeds(d, feeds)
	}
	return err
}
