package core

import "time"

// Relayed is a result that a subscription's detector gave at another site or, with a Reason, what it set aside there.
type Relayed struct {
	Subscription string    `json:"name"`
	Subject      string    `json:"subject,omitempty"`
	XML          []byte    `json:"-"`
	Start        time.Time `json:"start,omitzero"`
	Finish       time.Time `json:"finish,omitzero"`
	MemberCount  int       `json:"members,omitempty"`
	Faults       int       `json:"faults,omitempty"`
	Forwarded    bool      `json:"forwarded,omitempty"`
	Charset      string    `json:"charset,omitempty"`
	Incomplete   []string  `json:"incomplete,omitempty"`
	Reason       string    `json:"reason,omitempty"`
	Cause        string    `json:"cause,omitempty"`
	Partial      bool      `json:"partial,omitempty"`
}
