package site

import (
	"container/heap"
	"time"

	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
)

// An outage at one site holds the deadlines of all, since any of them may wait for what its publishers could not send.
//
// It takes its place in the order at the last time that the site was working. No mark has passed that time, and links
// keep their order, so every detector and every log meets the outage at the same place among the documents.

// foreignPatience bounds how long a site that goes on refusing documents holds the deadlines of the others.
const foreignPatience = 30 * time.Second

// announceOutage takes the record of this site's own, which has lasted from the entry before.
func (s *Site) announceOutage(entry *journal.Entry, since int64) {
	s.enqueueOutage(since, journal.SiteOutageRecord(entry, timeOf(s.Now), core.ForGood).Body)
	foreign := journal.SiteOutageRecord(entry, timeOf(s.Now), max(foreignPatience, s.Settings.Timeout))
	s.passOutageOn(control{Outage: since, data: foreign.Body}, nil)
}

func (s *Site) passOutageOn(c control, from *link) {
	for _, l := range s.others(from) {
		s.tell(l, c)
	}
}

// enqueueOutage leaves out one that has missed its place, and whose grace is over too.
func (s *Site) enqueueOutage(at int64, body []byte) {
	o, err := journal.DecodeSiteOutage(body)
	if err != nil || o.Until.Add(o.Grace).UnixNano() < s.Order.Detected {
		return
	}
	msg := journal.Record{Kind: journal.Outage, Body: body}.Message()
	heap.Push(&s.Order.Waiting, &item{At: max(at, s.Order.Detected), Serial: s.next(), Subject: msg.Subject, Header: msg.Header, Data: msg.Data})
}

// isOutage is for an item of the first two stages, which have no other records.
func (it *item) isOutage() bool { return it.Document == nil }

// holdDetectors gives an outage to the parts, or else to the other detectors.
func (s *Site) holdDetectors(it *item, ofParts bool) {
	for _, d := range s.Detectors {
		switch {
		case d.isPart() != ofParts || d.JoinsAt != 0:
		case d.piece == nil:
			d.Backlog = append(d.Backlog, it)
		case it.At >= d.From:
			d.hold(it)
		}
	}
}

func (d *detector) hold(outage *item) {
	o, _ := journal.DecodeSiteOutage(outage.Data) // It has been read before.
	d.piece.SiteOutage(timeOf(outage.At), o)
}
