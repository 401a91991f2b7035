package site

import "slices"

// Each site tells its parent the names of those below it. So the lowest site above two of one name sees both.

func (s *Site) takeNames(from *link, n *naming) {
	if !from.IsUpstream {
		from.Below = without(sortedSet(slices.Concat(from.Below, n.Add)), n.Remove)
		s.tellNames()
	}
}

func (s *Site) tellNames() {
	var below []string
	for _, l := range s.Links {
		if !l.IsUpstream {
			below = append(below, sortedSet(append(slices.Clone(l.Below), l.Name))...)
		}
	}
	slices.Sort(below)
	s.Twins = nil
	for i, name := range below {
		if name == s.Name() || i > 0 && name == below[i-1] {
			s.Twins = append(s.Twins, name)
		}
	}
	s.Twins, below = slices.Compact(s.Twins), slices.Compact(below)
	if up := s.upstream(); up != nil && !slices.Equal(up.Below, below) {
		s.tell(up, control{Below: &naming{without(below, up.Below), without(up.Below, below)}})
		up.Below = below
	}
}

// without returns the names that a sorted list lacks.
func without(names, sorted []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, found := slices.BinarySearch(sorted, name)
		return found
	})
}
