package placement_test

import (
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/exmlql/exmlqld/internal/site/placement"
)

var seeds = flag.Uint64("seeds", 0, "how many random trees each simulation runs, in place of its own number")

// A simulation is a tree of sites in which only rates flow. Each site sees its own, with errors, and all decide at once.
type simulation struct {
	random *rand.Rand
	// hop has the neighbour by which one site reaches another.
	hop       [][]int
	sources   []source
	detectors []*detector
	friction  float64
}

type source struct {
	site, kind int
	rate       float64
}

type detector struct {
	name     string
	home, at int
	kinds    []int
	// yield is the share of its input that it sends as results.
	yield, stored float64
}

func newSimulation(seed uint64, sites, detectors, kinds int) *simulation {
	s := &simulation{random: rand.New(rand.NewPCG(seed, 7)), friction: placement.DefaultFriction}
	for site := range sites {
		s.hop = append(s.hop, make([]int, sites))
		parent := s.random.IntN(max(site, 1))
		for other := range site {
			s.hop[site][other], s.hop[other][site] = parent, s.hop[other][parent]
		}
		s.hop[parent][site], s.hop[site][site] = site, site
	}
	for i := range detectors {
		home := s.random.IntN(sites)
		s.detectors = append(s.detectors, &detector{
			name: strconv.Itoa(i), home: home, at: home, kinds: s.random.Perm(kinds)[:2], yield: s.random.Float64() / 10, stored: s.random.Float64() * 50e3,
		})
	}
	for i := range 3 * kinds {
		s.sources = append(s.sources, source{kind: i % kinds})
	}
	s.shift(1)
	return s
}

// shift gives a share of the sources another site, and another rate from 1 to 100 kB/s.
func (s *simulation) shift(share float64) {
	for i := range s.sources {
		if s.random.Float64() < share {
			s.sources[i].site, s.sources[i].rate = s.random.IntN(len(s.hop)), 1e3*math.Pow(100, s.random.Float64())
		}
	}
}

func (s *simulation) results(d *detector) (rate float64) {
	for _, source := range s.sources {
		if slices.Contains(d.kinds, source.kind) {
			rate += source.rate * d.yield
		}
	}
	return rate
}

// traffic sums the rates on all links. A document crosses each once.
func (s *simulation) traffic() (total float64) {
	reached := make([]bool, len(s.hop))
	for _, source := range s.sources {
		clear(reached)
		for _, d := range s.detectors {
			for at := d.at; slices.Contains(d.kinds, source.kind) && at != source.site && !reached[at]; at = s.hop[at][source.site] {
				reached[at], total = true, total+source.rate
			}
		}
	}
	for _, d := range s.detectors {
		for at := d.at; at != d.home; at = s.hop[at][d.home] {
			total += s.results(d)
		}
	}
	return total
}

func (s *simulation) link(from, toward int) string {
	if from == toward {
		return ""
	}
	return strconv.Itoa(s.hop[from][toward])
}

// measure is off by up to 10%, anew each time.
func (s *simulation) measure(rate float64) float64 { return rate * (0.9 + s.random.Float64()/5) }

func (s *simulation) springsAt(site int) placement.Springs {
	springs := placement.Springs{Friction: s.friction}
	for _, d := range s.detectors {
		if d.at == site {
			springs.Detectors = append(springs.Detectors, placement.Detector{Name: d.name, Home: s.link(site, d.home), Results: s.measure(s.results(d)), Stored: d.stored})
		}
	}
	if len(springs.Detectors) == 0 {
		return springs
	}
	for other, hop := range s.hop[site] {
		if hop == other && other != site {
			springs.Links = append(springs.Links, s.link(site, other))
		}
	}
	for _, source := range s.sources {
		flow := placement.Flow{From: s.link(site, source.site), Rate: s.measure(source.rate)}
		for _, d := range s.detectors {
			switch link := s.link(site, d.at); {
			case !slices.Contains(d.kinds, source.kind):
			case link == "":
				flow.Readers = append(flow.Readers, d.name)
			case link != flow.From:
				flow.Onward = append(flow.Onward, link)
			}
		}
		if len(flow.Readers) > 0 {
			springs.Flows = append(springs.Flows, flow)
		}
	}
	return springs
}

// run returns the moves of some rounds, and counts the rounds whose moves did not lower the true traffic. Any oscillation has one.
func (s *simulation) run(rounds int) (moves, vain int) {
	for range rounds {
		offers := map[[2]string]placement.Force{}
		for site := range s.hop {
			for _, move := range s.springsAt(site).Relax() {
				offers[[2]string{strconv.Itoa(site), move.Toward}] = move
			}
		}
		if len(offers) == 0 {
			continue
		}
		before := s.traffic()
		for way, move := range offers {
			if _, isCrossed := offers[[2]string{way[1], way[0]}]; isCrossed && placement.GivesWay(way[0], way[1]) {
				continue
			}
			for _, name := range move.Detectors {
				number, _ := strconv.Atoi(name)
				s.detectors[number].at, _ = strconv.Atoi(move.Toward)
				moves++
			}
		}
		if s.traffic() >= before {
			vain++
		}
	}
	return moves, vain
}

// best tries every placement of the detectors from one on.
func (s *simulation) best(from int) float64 {
	if from == len(s.detectors) {
		return s.traffic()
	}
	d, least := s.detectors[from], math.Inf(1)
	defer func(at int) { d.at = at }(d.at)
	for d.at = range s.hop {
		least = min(least, s.best(from+1))
	}
	return least
}

func trees(usual uint64) uint64 {
	if *seeds > 0 {
		return *seeds
	} else if testing.Short() {
		return min(usual, 4)
	}
	return usual
}

func TestHundredSitesSettle(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds")
	}
	var moves, late int
	var atHome, placed float64
	for seed := range trees(1) {
		s := newSimulation(seed, 100, 40, 40)
		for phase := range 5 {
			before := s.traffic()
			early, vainEarly := s.run(30)
			after, vainLate := s.run(100)
			if phase == 0 {
				atHome, placed = atHome+before, placed+s.traffic()
			}
			if vainEarly+vainLate > 0 || early == 0 {
				t.Errorf("seed %d, phase %d: %d moves, then %d more, with %d rounds in vain", seed, phase, early, after, vainEarly+vainLate)
			}
			moves, late = moves+early, late+after
			s.shift(0.3)
		}
	}
	t.Logf("%d moves within 30 rounds of a shift, %d in the next 100; traffic is %.0f%% of that with all at home", moves, late, 100*placed/atHome)
	if late*20 > moves {
		t.Error("it has not settled")
	}
}

// TestFrictionIsWhatSettlesThem shows that the simulation can oscillate.
func TestFrictionIsWhatSettlesThem(t *testing.T) {
	s := newSimulation(0, 100, 40, 40)
	s.friction = 0
	s.run(30)
	if _, vain := s.run(100); vain == 0 {
		t.Error("even without friction, every move was a gain")
	}
}

func TestNearTheBestPlacement(t *testing.T) {
	var ratios []float64
	var sum, sumOfBest float64
	for seed := range trees(100) {
		s := newSimulation(seed, 5+int(seed%4), 4, 6)
		for range 2 {
			s.run(30)
			traffic, best := s.traffic(), s.best(0)
			ratios, sum, sumOfBest = append(ratios, traffic/best), sum+traffic, sumOfBest+best
			s.shift(0.5)
		}
	}
	slices.Sort(ratios)
	within, _ := slices.BinarySearch(ratios, 1.2)
	t.Logf("traffic is %.3f times the best in all, %.3f at the median and %.3f at worst; %d of %d are within 20%%",
		sum/sumOfBest, ratios[len(ratios)/2], ratios[len(ratios)-1], within, len(ratios))
	if within < len(ratios) {
		t.Fail()
	}
}
