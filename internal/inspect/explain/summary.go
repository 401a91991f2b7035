package explain

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/exmlql/exmlqld/internal/base/words"
)

// Summary counts what befell the inputs of one subscription. Its size follows the query's, and not the input's.
type Summary struct {
	Subscription string `json:"subscription"`
	// Documents counts those that had anything to tell.
	Documents int `json:"documents"`
	// Causes are in order of how often they came, once Close has been called.
	Causes []*Cause `json:"causes"`
	// Stored counts what is still waiting at the end.
	Stored int `json:"stored"`

	byKey map[causeKey]*Cause
}

// Cause counts the occurrences, or the misses, that have one kind of note from one place in the query.
type Cause struct {
	Kind  Kind  `json:"kind"`
	Place Place `json:"place,omitzero"`
	Count int   `json:"count"`
	// Example tells of the first.
	Example string `json:"example"`

	rank int
}

type causeKey struct {
	kind        Kind
	place       Place
	block, node int
}

// Matched is the kind of cause that counts a block's events.
const Matched Kind = "matched"

// Add counts an input.
func (s *Summary) Add(in *Input) {
	if in.Kind == Document || in.Kind == Result {
		s.Documents++
	}
	for _, n := range in.Notes {
		s.count(causeKey{n.Kind, n.Place, -1, -1}, max(n.Count, 1), in.Title+": "+n.Text)
	}
	if in.Omitted > 0 {
		s.count(causeKey{Omitted, Place{}, 0, 0}, in.Omitted, in.Title+" has too many events to follow them all")
	}
	for _, o := range in.Occurrences {
		about := o.Title + o.Key.with() + " "
		if o.Element != "" && !o.Earlier {
			s.count(causeKey{Matched, Place{}, o.Block, -1}, 1, about+"is "+o.Element)
		}
		for i, n := range o.Fate {
			isFirst := !slices.ContainsFunc(o.Fate[:i], func(other Note) bool { return other.Kind == n.Kind && other.Place == n.Place })
			if isFirst && !slices.Contains([]Kind{Omitted, Stored, Paired, UsedUp}, n.Kind) {
				s.count(causeKey{n.Kind, n.Place, o.Block, o.Node}, 1, about+n.Text)
			}
		}
	}
}

func (s *Summary) count(key causeKey, n int, example string) {
	if s.byKey == nil {
		s.byKey = map[causeKey]*Cause{}
	}
	if s.byKey[key] == nil {
		s.byKey[key] = &Cause{Kind: key.kind, Place: key.place, Example: example, rank: len(s.byKey)}
	}
	s.byKey[key].Count += n
}

// Close counts the inputs of the explanation, which come after any that were spilled.
func (s *Summary) Close(x *Explanation) {
	for _, in := range x.Inputs {
		s.Add(in)
	}
	if x.Pending != nil {
		s.Stored = x.Pending.Stored
	}
	s.Subscription, s.Causes = x.Subscription, slices.AppendSeq([]*Cause{}, maps.Values(s.byKey))
	slices.SortFunc(s.Causes, func(a, b *Cause) int { return cmp.Or(b.Count-a.Count, a.rank-b.rank) })
}

// WriteText writes a line for each cause.
func (s *Summary) WriteText(w io.Writer) {
	line(w, 0, fmt.Sprintf("%s: %s, %d still waiting", s.Subscription, words.Count(s.Documents, "document"), s.Stored))
	width := 0
	for _, c := range s.Causes {
		width = max(width, len(c.Kind))
	}
	for _, c := range s.Causes {
		digits := len(fmt.Sprint(s.Causes[0].Count))
		line(w, 1, fmt.Sprintf("%*d  %-*s  such as %s%s", digits, c.Count, width, c.Kind, c.Example, c.Place.suffix()))
	}
}
