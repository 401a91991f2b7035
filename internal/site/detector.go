package site

import (
	"fmt"
	"slices"

	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/site/placement"
)

// A detector is a subscription's event graph and outputs, or a piece of them, in an engine of its own.
type detector struct {
	Charter
	// Filters are those of all blocks, and Others the numbers of the blocks that other pieces read.
	Filters []placement.Filter
	Others  []int
	// It takes the documents after From. Until it has started, they gather in Backlog.
	From    int64
	Backlog []*item
	// Giver is the neighbour that it is awaited from. Taker is the one that it has been offered
	// to, and goes to once it has come to LeavesAt.
	Giver, Taker string
	LeavesAt     int64
	// IsWithdrawn cancels the offer once it has been answered.
	IsWithdrawn bool
	// IsShadow says that the server's engine runs it too. This copy then only measures, and has the state to hand over.
	IsShadow bool
	// ResultBytes is a measure of the meter.
	ResultBytes float64

	// Parts have been cut from it, and Gaps are the absences that only they may know of.
	Parts []*apart
	Gaps  journal.Gaps
	// Weights measure, by path, what the parts that it still has would give.
	Weights map[string]float64
	// Cuts counts how often it has been cut here. It is not cut again, nor are its parts recalled, before SettlesAt.
	Cuts      int
	SettlesAt int64
	// JoinsAt is set on a part that has come back, and has stopped at that time to wait for its rest.
	JoinsAt int64

	// piece is nil until it has started.
	piece *core.Piece
}

// home names the neighbour that its results go to, and is empty if they stay here.
func (c *Charter) home() string {
	if len(c.Trail) == 0 {
		return ""
	}
	return c.Trail[len(c.Trail)-1]
}

func (s *Site) detector(id string) *detector {
	if i := slices.IndexFunc(s.Detectors, func(d *detector) bool { return d.ID == id }); i >= 0 {
		return s.Detectors[i]
	}
	return nil
}

// addDetector begins to collect a detector's input. The giver is nil for a new one.
func (s *Site) addDetector(c Charter, giver *link) *detector {
	d := &detector{Charter: c, From: s.Horizon}
	if compiled, err := compile(c.Name, c.Text); err == nil { // otherwise its start fails, and says why
		d.Filters, _ = decompose(compiled)
		d.Others = blocksOutside(compiled, d.path())
	}
	if giver != nil {
		d.Giver = giver.Name
	}
	s.Detectors, s.needsRouting = append(s.Detectors, d), true
	if c.IsReplica {
		for _, l := range s.others(giver) {
			s.offerReplica(d, l)
		}
	}
	return d
}

func (s *Site) removeDetector(d *detector) {
	if d.piece != nil {
		d.piece.Unshare()
	}
	s.Detectors = slices.DeleteFunc(s.Detectors, func(other *detector) bool { return other == d })
	s.needsRouting = true
}

// drop ends a detector with its parts here, and at all sites but those behind from.
func (s *Site) drop(id string, from *link) {
	for _, d := range slices.Clone(s.Detectors) {
		if d.isOf(id) {
			s.removeDetector(d)
		}
	}
	s.Departed = slices.DeleteFunc(s.Departed, func(gone departure) bool { return gone.Charter.isOf(id) })
	for _, l := range s.others(from) {
		s.tell(l, control{Drop: id})
	}
}

func (s *Site) configFor(d *detector) core.Config {
	send := func(r core.Relayed) {
		if d.ResultBytes += float64(len(r.XML) + len(r.Subject) + resultOverhead); !d.IsShadow {
			sent := report{moment: moment{d.ID, d.piece.Now().UnixNano()}, Trail: d.Trail}
			if d.IsReplica { // it needs no other site
				sent.Replica = s.Name()
			} else {
				sent.Gaps = widest(s.Order.Gaps, d.Gaps).Since(r.Start)
			}
			s.sendHome(sent, journal.RelayRecord(r).Body)
		}
	}
	return core.Config{
		Limits: d.Limits,
		OnResult: func(r core.Result) {
			send(core.Relayed{
				Subscription: d.Name, Subject: r.Subject, XML: r.XML, Start: r.Start, Finish: r.Finish,
				MemberCount: r.MemberCount, Faults: r.Faults, Forwarded: r.Forwarded, Charset: r.Charset, Incomplete: r.Incomplete,
			})
		},
		OnAside: func(a core.Aside) {
			if a.Subscription != "" { // the rest is for the document's own site to report
				send(core.Relayed{Subscription: d.Name, Subject: a.Subject, XML: a.XML, Reason: string(a.Reason), Cause: a.Cause, Partial: a.Partial})
			}
		},
	}
}

// start runs a detector from a time on, with the state that it had then, if any.
func (s *Site) start(d *detector, from int64, state []byte) (err error) {
	d.From, d.Giver = from, ""
	if d.isPart() {
		d.piece, err = s.openPart(d, state)
	} else {
		d.piece, err = core.NewPiece(s.configFor(d), d.Name, d.Text, timeOf(from), state)
	}
	if err != nil {
		s.complain(d, core.Failed, fmt.Sprintf("its detector cannot run at site %s: %v", s.Name(), err))
		s.removeDetector(d)
		return fmt.Errorf("starting the detector %s: %w", d.ID, err)
	}
	s.catchUp(d, slices.DeleteFunc(d.Backlog, func(it *item) bool {
		return it.isOutage() && it.At < from || !it.isOutage() && it.Document.Finish <= from
	}))
	d.Backlog = nil
	return nil
}

// catchUp gives a detector documents that have passed its stage.
func (s *Site) catchUp(d *detector, passed []*item) {
	for _, it := range passed {
		if it.isOutage() {
			d.hold(it)
			continue
		}
		held := &item{} // The document itself may be on its way to the log.
		s.guarded(held, func() {
			if d.isPart() {
				s.takeParts([]*detector{d}, it)
			} else {
				d.take(it, nil)
			}
		})
		if held.Fatal != "" {
			s.complain(d, journal.Crashed, fmt.Sprintf("its detector at site %s has passed over a document: %s", s.Name(), held.Fatal))
		}
	}
}

// complain sends an aside to a detector's home.
func (s *Site) complain(d *detector, reason core.Reason, cause string) {
	aside := journal.RelayRecord(core.Relayed{Subscription: d.Name, Reason: string(reason), Cause: cause})
	s.sendHome(report{moment: moment{d.ID, d.From}, Trail: d.Trail}, aside.Body)
}

// detectParts gives a document to the parts that it concerns, and sends their feeds on.
func (s *Site) detectParts(it *item) {
	var parts []*detector
	found := s.sieve.sift(it.Document, s.Limits)
	for _, d := range s.Detectors {
		if d.isPart() && slices.Contains(found.detectors, d) && (d.JoinsAt == 0 || it.IsLate) && d.isDue(it) {
			parts = append(parts, d)
		}
	}
	s.takeParts(parts, it)
}

func (s *Site) takeParts(parts []*detector, it *item) {
	var pieces []*core.Piece
	for _, d := range parts {
		if it.IsLate {
			d.take(it, nil)
		} else {
			pieces = append(pieces, d.piece)
		}
	}
	if len(pieces) == 0 {
		return
	}
	var feeds []feed
	for i, data := range core.TakeParts(pieces, it.Document.Entry(0).Document, placeOf(it.Document)) {
		if d := parts[i]; data != nil {
			d.ResultBytes += feedBytes(it.Document, len(data))
			feeds = append(feeds, feed{ID: d.ID, Trail: d.Trail, Gaps: s.gapsAlong(d.Trail), Data: data})
		}
	}
	s.sendFeeds(it.Document, feeds)
}

func placeOf(d *journal.Travelling) core.Place {
	return core.Place{Finish: d.Finish, Origin: d.Origin, Sequence: d.Sequence}
}

// detect gives a document to the other detectors that it concerns, or that have been fed.
func (s *Site) detect(it *item, feeds []feed) {
	var found finding
	if it.Feeds == nil {
		found = s.sieve.sift(it.Document, s.Limits)
	}
	for _, d := range s.Detectors {
		fed := d.ownFeeds(feeds, it.Document)
		isRead := slices.Contains(found.detectors, d) && (!d.IsReplica || it.Document.Origin == s.Name())
		if !d.isPart() && (isRead || fed != nil) && d.isDue(it) {
			d.take(it, fed)
		}
	}
}

// isDue reports whether d is to take a document now, and keeps it for later if d has not started.
func (d *detector) isDue(it *item) bool {
	if isRetriedForOther(it.Document, homeOf(d.ID)) {
		return false
	}
	if d.piece == nil {
		d.Backlog = append(d.Backlog, it)
		return false
	}
	return it.Document.Finish > d.From || it.IsLate // a late one has not met it where it was before
}

func (d *detector) take(it *item, fed []core.Feed) {
	t := it.Document
	if it.IsLate {
		if d.JoinsAt == 0 {
			d.piece.Advance(timeOf(it.At))
		}
		d.piece.TakeLate(t.Entry(0).Document, fed != nil)
		return
	}
	d.piece.OnWeigh = func(path string, bytes int) {
		if d.Weights == nil {
			d.Weights = map[string]float64{}
		}
		d.Weights[path] += feedBytes(t, bytes)
	}
	d.piece.Take(t.Entry(0).Document, placeOf(t), fed)
}

// reached returns the time through which a detector's stage has come.
func (s *Site) reached(d *detector) int64 {
	if d.isPart() {
		return s.Order.Detected
	}
	return s.Order.Combined
}

// advanceDetectors lets the parts, or else the other detectors, follow their stage.
func (s *Site) advanceDetectors(ofParts, isComplete bool) {
	for _, d := range slices.Clone(s.Detectors) {
		if d.isPart() != ofParts {
			continue
		}
		if d.Taker != "" && !isComplete {
			s.cancelMove(d)
		}
		now := s.reached(d)
		if d.piece == nil || d.From > now || d.JoinsAt != 0 {
			continue
		}
		d.piece.Advance(timeOf(now))
		switch {
		case d.piece.IsInOutage():
			s.cancelMove(d)
		case d.LeavesAt != 0 && d.LeavesAt <= now:
			s.handOver(d)
		case d.isPart() && d.home() == "" && d.Taker == "":
			d.JoinsAt = now // It has not been shared, as no part is where its rest is.
		case d.IsRecalled && d.home() != "" && d.Taker == "" && isComplete && s.fits(d):
			s.offer(d, s.linkTo(d.home()))
		case !d.isPart() && d.home() == "" && !d.IsShadow && !d.IsReplica && len(d.Parts) == 0:
			s.returnToLog(d)
		}
	}
}
