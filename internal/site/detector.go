package site

import (
	"fmt"
	"slices"

	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/site/placement"
)

// A detector is a subscription's event graph and outputs, in an engine of its own.
type detector struct {
	Charter
	Filters []placement.Filter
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
	engine      *core.Engine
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
	s.Detectors = slices.DeleteFunc(s.Detectors, func(other *detector) bool { return other == d })
	s.needsRouting = true
}

// drop ends a detector here, and at all sites but those behind from.
func (s *Site) drop(id string, from *link) {
	if d := s.detector(id); d != nil {
		s.removeDetector(d)
	}
	s.stopFollowing(id)
	for _, l := range s.others(from) {
		s.tell(l, control{Drop: id})
	}
}

func (s *Site) configFor(d *detector) core.Config {
	send := func(r core.Relayed) {
		if d.ResultBytes += float64(len(r.XML) + len(r.Subject) + resultOverhead); !d.IsShadow {
			sent := report{moment: moment{d.ID, d.engine.Now().UnixNano()}, Trail: d.Trail}
			if d.IsReplica { // it needs no other site
				sent.Replica = s.Name()
			} else {
				sent.Gaps = s.Order.Gaps.Since(r.Start)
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
				send(core.Relayed{Subscription: d.Name, Subject: a.Subject, XML: a.XML, Reason: string(a.Reason), Cause: a.Cause})
			}
		},
	}
}

// start runs a detector from a time on, with the state that it had then, if any.
func (s *Site) start(d *detector, from int64, state []byte) (err error) {
	d.From, d.Giver, d.engine = from, "", core.New(s.configFor(d))
	if d.engine.Advance(timeOf(from)); len(state) > 0 {
		err = d.engine.Adopt(state)
	}
	if err == nil { // The state may be from before an edit.
		err = d.engine.Subscribe(d.Name, d.Text)
	}
	if err != nil {
		s.complain(d, core.Failed, fmt.Sprintf("its detector cannot run at site %s: %v", s.Name(), err))
		s.removeDetector(d)
		return fmt.Errorf("starting the detector %s: %w", d.ID, err)
	}
	for _, it := range d.Backlog {
		if it.Document.Finish <= from {
			continue
		}
		held := &item{} // The document itself may be on its way to the log.
		s.guarded(held, func() { d.take(it) })
		if held.Fatal != "" {
			s.complain(d, journal.Crashed, fmt.Sprintf("its detector at site %s has passed over a document: %s", s.Name(), held.Fatal))
		}
	}
	d.Backlog = nil
	return nil
}

// complain sends an aside to a detector's home.
func (s *Site) complain(d *detector, reason core.Reason, cause string) {
	aside := journal.RelayRecord(core.Relayed{Subscription: d.Name, Reason: string(reason), Cause: cause})
	s.sendHome(report{moment: moment{d.ID, d.From}, Trail: d.Trail}, aside.Body)
}

// detect gives a document to the detectors that it concerns.
func (s *Site) detect(it *item) {
	found := s.sieve.sift(it.Document, s.Limits)
	for _, d := range s.Detectors {
		switch {
		case !slices.Contains(found.detectors, d) || d.IsReplica && it.Document.Origin != s.Name():
		case d.engine == nil:
			d.Backlog = append(d.Backlog, it)
		case it.Document.Finish > d.From || it.IsLate: // a late one has not met it where it was before
			d.take(it)
		}
	}
}

func (d *detector) take(it *item) {
	if it.IsLate {
		d.engine.Advance(timeOf(it.At))
		d.engine.NextIsLate()
	}
	d.engine.Publish(it.Document.Entry(0).Document)
}

// advanceDetectors follows the documents up to Order.Detected.
func (s *Site) advanceDetectors(isComplete bool) {
	for _, d := range slices.Clone(s.Detectors) {
		if d.Taker != "" && !isComplete {
			s.cancelMove(d)
		}
		if d.engine == nil || d.From > s.Order.Detected {
			continue
		}
		d.engine.Advance(timeOf(s.Order.Detected))
		if d.LeavesAt != 0 && d.LeavesAt <= s.Order.Detected {
			s.handOver(d)
		} else if d.home() == "" && !d.IsShadow && !d.IsReplica {
			s.returnToLog(d)
		}
	}
}
