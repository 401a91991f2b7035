package apitype

// Page asks for part of a list: at most Limit items, from the one after After.
type Page struct {
	After string `json:"after,omitempty"`
	Limit int    `json:"limit,omitempty"`
}

// ServicePage answers CatalogList.
type ServicePage struct {
	Services []Service `json:"services"`
	Next     string    `json:"next,omitempty"`
}

// SubscriptionPage answers SubList. In every page, Next is the After of the next one, or empty in the last.
type SubscriptionPage struct {
	Subscriptions []Subscription `json:"subscriptions"`
	Next          string         `json:"next,omitempty"`
	// Total counts those on all pages. With NeverMatched it is given only in the first.
	Total int `json:"total"`
}

// TablePage answers TableList.
type TablePage struct {
	Tables []Table `json:"tables"`
	Next   string  `json:"next,omitempty"`
}

// KeyPage answers TableGet with no key.
type KeyPage struct {
	Name    string   `json:"name"`
	Entries int      `json:"entries"`
	Keys    []string `json:"keys"`
	Next    string   `json:"next,omitempty"`
}
