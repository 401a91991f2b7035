package site

import (
	"fmt"
	"slices"

	"github.com/exmlql/exmlqld/internal/base/codec"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/site/placement"
)

// A detector moves in three steps. The giver offers it. The taker asks for its input, collects that, and
// says from when on it has it all. The giver runs it until then, and sends its state. Each step is a record
// of a link, which a crash can neither lose nor repeat.

// mostStateBytes keeps a detector's state inside one message. One that stores more stays where it is.
const mostStateBytes = 512 << 10

// charterFor returns d's charter as it is at the other end of a link.
func (s *Site) charterFor(d *detector, l *link) *Charter {
	c := d.Charter
	if c.home() == l.Name {
		c.Trail = c.Trail[:len(c.Trail)-1]
	} else {
		c.Trail = append(slices.Clone(c.Trail), s.Name())
	}
	return &c
}

func (s *Site) offer(d *detector, l *link) {
	d.Taker, d.IsWithdrawn = l.Name, false
	s.tell(l, control{Offer: s.charterFor(d, l)})
}

func (s *Site) takeOffer(l *link, c Charter) {
	for _, gone := range s.Departed {
		if gone.Charter.ID == c.ID { // The offer may have crossed an edit.
			c.Text = gone.Charter.Text
		}
	}
	d := s.addDetector(c, l)
	if !c.IsReplica {
		s.giveWayTo(l)
		// The other links carry its input already, on the way to the giver.
		s.reroute()
		s.tell(l, control{Ready: &moment{d.ID, d.From}})
	}
}

// giveWayTo gives up the offers that have crossed one from a link, if it is for this site to do so.
func (s *Site) giveWayTo(l *link) {
	for _, d := range s.Detectors {
		if d.Taker == l.Name && d.LeavesAt == 0 && placement.GivesWay(s.Name(), l.Name) {
			d.IsWithdrawn = true
		}
	}
}

func (s *Site) takeReady(l *link, ready moment) {
	switch d := s.detector(ready.ID); {
	case d == nil:
		s.tell(l, control{Cancel: ready.ID})
	case d.Taker == l.Name && d.LeavesAt == 0:
		if d.LeavesAt = max(s.Horizon, ready.At); d.IsWithdrawn {
			s.cancelMove(d)
		}
	}
}

// cancelMove keeps a detector here. It waits for the taker's answer, which must not be taken for that to a later offer.
func (s *Site) cancelMove(d *detector) {
	if d.LeavesAt != 0 {
		s.tell(s.linkTo(d.Taker), control{Cancel: d.ID})
		d.Taker, d.LeavesAt = "", 0
	}
}

// storedBytes is about what a detector's state takes to move.
func (s *Site) storedBytes(d *detector) int {
	if s.Settings.Format == 0 {
		return d.piece.Memory()
	}
	return d.piece.StoredBytes()
}

// fits decides by what is stored, since an export's own length can differ after a restore.
func (s *Site) fits(d *detector) bool { return s.storedBytes(d) <= mostStateBytes }

func (d *detector) export() (state []byte) {
	if !d.isPart() {
		d.piece.Read(func(e *core.Engine) { state, _ = e.Export(d.Name, nil) })
		return state
	}
	var w codec.Writer
	snapshot, cut := d.piece.Save()
	w.Blob(cut)
	w.Blob(snapshot)
	return w.Bytes
}

// leaveLog takes a detector out of the server's engine, if that runs it.
func (s *Site) leaveLog(d *detector) {
	if d.IsShadow {
		s.schedule(s.Order.Combined, journal.Record{Kind: journal.Depart, Name: d.Name}).For = d.ID
	}
	d.IsShadow = false
}

func (s *Site) handOver(d *detector) {
	if !s.fits(d) {
		s.cancelMove(d)
		return
	}
	s.leaveLog(d)
	s.sendHome(report{moment: moment{ID: d.ID}, Trail: d.Trail, Site: d.Taker}, nil)
	s.tell(s.linkTo(d.Taker), control{Start: &moment{d.ID, s.reached(d)}, data: d.export()})
	if d.Taker != d.home() {
		s.Departed = append(s.Departed, departure{d.Charter, d.Taker})
	}
	s.note("migration", d.title(), d.Taker)
	s.removeDetector(d)
	s.resetMeter()
}

// takeStart runs a detector that has been awaited from a link or, with none, a new one.
func (s *Site) takeStart(l *link, start moment, state []byte) error {
	d := s.detector(start.ID)
	if d == nil || d.piece != nil {
		return nil // it has been dropped meanwhile
	}
	if d.IsReplica {
		start.At = max(start.At, d.From) // its home did not wait for a site that was out
		for _, other := range s.others(l) {
			s.tell(other, control{Start: &start})
		}
	} else if l != nil {
		s.stopFollowing(d.ID)
		s.resetMeter()
		defer func() { s.note("migration", d.title(), s.Name()) }()
	}
	return s.start(d, start.At, state)
}

// A departure says behind which link a detector is, in case that is forgotten.
type departure struct {
	Charter Charter
	Behind  string
}

func (s *Site) stopFollowing(id string) {
	s.Departed = slices.DeleteFunc(s.Departed, func(gone departure) bool { return gone.Charter.ID == id })
}

// replaceLost starts anew the detectors behind a link that has been forgotten, and ends those whose homes are there.
func (s *Site) replaceLost(link string) {
	for _, gone := range slices.Clone(s.Departed) {
		switch c := gone.Charter; link {
		case c.home():
			s.drop(c.ID, nil)
		case gone.Behind:
			s.stopFollowing(c.ID)
			d := s.addDetector(c, nil)
			s.sendHome(report{moment: moment{ID: d.ID}, Trail: d.Trail, Site: s.Name()}, nil)
			s.complain(d, journal.Lost, fmt.Sprintf("its matches in progress were lost with site %s, which has been forgotten", link))
			_ = s.start(d, d.From, nil) // it has run here before
		}
	}
}

// returnToLog gives the server's engine a detector that has come home, as soon as its state fits.
func (s *Site) returnToLog(d *detector) {
	if s.fits(d) {
		s.schedule(s.Order.Combined, journal.Record{Kind: journal.Return, Name: d.Name, Body: d.export()}).For = d.ID
		d.IsShadow = true
	}
}

// boundShadows gives up the largest once they take too much memory. The server's engine has the same state, so the
// subscription only stays at home from then on.
func (s *Site) boundShadows() {
	var largest *detector
	var total, most int
	for _, d := range s.Detectors {
		if !d.IsShadow || d.piece == nil || d.Taker != "" {
			continue
		}
		bytes := d.piece.StoredBytes()
		if total += bytes; bytes > most {
			largest, most = d, bytes
		}
	}
	if s.Settings.ShadowBytes > 0 && int64(total) > s.Settings.ShadowBytes {
		s.Homes.withID(largest.ID).HasDetector = false
		s.removeDetector(largest)
		s.boundShadows()
	}
}

// offerReplica also asks for a grant, by which the home learns that every site collects the input.
func (s *Site) offerReplica(d *detector, l *link) {
	s.tell(l, control{Offer: s.charterFor(d, l)})
	s.sendWanting(l, wanting{})
	s.note("replication", d.Name, l.Name)
}

// replicateTo gives a new neighbour the replicas that run everywhere.
func (s *Site) replicateTo(l *link) {
	for _, d := range s.Detectors {
		if !d.IsReplica {
			continue
		}
		if s.offerReplica(d, l); d.piece != nil {
			s.tell(l, control{Start: &moment{d.ID, d.From}})
		}
	}
}
