package journal

import (
	"encoding/json"
	"time"
)

// Outage says that nothing could be stored from some time until the record's own.
const Outage Kind = "outage"

type outage struct {
	From  time.Time     `json:"from"`
	Grace time.Duration `json:"grace"`
	// Releases fires the deadlines that have waited so far.
	Releases bool `json:"releases,omitempty"`
}

// OutageRecord returns the record of an outage that ends when the record is stored. It must come before
// any other entry from after the outage, as that would fire the timers. A zero from is the entry before it.
func OutageRecord(from time.Time, grace time.Duration) Record {
	return outage{From: from.UTC(), Grace: grace}.record()
}

// ReleaseRecord is the record of an outage that goes on, and has held deadlines for too long.
func ReleaseRecord(grace time.Duration) Record { return outage{Grace: grace, Releases: true}.record() }

func (o outage) record() Record {
	body, _ := json.Marshal(o) // it is plain data
	return Record{Kind: Outage, Body: body}
}
