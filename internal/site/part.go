package site

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/exmlql/exmlqld/internal/base/codec"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/site/placement"
)

// A detector whose sources pull it different ways is cut into parts and a rest. The rest stays where it was cut. Each
// part is a detector that moves like any other, with that site in place of a home, and its feeds go back along its trail.
// A part that comes back is joined to the rest, which can move again once it has all.

const (
	// cutGain is by how much parts must outdo the whole, so that noise neither cuts nor recalls them.
	cutGain = 1.25
	// settling is how long a first cut is left alone. It doubles with each one after that.
	settling, mostDoublings = 4 * time.Second, 8
)

// An apart is what a rest knows of a part that has been cut from it.
type apart struct {
	ID, Title, Host string
	// FeedBytes is a measure of the meter.
	FeedBytes float64
}

// The ID of a part is that of the whole, a #, a serial number, and its path.
func wholeOf(id string) string {
	whole, _, _ := strings.Cut(id, "#")
	return whole
}

func pathOf(id string) string { return strings.TrimLeft(id[len(wholeOf(id)):], "#0123456789") }

func (c *Charter) path() string { return pathOf(c.ID) }

func (c *Charter) isPart() bool { return strings.Contains(c.ID, "#") }

// isOf reports whether c is the detector with an ID, or a part of that.
func (c *Charter) isOf(id string) bool { return c.ID == id || wholeOf(c.ID) == id }

func (d *detector) partTitle() string {
	if !d.isPart() {
		return ""
	}
	return d.piece.Title()
}

func (d *detector) title() string {
	if d.piece == nil || !d.isPart() {
		return d.Name
	}
	return fmt.Sprintf("%s (%s)", d.Name, d.partTitle())
}

func blocksOutside(s *plan.Subscription, path string) (blocks []int) {
	if path == "" {
		return nil
	}
	part, _ := core.PartAt(s, path)
	for number := range s.Plan.Blocks {
		if !slices.Contains(part.Blocks, number) {
			blocks = append(blocks, number)
		}
	}
	return blocks
}

// openPart restores a part from what export wrote or, with nothing, starts it anew.
func (s *Site) openPart(d *detector, state []byte) (*core.Piece, error) {
	if len(state) == 0 {
		whole, err := core.NewPiece(s.configFor(d), d.Name, d.Text, timeOf(d.From), nil)
		if err != nil {
			return nil, err
		}
		return whole.Cut(d.path(), s.configFor(d))
	}
	r := codec.NewReader(state)
	cut, snapshot := r.Blob(), r.Blob()
	piece, err := core.RestorePiece(d.Name, snapshot, cut, s.configFor(d))
	if err != nil {
		return nil, err
	}
	return piece, piece.Edit(d.Text) // The state may be from before an edit.
}

// cut makes a part of a detector one of its own, and offers it to a neighbour.
func (s *Site) cut(d *detector, p core.Part, toward *link) {
	s.leaveLog(d)
	part := s.addDetector(Charter{ID: fmt.Sprint(d.ID, "#", s.next(), p.Path), Name: d.Name, Text: d.Text, Limits: d.Limits}, nil)
	piece, err := d.piece.Cut(p.Path, s.configFor(part))
	if err != nil { // It stays whole.
		s.removeDetector(part)
		return
	}
	part.piece, part.From = piece, s.Order.Combined
	d.Parts, d.Others = append(d.Parts, &apart{ID: part.ID, Title: p.Title, Host: s.Name()}), append(d.Others, p.Blocks...)
	s.note("decomposition", part.title(), s.Name())
	// The first stage, where parts run, is ahead by the documents that wait for the second.
	passed := slices.DeleteFunc(slices.Clone(s.Order.Fed), func(it *item) bool {
		return it.Feeds != nil || it.Fatal != "" || !it.isOutage() && isRetriedForOther(it.Document, homeOf(d.ID))
	})
	slices.SortFunc(passed, (*item).compare)
	s.catchUp(part, passed)
	s.offer(part, toward)
}

// nextJoin returns the first time at which a part waits for its rest.
func (s *Site) nextJoin() int64 {
	next := int64(math.MaxInt64)
	for _, d := range s.Detectors {
		if d.JoinsAt != 0 {
			next = min(next, d.JoinsAt)
		}
	}
	return next
}

// joinParts puts back those that the second stage has caught up with, and reports whether there were any.
func (s *Site) joinParts() (hasJoined bool) {
	for _, part := range slices.Clone(s.Detectors) {
		if part.JoinsAt == 0 || part.JoinsAt > s.Order.Combined {
			continue
		}
		s.removeDetector(part)
		s.resetMeter()
		hasJoined = true
		rest := s.detector(wholeOf(part.ID))
		if rest == nil || rest.piece == nil || rest.apart(part.ID) == nil {
			continue // The whole has been lost, and has started anew.
		}
		s.note("recombination", part.title(), s.Name())
		rest.piece.Advance(timeOf(s.Order.Combined))
		if err := rest.piece.Join(part.piece); err != nil {
			s.complain(rest, journal.Lost, fmt.Sprintf("the matches in progress of a part were lost at site %s: %v", s.Name(), err))
		}
		rest.Parts = slices.DeleteFunc(rest.Parts, func(p *apart) bool { return p.ID == part.ID })
		rest.Others = slices.DeleteFunc(rest.Others, rest.piece.Reads)
	}
	return hasJoined
}

func (d *detector) apart(id string) *apart {
	if i := slices.IndexFunc(d.Parts, func(p *apart) bool { return p.ID == id }); i >= 0 {
		return d.Parts[i]
	}
	return nil
}

// takeFromPart takes a report where the part's rest is. An aside goes on to their home.
func (s *Site) takeFromPart(r report, record []byte) {
	switch rest := s.detector(wholeOf(r.ID)); {
	case rest == nil || rest.apart(r.ID) == nil:
	case r.Site != "":
		rest.apart(r.ID).Host = r.Site
	default:
		r.ID, r.Trail = rest.ID, rest.Trail
		s.sendHome(r, record)
	}
}

// shareParts makes equal parts one, once they store the same.
func (s *Site) shareParts() {
	var distinct []*detector
	for _, d := range s.Detectors {
		if !d.isPart() || d.piece == nil || d.home() == "" || d.From > s.Order.Detected {
			continue
		}
		if slices.ContainsFunc(distinct, func(other *detector) bool { return other.piece.SharesWith(d.piece) }) {
			continue
		}
		if slices.ContainsFunc(distinct, func(other *detector) bool { return other.piece.Share(d.piece) }) {
			s.note("recombination", d.title(), s.Name())
		} else {
			distinct = append(distinct, d)
		}
	}
}

// firstSharer returns the ID of the first part before d that is one with it, if there is any.
func (s *Site) firstSharer(d *detector) string {
	for _, other := range s.Detectors {
		if other == d {
			break
		}
		if other.piece != nil && other.piece.SharesWith(d.piece) {
			return other.ID
		}
	}
	return ""
}

// recall sends the parts of a detector back to its rest, from here and from behind any link but one.
func (s *Site) recall(id string, from *link) {
	for _, d := range s.Detectors {
		if d.isPart() && d.isOf(id) && d.piece != nil {
			d.IsRecalled = true
		}
	}
	for _, l := range s.others(from) {
		if slices.ContainsFunc(s.Departed, func(gone departure) bool {
			return gone.Behind == l.Name && gone.Charter.isPart() && gone.Charter.isOf(id)
		}) {
			s.tell(l, control{Recall: id})
		}
	}
}

// behindOne returns the link that all the parts of a rest are behind, if there is one.
func (s *Site) behindOne(rest *detector) (link string) {
	count := 0
	for _, gone := range s.Departed {
		if rest.apart(gone.Charter.ID) != nil && (link == "" || link == gone.Behind) {
			link, count = gone.Behind, count+1
		}
	}
	if count < len(rest.Parts) {
		return ""
	}
	return link
}

// recallWhereTogether recalls the parts that have all gone one way, if it would cost nothing for the rest to follow.
// It does so each round until they are back, as one that is on the move may miss it.
func (s *Site) recallWhereTogether() {
	for _, d := range s.Detectors {
		if len(d.Parts) == 0 || s.Now < d.SettlesAt || s.Meter.Seconds < settling.Seconds()/2 || !s.isLoose(d) || !s.fits(d) {
			continue
		}
		link, fed := s.behindOne(d), 0.0
		for _, p := range d.Parts {
			fed += p.FeedBytes / s.measured()
		}
		for _, f := range s.forcesOn(d, s.weighed(d), func(int) bool { return true }) {
			if f.Toward == link && f.Selectivity+fed >= f.Tension {
				s.recall(d.ID, nil)
			}
		}
	}
}

// forcesOn weighs some of a detector's blocks as one mover, as if no other detector were here.
func (s *Site) forcesOn(d *detector, mover placement.Detector, reads func(block int) bool) []placement.Force {
	return s.springsOf([]placement.Detector{mover}, func(id string, block int) (string, bool) {
		if id == d.ID && reads(block) {
			return mover.Name, true
		}
		return "", id == d.ID
	}).Forces()
}

// A candidate is a part that could be cut from a detector.
type candidate struct {
	core.Part
	of    *detector
	mover placement.Detector
}

// bestCut returns, of parts that are each before those inside it, the ones that would gain most by moving.
func (s *Site) bestCut(d *detector, parts []core.Part) (best []candidate, gain float64) {
	for len(parts) > 0 {
		p, inside := parts[0], 1
		for inside < len(parts) && p.Holds(parts[inside].Path) {
			inside++
		}
		chosen, most := s.bestCut(d, parts[1:inside])
		mover := placement.Detector{Name: d.ID + "#" + p.Path, Results: d.Weights[p.Path] / s.measured(), Stored: float64(p.StoredBytes)}
		for _, f := range s.forcesOn(d, mover, func(block int) bool { return slices.Contains(p.Blocks, block) }) {
			if f.Net() > most && p.StoredBytes <= mostStateBytes {
				chosen, most = []candidate{{p, d, mover}}, f.Net()
			}
		}
		best, gain, parts = append(best, chosen...), gain+most, parts[inside:]
	}
	return best, gain
}

// candidates returns the parts of a detector that would gain clearly more by moving than it would as a whole.
func (s *Site) candidates(d *detector) []candidate {
	if !s.isLoose(d) || s.Now < d.SettlesAt || d.From > s.Order.Combined {
		return nil
	}
	chosen, gain := s.bestCut(d, d.piece.Parts())
	if len(chosen) == 0 || !s.fits(d) {
		return chosen
	}
	for _, f := range s.forcesOn(d, s.weighed(d), func(int) bool { return true }) {
		canGo := len(d.Parts) == 0 || f.Toward == s.behindOne(d)
		if canGo && gain < cutGain*f.Net() {
			return nil
		}
	}
	return chosen
}

// cutWhereOpposed weighs the candidates of all detectors together, and cuts off those that then move.
func (s *Site) cutWhereOpposed() {
	var movers []placement.Detector
	byName, readers := map[string]candidate{}, map[string]string{}
	for _, d := range s.Detectors {
		for _, c := range s.candidates(d) {
			movers, byName[c.mover.Name] = append(movers, c.mover), c
			for _, block := range c.Blocks {
				readers[readerOf(d.ID, block)] = c.mover.Name
			}
		}
	}
	if len(movers) == 0 {
		return
	}
	springs := s.springsOf(movers, func(id string, block int) (string, bool) { return readers[readerOf(id, block)], s.detector(id) != nil })
	for _, move := range springs.Relax() {
		for _, name := range move.Detectors {
			c := byName[name]
			if d := c.of; s.Now >= d.SettlesAt {
				d.SettlesAt, d.Cuts = s.Now+int64(settling)<<min(d.Cuts, mostDoublings), d.Cuts+1
			}
			s.cut(c.of, c.Part, s.linkTo(move.Toward))
		}
	}
}
