package client

// Partition describes one part of the work.
type Partition struct {
	Number int `json:"number"`
	// Node runs it. It is empty while the partition changes hands.
	Node string `json:"node"`
	// Sequence is the last log entry that all its lanes have handled.
	Sequence    uint64 `json:"sequence"`
	Stored      int    `json:"stored"`
	StoredBytes int    `json:"stored_bytes"`
	// BusySeconds is how long its engines have worked since the node took it.
	BusySeconds float64 `json:"busy_seconds"`
	Lanes       []Lane  `json:"lanes"`
}

// Lane runs some of a partition's subscriptions of one priority, at its own place in the log.
type Lane struct {
	Priority      int    `json:"priority"`
	Subscriptions int    `json:"subscriptions"`
	Sequence      uint64 `json:"sequence"`
}
