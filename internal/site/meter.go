package site

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/site/placement"
)

const (
	// A site weighs its detectors once a round, by rates in which the past fades with the time constant memory.
	round  = time.Second
	memory = time.Minute
	// About what a link adds to a document, and to a result.
	documentOverhead, resultOverhead = 24, 220
)

// A meter measures the flows through the site since its detectors last moved.
type meter struct {
	// Flows hold bytes in place of rates, and have blocks as readers.
	// Seconds is the time that they were counted in, and Lifetime that of the links' traffic.
	Flows             map[string]*placement.Flow
	Seconds, Lifetime float64
	LastRound         int64
}

// traffic is one direction of a link.
type traffic struct {
	Documents, Bytes uint64
	Recent           float64
}

func (t *traffic) add(record []byte) {
	if len(record) > 0 && record[0] == documentRecord {
		t.Documents++
	}
	t.Bytes += uint64(len(record))
	t.Recent += float64(len(record))
}

func (m *meter) count(d *journal.Travelling, from *link, readers []string, isKept bool, onward []string) {
	flow := placement.Flow{Readers: readers, Kept: isKept, Onward: onward}
	if len(flow.Readers) == 0 {
		return
	}
	if slices.Sort(flow.Readers); from != nil {
		flow.From = from.Name
	}
	key := flow.From + "|" + strings.Join(flow.Readers, ",") + "|" + strings.Join(onward, ",")
	if isKept {
		key += "|"
	}
	if m.Flows == nil {
		m.Flows = map[string]*placement.Flow{}
	}
	if m.Flows[key] == nil {
		m.Flows[key] = &flow
	}
	m.Flows[key].Rate += float64(len(d.XML) + len(d.Subject) + documentOverhead)
}

func (s *Site) resetMeter() {
	s.Meter.Flows, s.Meter.Seconds = nil, 0
	for _, d := range s.Detectors {
		d.fade(0)
	}
}

func (d *detector) fade(kept float64) {
	d.ResultBytes *= kept
	for path := range d.Weights {
		d.Weights[path] *= kept
	}
	for _, p := range d.Parts {
		p.FeedBytes *= kept
	}
}

func readerOf(id string, block int) string { return id + " " + strconv.Itoa(block) }

// blockOf undoes readerOf. A reader of format 1 has no block.
func blockOf(reader string) (id string, block int) {
	id, digits, _ := strings.Cut(reader, " ")
	block, _ = strconv.Atoi(digits)
	return id, block
}

func (s *Site) relaxIfDue() {
	elapsed := time.Duration(s.Now - s.Meter.LastRound)
	if elapsed < round {
		return
	}
	s.Meter.LastRound = s.Now
	s.fade(min(elapsed, 2*round).Seconds())
	s.shareParts()
	isMoving := slices.ContainsFunc(s.Detectors, func(d *detector) bool { return d.Giver+d.Taker != "" })
	if isMoving || len(s.Order.Missing) > 0 {
		return
	}
	moves := s.springs().Relax()
	for _, move := range moves {
		for _, id := range move.Detectors {
			s.offer(s.detector(id), s.linkTo(move.Toward))
		}
	}
	if len(moves) == 0 && s.Settings.Format > 0 {
		s.recallWhereTogether()
		s.cutWhereOpposed()
	}
}

func (s *Site) fade(seconds float64) {
	m, kept := &s.Meter, 1-seconds/memory.Seconds()
	m.Seconds, m.Lifetime = (m.Seconds+seconds)*kept, (m.Lifetime+seconds)*kept
	for key, flow := range m.Flows {
		if flow.Rate *= kept; flow.Rate < 1 {
			delete(m.Flows, key)
		}
	}
	for _, d := range s.Detectors {
		d.fade(kept)
	}
	for _, l := range s.Links {
		l.In.Recent, l.Out.Recent = l.In.Recent*kept, l.Out.Recent*kept
	}
}

// isLoose reports whether a detector may leave, or be cut. One whose results are read at its home stays, to keep their order.
func (s *Site) isLoose(d *detector) bool {
	return d.piece != nil && !d.IsReplica && (d.isPart() || d.home() != "" || s.Settings.Friction >= 0 && !s.Homes.isRead(d.Name))
}

// isFree reports whether a detector may move as it is. A rest stays where its parts send their feeds.
func (s *Site) isFree(d *detector) bool {
	return s.isLoose(d) && s.fits(d) && len(d.Parts) == 0 && d.JoinsAt == 0 && !d.IsRecalled
}

// measured is the time that the meter's bytes were counted in.
func (s *Site) measured() float64 { return math.Max(s.Meter.Seconds, round.Seconds()) }

func (s *Site) weighed(d *detector) placement.Detector {
	return placement.Detector{Name: d.ID, Home: d.home(), Results: d.ResultBytes / s.measured(), Stored: float64(s.storedBytes(d))}
}

// springs weighs the detectors that are free.
func (s *Site) springs() placement.Springs {
	var free []placement.Detector
	names := map[string]string{}
	for _, d := range s.Detectors {
		if names[d.ID] = ""; s.isFree(d) {
			free, names[d.ID] = append(free, s.weighed(d)), d.ID
		}
	}
	return s.springsOf(free, func(id string, _ int) (string, bool) {
		name, isHere := names[id]
		return name, isHere
	})
}

// springsOf returns the measures as rates. Friction is the greater, the shorter the time that they rest on.
// For a block that counts, moverOf returns which of the movers reads it, or nothing if it stays.
func (s *Site) springsOf(movers []placement.Detector, moverOf func(id string, block int) (name string, counts bool)) placement.Springs {
	seconds := s.measured()
	springs := placement.Springs{Detectors: movers, Friction: s.Settings.Friction, Certainty: seconds / memory.Seconds()}
	if springs.Friction < 0 { // it fixes only this site's own detectors
		springs.Friction = placement.DefaultFriction
	}
	for _, l := range s.Links {
		if l.Hello != 0 {
			springs.Links = append(springs.Links, l.Name)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(s.Meter.Flows)) {
		flow := *s.Meter.Flows[key]
		var readers []string
		for _, reader := range flow.Readers {
			if name, counts := moverOf(blockOf(reader)); name != "" {
				readers = append(readers, name)
			} else if counts {
				flow.Kept = true
			}
		}
		if len(readers) > 0 {
			flow.Readers, flow.Rate = sortedSet(readers), flow.Rate/seconds
			springs.Flows = append(springs.Flows, flow)
		}
	}
	return springs
}
