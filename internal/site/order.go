package site

import (
	"cmp"
	"container/heap"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/exmlql/exmlqld/internal/base/codec"
	"github.com/exmlql/exmlqld/internal/journal"
)

// gapMemory is how long after a site's absence the results that span it are marked.
const gapMemory = 7 * 24 * time.Hour

// order merges the site's inputs in three stages. Documents wait for the marks of all links, and then go to the parts
// here. They wait for the feeds of parts elsewhere, and then go to the other detectors. They wait again for the results
// of detectors elsewhere, and then go to the log. With fewer stages, two sites that ran each other's detectors would
// wait for each other. Where nothing runs elsewhere, the marks of all stages are the same.
type order struct {
	Waiting, Fed, Ready queue
	// Detected, Combined and Logged are the times through which each stage has come.
	Detected, Combined, Logged int64
	Gaps                       journal.Gaps
	// Missing names the sites that the log knows to be missing.
	Missing []string
}

// An item is a document, or a record that follows the documents of its time.
type item struct {
	At       int64
	Serial   uint64
	Document *journal.Travelling
	IsLate   bool
	// Fatal says why the document is set aside, if it is.
	Fatal string
	// Feeds are what parts have made of the document, which is then here only for their rests.
	Feeds []feed

	Subject string
	Header  map[string][]string
	Data    []byte
	Gaps    journal.Gaps
	// IsRelayed marks what a detector gave. Replica puts the results of one time in the order of their sites, as their documents are.
	IsRelayed bool
	Replica   string
	// For is the subscription's ID, on a record that is void once that has been replaced.
	For string
	// Begins and Ends are the IDs of the subscriptions that the record puts in force and ends.
	Begins, Ends string
	Edit         *edit
}

func (a *item) compare(b *item) int {
	switch {
	case a.At != b.At:
		return cmp.Compare(a.At, b.At)
	case a.Serial == 0 && b.Serial == 0:
		return cmp.Or(cmp.Compare(a.Document.Origin, b.Document.Origin), cmp.Compare(a.Document.Sequence, b.Document.Sequence))
	}
	return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(a.Replica, b.Replica), cmp.Compare(a.Serial, b.Serial))
}

// rank puts the results of a time's documents before its commands, which may end their subscriptions.
func (a *item) rank() int {
	switch {
	case a.Serial == 0:
		return 0
	case a.IsRelayed:
		return 1
	}
	return 2
}

type queue []*item

func (q queue) Len() int           { return len(q) }
func (q queue) Less(i, j int) bool { return q[i].compare(q[j]) < 0 }
func (q queue) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }
func (q *queue) Push(x any)        { *q = append(*q, x.(*item)) }

func (q *queue) Pop() any {
	last := (*q)[len(*q)-1]
	(*q)[len(*q)-1], *q = nil, (*q)[:len(*q)-1]
	return last
}

// through takes out the items up to a time, in order.
func (q *queue) through(t int64, take func(*item)) {
	for len(*q) > 0 && (*q)[0].At <= t {
		take(heap.Pop(q).(*item))
	}
}

func (s *Site) enqueue(it *item) {
	if it.At > s.Order.Detected {
		heap.Push(&s.Order.Waiting, it)
		return
	}
	it.At, it.Serial, it.IsLate = s.Order.Detected, s.next(), true
	s.pass(it)
	s.Order.Fed.through(s.Order.Combined, s.combine)
}

// pass takes a document from the first stage to the second.
func (s *Site) pass(it *item) {
	if it.isOutage() {
		s.holdDetectors(it, true)
	} else if slices.ContainsFunc(s.Detectors, (*detector).isPart) {
		s.reroute()
		s.guarded(it, func() { s.detectParts(it) })
	}
	heap.Push(&s.Order.Fed, it)
}

// combine takes a document, with all the feeds for it, from the second stage to the third.
func (s *Site) combine(it *item) {
	feeds := it.Feeds
	for o := &s.Order; len(o.Fed) > 0 && o.Fed[0].compare(it) == 0; {
		next := heap.Pop(&o.Fed).(*item)
		if feeds = slices.Concat(feeds, next.Feeds); next.Feeds == nil {
			it = next
		}
	}
	if it.isOutage() {
		s.holdDetectors(it, false)
	} else if slices.ContainsFunc(s.Detectors, func(d *detector) bool { return !d.isPart() }) {
		s.reroute()
		s.guarded(it, func() { s.detect(it, feeds) })
		s.boundShadows()
	}
	if it.Feeds == nil {
		heap.Push(&s.Order.Ready, it)
	}
}

// schedule puts a record in the log when its time comes.
func (s *Site) schedule(at int64, record journal.Record) *item {
	msg := record.Message()
	return s.scheduleItem(at, &item{Subject: msg.Subject, Header: msg.Header, Data: msg.Data})
}

func (s *Site) scheduleItem(at int64, it *item) *item {
	it.At, it.Serial = at, s.next()
	heap.Push(&s.Order.Ready, it)
	return it
}

// watchLinks decides which neighbours are waited for.
func (s *Site) watchLinks() {
	timeout := int64(s.Settings.Timeout)
	wasAway := s.Now-s.LastTick > timeout/2 // this site was stopped, which is not their fault
	for _, l := range s.Links {
		if wasAway && !l.IsOut {
			l.Heard = s.Now
		}
		l.IsOut = s.Now-l.Heard > timeout
	}
	s.LastTick = s.Now
}

// progress returns how far this site and all links but one have come, leaving out those that are out. It never goes back from before.
func (s *Site) progress(except *link, before, own mark) mark {
	m := mark{Clock: s.Now, Documents: s.Now - 1, Feeds: own.Feeds, Results: own.Results}
	links := s.others(except)
	for _, l := range links {
		if !l.IsOut {
			m.Documents, m.Feeds, m.Results = min(m.Documents, l.Mark.Documents), min(m.Feeds, l.Mark.Feeds), min(m.Results, l.Mark.Results)
		}
	}
	m.Documents, m.Feeds, m.Results = max(m.Documents, before.Documents), max(m.Feeds, before.Feeds), max(m.Results, before.Results)
	for _, l := range links {
		if l.Mark.Documents < m.Documents || l.Mark.Feeds < m.Feeds {
			m.Missing = append(m.Missing, l.Name)
		}
		m.Missing = append(m.Missing, l.Mark.Missing...)
	}
	m.Missing = sortedSet(m.Missing)
	return m
}

func (s *Site) sendMarks() {
	results := s.Now - 1
	if slices.ContainsFunc(s.Detectors, func(d *detector) bool { return d.home() != "" && !d.isPart() }) {
		results = min(s.Order.Combined, s.heldFrom(false))
	}
	for _, l := range s.Links {
		own := mark{Feeds: s.Now - 1, Results: results}
		if slices.ContainsFunc(s.Detectors, func(d *detector) bool { return d.home() == l.Name && d.isPart() }) {
			own.Feeds = min(s.Order.Detected, s.heldFrom(true))
		}
		l.Sent = s.progress(l, l.Sent, own)
		l.Sent.Digest = l.Given
		s.send(l, l.Sent.encode())
	}
}

// heldFrom returns the earliest time for which a part, or else another detector, that is on its way here may give something.
func (s *Site) heldFrom(ofParts bool) int64 {
	held := int64(math.MaxInt64)
	for _, d := range s.Detectors {
		if l := s.linkTo(d.Giver); l != nil && !l.IsOut && len(l.Mark.Missing) == 0 && d.isPart() == ofParts {
			held = min(held, d.From)
		}
	}
	return held
}

func (s *Site) release() {
	o := &s.Order
	m := s.progress(nil, mark{Documents: o.Detected, Feeds: o.Combined}, mark{Feeds: s.Now - 1, Results: math.MaxInt64})
	s.noteMissing(m)
	o.Detected = m.Documents
	o.Waiting.through(o.Detected, s.pass)
	s.advanceDetectors(true, len(m.Missing) == 0)
	for hasJoined := true; hasJoined; {
		o.Combined = max(o.Combined, min(o.Detected, m.Feeds, s.nextJoin()))
		o.Fed.through(o.Combined, s.combine)
		hasJoined = s.joinParts()
	}
	s.advanceDetectors(false, len(m.Missing) == 0)
	o.Logged = max(o.Logged, min(o.Combined, m.Results, s.heldFrom(false)))
	o.Ready.through(o.Logged, s.log)
}

// noteMissing records the sites that the next step goes without.
func (s *Site) noteMissing(m mark) {
	o := &s.Order
	if o.Gaps == nil {
		o.Gaps = journal.Gaps{}
	}
	for _, name := range m.Missing {
		if o.Gaps[name] = max(o.Gaps[name], m.Documents); !slices.Contains(o.Missing, name) {
			s.schedule(o.Detected, journal.Record{Kind: journal.SiteTimeout, Name: name})
		}
	}
	for _, l := range s.Links {
		for _, name := range l.Mark.Missing {
			o.Gaps[name] = max(o.Gaps[name], l.Mark.Documents)
		}
	}
	for _, name := range o.Missing {
		if !slices.Contains(m.Missing, name) {
			s.schedule(o.Detected, journal.Record{Kind: journal.SiteBack, Name: name})
		}
	}
	o.Missing = m.Missing
	maps.DeleteFunc(o.Gaps, func(_ string, until int64) bool { return s.Now-until > int64(gapMemory) })
}

func (s *Site) log(it *item) {
	if it.For != "" && !s.Homes.isServing(it.For) {
		return
	}
	if it.isOfBatch() {
		s.changeHomes(it)
		return
	}
	msg := journal.Record{Kind: journal.SiteDocument}.Message()
	if it.Document != nil {
		d := s.forLog(it.Document)
		if d == nil {
			return
		}
		var w codec.Writer
		d.Encode(&w)
		msg.Data = w.Bytes
	} else {
		msg.Subject, msg.Data = it.Subject, it.Data
		maps.Copy(msg.Header, it.Header)
	}
	gaps := widest(s.Order.Gaps, it.Gaps)
	journal.Merged{At: timeOf(it.At), Late: it.IsLate, Fatal: it.Fatal, Gaps: gaps}.Stamp(msg.Header)
	s.outputs = append(s.outputs, Output{Number: s.next(), Message: msg})
	s.changeHomes(it)
}

// widest returns the gaps of both.
func widest(a, b journal.Gaps) journal.Gaps {
	both := journal.Gaps{}
	maps.Copy(both, a)
	for name, until := range b {
		both[name] = max(both[name], until)
	}
	return both
}
