package interval

import "slices"

// Relation is one of Allen's thirteen relations between two intervals.
type Relation uint8

// Allen's relations. Each of the last six is the inverse of one of the first six.
const (
	Before Relation = iota
	Meets
	Overlaps
	Starts
	During
	Finishes
	Equals
	After
	MetBy
	OverlappedBy
	StartedBy
	Includes
	FinishedBy
)

var relationNames = []string{
	"before", "meets", "overlaps", "starts", "during", "finishes", "equals",
	"after", "met_by", "overlapped_by", "started_by", "includes", "finished_by",
}

// RelationNamed returns the relation that EXML-QL calls name, such as "met_by".
func RelationNamed(name string) (Relation, bool) {
	i := slices.Index(relationNames, name)
	return Relation(max(i, 0)), i >= 0
}

// String returns the relation's name in EXML-QL.
func (r Relation) String() string {
	if int(r) >= len(relationNames) {
		return "unknown"
	}
	return relationNames[r]
}

// Holds reports whether a stands in the relation r to b. The definitions are
// Allen's, with strict comparisons, so an instant can satisfy more than one.
func (r Relation) Holds(a, b Interval) bool {
	if r > Equals && r <= FinishedBy {
		r, a, b = r-After, b, a
	}
	switch r {
	case Before:
		return a.Finish < b.Start
	case Meets:
		return a.Finish == b.Start
	case Overlaps:
		return a.Start < b.Start && b.Start < a.Finish && a.Finish < b.Finish
	case Starts:
		return a.Start == b.Start && a.Finish < b.Finish
	case During:
		return b.Start < a.Start && a.Finish < b.Finish
	case Finishes:
		return b.Start < a.Start && a.Finish == b.Finish
	case Equals:
		return a == b
	default:
		return false
	}
}
