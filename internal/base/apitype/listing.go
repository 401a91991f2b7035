package apitype

// SubscriptionQuery asks for a page of the subscriptions. The zero value is the first, in order of name.
type SubscriptionQuery struct {
	// Search keeps those whose names contain each of its words, in any case.
	Search string `json:"search,omitempty"`
	// NeverMatched keeps those that have matched no document, sent no result and stored nothing.
	NeverMatched bool `json:"never_matched,omitempty"`
	// Sort is "name", or puts the highest first of "results", "matches", "stored", "set_aside" or "faults".
	Sort string `json:"sort,omitempty"`
	// After is the Next of the page before. Limit is at most 1,000, which is the default.
	After string `json:"after,omitempty"`
	Limit int    `json:"limit,omitempty"`
}

// SortCounters has the counter that each value of Sort but "name" stands for.
var SortCounters = map[string]func(Subscription) uint64{
	"results":   func(s Subscription) uint64 { return s.Results },
	"matches":   Subscription.Matches,
	"stored":    func(s Subscription) uint64 { return uint64(s.Stored) },
	"set_aside": func(s Subscription) uint64 { return s.SetAside },
	"faults":    func(s Subscription) uint64 { return s.Faults },
}

// Matches adds up the matches of all its blocks.
func (s Subscription) Matches() (sum uint64) {
	for _, block := range s.Blocks {
		sum += block.Matches
	}
	return sum
}
