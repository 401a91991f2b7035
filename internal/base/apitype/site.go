package apitype

import "time"

// Site describes a server that is one of a tree of sites.
type Site struct {
	Name string `json:"name"`
	// Merged is the time through which the documents of all sites are in its log, except those of the Missing sites.
	Merged  time.Time  `json:"merged,omitzero"`
	Missing []string   `json:"missing,omitempty"`
	Links   []SiteLink `json:"links,omitempty"`
	// Detectors are those of its own subscriptions, and those that it runs for other sites.
	Detectors []SiteDetector `json:"detectors,omitempty"`
	// Steps are the latest changes of placement, oldest first.
	Steps []SiteStep `json:"steps,omitempty"`
}

// SiteLink is the link to a neighbour.
type SiteLink struct {
	Site     string `json:"site"`
	Upstream bool   `json:"upstream,omitempty"`
	Up       bool   `json:"up"`
	// Via is set while the link takes a detour: to the site that relays it, or to standby if none has to.
	Via string      `json:"via,omitempty"`
	In  SiteTraffic `json:"in"`
	// Out includes what is still owed.
	Out SiteTraffic `json:"out"`
	// FiltersThere choose what comes in, and FiltersHere what goes out. Each list has the first 200.
	FiltersThere []string `json:"filters_there,omitempty"`
	FiltersHere  []string `json:"filters_here,omitempty"`
}

// SiteTraffic counts one direction of a link, before NATS frames it. Rate is in bytes a second, over about a minute.
type SiteTraffic struct {
	Documents uint64  `json:"documents"`
	Bytes     uint64  `json:"bytes"`
	Rate      float64 `json:"rate"`
}

// SiteDetector says where a subscription of the site Home detects.
type SiteDetector struct {
	Subscription string `json:"subscription"`
	Home         string `json:"home"`
	Site         string `json:"site"`
	// Part names the blocks of a part that has been cut from it. Without, it is the whole or the rest.
	Part string `json:"part,omitempty"`
	// SharedWith names the subscriptions whose equal parts are one with it. It is known only at the site where it runs.
	SharedWith []string `json:"shared_with,omitempty"`
	// Fixed is set if it cannot move, and Replicated if it runs at every site.
	Fixed      bool   `json:"fixed,omitempty"`
	Replicated bool   `json:"replicated,omitempty"`
	MovingTo   string `json:"moving_to,omitempty"`
	// StoredBytes and Forces are known only at the site where it runs.
	StoredBytes int         `json:"stored_bytes,omitempty"`
	Forces      []SiteForce `json:"forces,omitempty"`
}

// SiteForce is the pull of a neighbour, in bytes a second. A detector moves when Selectivity exceeds the other three together.
type SiteForce struct {
	Toward string `json:"toward"`
	// With names the subscriptions whose detectors read the same documents, and would move with it. The figures are then for all.
	With        []string `json:"with,omitempty"`
	Selectivity float64  `json:"selectivity"`
	Tension     float64  `json:"tension"`
	Storage     float64  `json:"storage"`
	Friction    float64  `json:"friction"`
}

// SiteStep is a decomposition, replication, migration or recombination, which put a filter or a detector at a site.
type SiteStep struct {
	Time time.Time `json:"time"`
	Step string    `json:"step"`
	What string    `json:"what"`
	Site string    `json:"site"`
}
