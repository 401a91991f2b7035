package journal

import (
	"encoding/json"
	"time"

	"github.com/exmlql/exmlqld/internal/core"
)

// Outage says that nothing could be stored from some time until the record's own.
const Outage Kind = "outage"

type outage struct {
	From  time.Time     `json:"from"`
	Grace time.Duration `json:"grace"`
	// Releases fires the deadlines that have waited so far.
	Releases bool `json:"releases,omitempty"`
	// Until is set for the outage of a site, whose record stands at its beginning.
	Until    time.Time     `json:"until,omitzero"`
	Patience time.Duration `json:"patience,omitempty"`
}

// OutageRecord returns the record of an outage that ends when the record is stored. It must come before
// any other entry from after the outage, as that would fire the timers. A zero from is the entry before it.
func OutageRecord(from time.Time, grace time.Duration) Record {
	return outage{From: from.UTC(), Grace: grace}.record()
}

// ReleaseRecord is the record of an outage that goes on, and has held deadlines for too long.
func ReleaseRecord(grace time.Duration) Record { return outage{Grace: grace, Releases: true}.record() }

// SiteOutageRecord returns what a site tells its own log, or its neighbours, of the outage in an entry.
func SiteOutageRecord(entry *Entry, until time.Time, patience time.Duration) Record {
	if entry.outage.Releases {
		patience = 0
	}
	return outage{Grace: entry.outage.Grace, Until: until.UTC(), Patience: patience}.record()
}

// OutageEnd returns when the outage in an entry ends, given the clock there, and its grace.
func (e *Entry) OutageEnd(clock time.Time) (until time.Time, grace time.Duration) {
	if e.outage.Until.After(clock) {
		return e.outage.Until, e.outage.Grace
	}
	return clock, e.outage.Grace
}

// DecodeSiteOutage reads the body of a SiteOutageRecord.
func DecodeSiteOutage(body []byte) (core.SiteOutage, error) {
	var o outage
	err := json.Unmarshal(body, &o)
	return o.ofSite(), err
}

func (o outage) ofSite() core.SiteOutage {
	return core.SiteOutage{Until: o.Until, Grace: o.Grace, Patience: o.Patience}
}

func (o outage) record() Record {
	body, _ := json.Marshal(o) // it is plain data
	return Record{Kind: Outage, Body: body}
}
