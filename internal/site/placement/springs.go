package placement

import (
	"cmp"
	"slices"
)

// DefaultFriction is the Springs.Friction that servers start with.
const DefaultFriction = 1.0

const (
	// A move must pay for itself in payback seconds, and costs moveBytes on top of the state.
	payback   = 60
	moveBytes = 4 << 10
	// noise is the share of a detector's traffic by which measured rates may be off.
	// However great the friction, that share stays below 1, or nothing would ever move.
	noise, mostNoise = 0.1, 0.9
	// storing is what a byte costs to store at one more site, if it costs 1 to send over a link.
	storing = 0.1
)

// Springs is what one site has measured. Links go by the neighbour's name, and rates are in bytes a second.
type Springs struct {
	Links     []string
	Detectors []Detector
	Flows     []Flow
	// Friction scales the force that resists a move.
	Friction float64
	// Certainty, from 0 to 1, is lower for rates that were measured only briefly, which raises the friction. Zero stands for 1.
	Certainty float64
}

// Detector is one that runs at the site, and is free to move.
type Detector struct {
	Name string
	// Home is the link that its results take, or empty if they stay here. Results is their rate.
	Home    string
	Results float64
	// Stored is the bytes of its state.
	Stored float64
}

// Flow is the documents that have the same way through the site.
type Flow struct {
	// From is the link that they come by, or empty if they are published here.
	From string
	Rate float64
	// Readers names the detectors that take them. Kept is set if something that cannot move takes them too.
	Readers []string
	Kept    bool
	// Onward are the links that they leave by, for others.
	Onward []string
}

// Force is the pull of one link on some detectors.
type Force struct {
	Detectors []string
	Toward    string
	// Selectivity is the traffic that would no longer cross the link if they moved over it, and
	// Tension the traffic that then would.
	Selectivity, Tension float64
	// Storage holds them to others that read the same documents, which would then be stored twice.
	Storage float64
	// Friction grows with their state, and with the doubt in the rates.
	Friction float64
}

// Net is above zero for a force that is strong enough to move its detectors.
func (f Force) Net() float64 { return f.Selectivity - f.Tension - f.Storage - f.Friction }

// Forces returns the pull of each link on each detector, and on any group that it would move together.
func (s Springs) Forces() []Force {
	var forces []Force
	for _, link := range s.Links {
		for _, d := range s.Detectors {
			forces = append(forces, s.pull([]string{d.Name}, link))
		}
		if group := s.drawnBy(link); len(group) > 1 {
			forces = append(forces, s.pull(group, link))
		}
	}
	return forces
}

// Relax returns the moves to make: at most one over each link, and one for each detector, the strongest first.
//
// A link's traffic depends only on which detectors are on each side of it. So each move lowers the traffic of
// the whole tree, unless the neighbour makes one the other way at the same time; see GivesWay.
func (s Springs) Relax() []Force {
	var forces, moves []Force
	for _, link := range s.Links {
		if group := s.drawnBy(link); len(group) > 0 {
			forces = append(forces, s.pull(group, link))
		}
	}
	slices.SortStableFunc(forces, func(a, b Force) int { return cmp.Compare(b.Net(), a.Net()) })
	for _, f := range forces {
		if f.Net() > 0 && !slices.ContainsFunc(moves, func(m Force) bool { return overlap(m.Detectors, f.Detectors) }) {
			moves = append(moves, f)
		}
	}
	return moves
}

// GivesWay reports whether a site must give up a move toward a neighbour that is making one toward it.
// Otherwise detectors that are drawn together could change places for ever.
func GivesWay(site, neighbour string) bool { return site > neighbour }

// drawnBy returns the group on which a link has the greatest net pull, if that is above zero.
// Detectors that read the same documents save nothing by moving alone, so all groups are considered.
func (s Springs) drawnBy(link string) (group []string) {
	if !slices.ContainsFunc(s.Flows, func(f Flow) bool { return f.From == link }) &&
		!slices.ContainsFunc(s.Detectors, func(d Detector) bool { return d.Home == link }) {
		return nil
	}
	c, items := newChoice(), map[string]int{}
	for _, d := range s.Detectors {
		items[d.Name] = c.add(s.withFriction(s.ofDetector(d, link)).Net())
	}
	for _, flow := range s.Flows {
		if len(flow.Readers) == 0 {
			continue
		}
		ofSome, ofAll := s.withFriction(ofFlow(flow, link, false)).Net(), s.withFriction(ofFlow(flow, link, true)).Net()
		some, all := c.add(ofSome), c.add(ofAll-ofSome)
		for _, reader := range flow.Readers {
			if item, isKnown := items[reader]; isKnown {
				c.require(item, some)
				c.require(all, item)
			} else {
				c.require(all, sink)
			}
		}
	}
	isChosen := c.best()
	for _, d := range s.Detectors {
		if isChosen[items[d.Name]] {
			group = append(group, d.Name)
		}
	}
	return group
}

func (s Springs) pull(group []string, link string) Force {
	f := Force{Detectors: group, Toward: link}
	stays := func(reader string) bool { return !slices.Contains(group, reader) }
	for _, flow := range s.Flows {
		if overlap(flow.Readers, group) {
			f.add(ofFlow(flow, link, !slices.ContainsFunc(flow.Readers, stays)))
		}
	}
	for _, d := range s.Detectors {
		if !stays(d.Name) {
			f.add(s.ofDetector(d, link))
		}
	}
	return s.withFriction(f)
}

func (f *Force) add(part Force) {
	f.Selectivity += part.Selectivity
	f.Tension += part.Tension
	f.Storage += part.Storage
	f.Friction += part.Friction
}

// ofFlow is a flow's part in a force on some of its readers, or on all.
func ofFlow(flow Flow, link string, allMove bool) (f Force) {
	isShared := flow.Kept || !allMove
	if isShared {
		f.Storage = storing * flow.Rate
	}
	switch {
	case flow.From != link && !slices.Contains(flow.Onward, link):
		f.Tension = flow.Rate
	case flow.From == link && !isShared && len(flow.Onward) == 0:
		f.Selectivity = flow.Rate
	}
	return f
}

// ofDetector is the part of a detector's results and state.
func (s Springs) ofDetector(d Detector, link string) Force {
	f := Force{Friction: (moveBytes + d.Stored) / payback / cmp.Or(s.Certainty, 1)}
	if d.Home == link {
		f.Selectivity = d.Results
	} else {
		f.Tension = d.Results
	}
	return f
}

// withFriction adds the doubt in the rates, and scales the friction.
func (s Springs) withFriction(f Force) Force {
	f.Friction = s.Friction*f.Friction + min(s.Friction*noise, mostNoise)*(f.Selectivity+f.Tension)
	return f
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(x string) bool { return slices.Contains(b, x) })
}
