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
	noise = 0.1
)

// Springs is what one site has measured. Links go by the neighbour's name, and rates are in bytes a second.
type Springs struct {
	Links     []string
	Detectors []Detector
	Flows     []Flow
	// Friction scales the force that resists a move. With 0, any gain moves a detector.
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
	Detectors []string `json:"detectors"`
	Toward    string   `json:"toward"`
	// Selectivity is the traffic that would no longer cross the link if they moved over it, and
	// Tension the traffic that then would. Friction grows with what they store.
	Selectivity float64 `json:"selectivity"`
	Tension     float64 `json:"tension"`
	Friction    float64 `json:"friction"`
}

func (f Force) net() float64 { return f.Selectivity - f.Tension - f.Friction }

// Forces returns the pull of each link on each detector, and on each group that shares its input.
func (s Springs) Forces() []Force {
	var forces []Force
	for _, group := range s.groups() {
		for _, link := range s.Links {
			forces = append(forces, s.pull(group, link))
		}
	}
	return forces
}

// Relax returns the moves to make: the strongest forces that overcome friction, no two of which share an input.
// Each lowers the traffic of the whole tree, so at steady rates the moves come to an end.
func (s Springs) Relax() []Force {
	forces := slices.DeleteFunc(s.Forces(), func(f Force) bool { return f.net() <= 0 })
	slices.SortStableFunc(forces, func(a, b Force) int { return cmp.Compare(b.net(), a.net()) })
	var moves []Force
	var affected []string
	for _, f := range forces {
		if !overlap(f.Detectors, affected) {
			moves, affected = append(moves, f), append(affected, s.withSharers(f.Detectors)...)
		}
	}
	return moves
}

// groups lists what might move together. Detectors that read the same documents save nothing by moving alone.
func (s Springs) groups() (groups [][]string) {
	add := func(group []string) {
		group = slices.Compact(slices.Sorted(slices.Values(group)))
		if len(group) > 0 && !slices.ContainsFunc(groups, func(g []string) bool { return slices.Equal(g, group) }) {
			groups = append(groups, group)
		}
	}
	for _, d := range s.Detectors {
		add([]string{d.Name})
	}
	for _, flow := range s.Flows {
		add(flow.Readers)
		add(s.withSharers(flow.Readers))
	}
	return groups
}

func (s Springs) withSharers(group []string) []string {
	all := slices.Clone(group)
	for _, flow := range s.Flows {
		if overlap(flow.Readers, group) {
			all = append(all, flow.Readers...)
		}
	}
	return all
}

func (s Springs) pull(group []string, link string) Force {
	f := Force{Detectors: group, Toward: link}
	stays := func(reader string) bool { return !slices.Contains(group, reader) }
	for _, flow := range s.Flows {
		switch {
		case !overlap(flow.Readers, group):
		case flow.From != link && !slices.Contains(flow.Onward, link):
			f.Tension += flow.Rate
		case flow.From == link && !flow.Kept && len(flow.Onward) == 0 && !slices.ContainsFunc(flow.Readers, stays):
			f.Selectivity += flow.Rate
		}
	}
	var bytes float64
	for _, d := range s.Detectors {
		if stays(d.Name) {
			continue
		}
		if bytes += moveBytes + d.Stored; d.Home == link {
			f.Selectivity += d.Results
		} else {
			f.Tension += d.Results
		}
	}
	f.Friction = s.Friction * (bytes/payback/cmp.Or(s.Certainty, 1) + noise*(f.Selectivity+f.Tension))
	return f
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(x string) bool { return slices.Contains(b, x) })
}
