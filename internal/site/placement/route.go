package placement

import (
	"maps"
	"slices"

	"github.com/exmlql/exmlqld/internal/base/wire"
)

// Advertisement says that documents on a subject hold an element with some local name.
// The zero value stands for all documents.
type Advertisement struct {
	Subject string `json:"subject,omitempty"`
	Element string `json:"element,omitempty"`
}

// couldMatch reports whether f may pass a document that a describes.
func (f Filter) couldMatch(a Advertisement) bool {
	return a == Advertisement{} || (f.Element == "" || f.Element == a.Element) && (f.Subject == "" || wire.Matches(f.Subject, a.Subject))
}

// Forward returns the filters to send over a link, in order of their texts. Of what the link has
// advertised, they pass all that the wanted ones do. None covers another, and ranges that touch are merged.
//
// The result depends only on the arguments. So when a cover goes, the difference between two
// results holds just the filters that it hid.
func Forward(wanted []Filter, advertised []Advertisement) []Filter {
	var useful []Filter
	for _, f := range wanted {
		if slices.ContainsFunc(advertised, f.couldMatch) {
			useful = append(useful, f)
		}
	}
	for merged := true; merged; {
		useful, merged = mergeRanges(uncovered(useful))
	}
	return useful
}

// uncovered sorts the filters, and drops those that another covers.
func uncovered(filters []Filter) []Filter {
	byText := map[string]Filter{}
	for _, f := range filters {
		byText[f.String()] = f
	}
	texts := slices.Sorted(maps.Keys(byText))
	// A cover's first text test must be among the narrow filter's, so most pairs are never compared.
	covers := map[Test][]string{}
	for _, text := range texts {
		if f := byText[text]; f.Rest == "" {
			first := append(f.textTests(), Test{})[0]
			covers[first] = append(covers[first], text)
		}
	}
	var kept []Filter
	for _, text := range texts {
		f := byText[text]
		hides := func(other string) bool {
			return other != text && byText[other].Covers(f) && (other < text || !f.Covers(byText[other]))
		}
		if !slices.ContainsFunc(append(f.textTests(), Test{}), func(t Test) bool { return slices.ContainsFunc(covers[t], hides) }) {
			kept = append(kept, f)
		}
	}
	return kept
}

func (f Filter) textTests() (tests []Test) {
	for _, t := range f.Tests {
		if t.Equals != "" {
			tests = append(tests, Test{Path: t.Path, Equals: t.Equals})
		}
	}
	return tests
}

// mergeRanges joins filters that differ in one range only, where those touch.
func mergeRanges(filters []Filter) (result []Filter, merged bool) {
	for place := 0; slices.ContainsFunc(filters, func(f Filter) bool { return place < len(f.Tests) }); place++ {
		var next []Filter
		groups := map[string][]Filter{}
		for _, f := range filters {
			if f.Rest != "" || place >= len(f.Tests) || !f.Tests[place].isRange() {
				next = append(next, f)
				continue
			}
			others := f.with(place, Test{Path: f.Tests[place].Path}).String()
			groups[others] = append(groups[others], f)
		}
		for _, others := range slices.Sorted(maps.Keys(groups)) {
			next = append(next, joinAt(place, groups[others])...)
		}
		if len(next) < len(filters) {
			return next, true
		}
	}
	return filters, false
}

func joinAt(place int, group []Filter) []Filter {
	slices.SortStableFunc(group, func(a, b Filter) int { return a.Tests[place].low().compare(b.Tests[place].low()) })
	joined := []Filter{group[0]}
	for _, f := range group[1:] {
		last := &joined[len(joined)-1]
		switch sofar, t := last.Tests[place], f.Tests[place]; {
		case t.low().compare(sofar.high()) > 0:
			joined = append(joined, f)
		case t.high().compare(sofar.high()) > 0:
			sofar.High = t.High
			*last = last.with(place, sofar)
		}
	}
	return joined
}

func (f Filter) with(place int, t Test) Filter {
	f.Tests = slices.Clone(f.Tests)
	f.Tests[place] = t
	return f
}
