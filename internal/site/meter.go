package site

import (
	"maps"
	"math"
	"slices"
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
	// Flows hold bytes in place of rates. Seconds is the time that they were counted in, and Lifetime that of the links' traffic.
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

func (m *meter) count(d *journal.Travelling, from *link, readers []*detector, isKept bool, onward []string) {
	flow := placement.Flow{Kept: isKept, Onward: onward}
	for _, r := range readers {
		if !r.IsReplica {
			flow.Readers = append(flow.Readers, r.ID)
		}
	}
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
		d.ResultBytes = 0
	}
}

func (s *Site) relaxIfDue() {
	elapsed := time.Duration(s.Now - s.Meter.LastRound)
	if elapsed < round {
		return
	}
	s.Meter.LastRound = s.Now
	s.fade(min(elapsed, 2*round).Seconds())
	isMoving := slices.ContainsFunc(s.Detectors, func(d *detector) bool { return d.Giver+d.Taker != "" })
	if isMoving || len(s.Order.Missing) > 0 {
		return
	}
	for _, move := range s.springs().Relax() {
		for _, id := range move.Detectors {
			s.offer(s.detector(id), s.linkTo(move.Toward))
		}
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
		d.ResultBytes *= kept
	}
	for _, l := range s.Links {
		l.In.Recent, l.Out.Recent = l.In.Recent*kept, l.Out.Recent*kept
	}
}

// isFree reports whether a detector may move. One whose results are read at its home stays, to keep their order.
func (s *Site) isFree(d *detector) bool {
	return d.engine != nil && !d.IsReplica && d.storedBytes() <= mostStateBytes &&
		(d.home() != "" || s.Settings.Friction >= 0 && !s.Homes.isRead(d.Name))
}

// springs returns the measures as rates. Friction is the greater, the shorter the time that they rest on.
func (s *Site) springs() placement.Springs {
	seconds := math.Max(s.Meter.Seconds, round.Seconds())
	springs := placement.Springs{Friction: s.Settings.Friction, Certainty: seconds / memory.Seconds()}
	if springs.Friction < 0 { // it fixes only this site's own detectors
		springs.Friction = placement.DefaultFriction
	}
	for _, l := range s.Links {
		if l.Hello != 0 {
			springs.Links = append(springs.Links, l.Name)
		}
	}
	isFree := map[string]bool{}
	for _, d := range s.Detectors {
		if isFree[d.ID] = s.isFree(d); isFree[d.ID] {
			springs.Detectors = append(springs.Detectors, placement.Detector{
				Name: d.ID, Home: d.home(), Results: d.ResultBytes / seconds, Stored: float64(d.storedBytes()),
			})
		}
	}
	for _, key := range slices.Sorted(maps.Keys(s.Meter.Flows)) {
		flow := *s.Meter.Flows[key]
		flow.Kept = flow.Kept || slices.ContainsFunc(flow.Readers, func(id string) bool { return !isFree[id] && s.detector(id) != nil })
		flow.Readers = slices.DeleteFunc(slices.Clone(flow.Readers), func(id string) bool { return !isFree[id] })
		flow.Rate /= seconds
		springs.Flows = append(springs.Flows, flow)
	}
	return springs
}
