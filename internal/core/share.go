package core

// Share is one of Count parts of all the values that a key can have.
type Share struct{ Index, Count int }

// Holds reports whether a value falls in the share.
func (s Share) Holds(value string) bool { return Spread(value, s.Count) == s.Index }

// Spread returns a number below count for a text. Stored state rests on it, so it may never change.
func Spread(text string, count int) int {
	hash := uint64(14695981039346656037) // FNV-1a
	for i := range len(text) {
		hash = (hash ^ uint64(text[i])) * 1099511628211
	}
	// The low bits of that depend on too few of the text's.
	hash = (hash ^ hash>>32) * 0x9e3779b97f4a7c15
	return int((hash >> 32) % uint64(count))
}
