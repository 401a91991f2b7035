package apitype

// Subscription is a subscription in force, with its counters.
type Subscription struct {
	Name string `json:"name"`
	// Text is the query. Lists leave it out.
	Text     string `json:"text,omitempty"`
	Priority int    `json:"priority"`
	// Paused says that its results are withheld.
	Paused bool `json:"paused,omitempty"`
	// Placement says in which partitions it runs, and why. Lag counts the log entries that it has yet to get to.
	// A server that has neither partitions nor priorities gives neither.
	Placement string `json:"placement,omitempty"`
	Lag       uint64 `json:"lag,omitempty"`
	// Away is set while its detector runs at other sites. With OutOfReach one of them does not answer, so Blocks, Stored and Faults are zero.
	Away       bool    `json:"away,omitempty"`
	OutOfReach bool    `json:"out_of_reach,omitempty"`
	Blocks     []Block `json:"blocks"`
	// Stored counts the occurrences that it holds now.
	Stored      int    `json:"stored"`
	StoredBytes int    `json:"stored_bytes"`
	Results     uint64 `json:"results"`
	SetAside    uint64 `json:"set_aside"`
	// Faults counts values that could not be read or computed, and FaultSample describes one.
	Faults      uint64 `json:"faults"`
	FaultSample string `json:"fault_sample,omitempty"`
}

// Block counts the matches of one block of a subscription.
type Block struct {
	Name    string `json:"name"`
	Matches uint64 `json:"matches"`
}

// Change reports a command that is now in force.
type Change struct {
	// Name is the subscription's or the table's.
	Name string `json:"name"`
	// Key is the entry's, if the command was about one.
	Key string `json:"key,omitempty"`
	// Outcome is "created", "replaced", "unchanged", "deleted", "paused", "resumed" or "retried".
	Outcome string `json:"outcome"`
	// Sequence is the command's place in the log. It applies to every document after that.
	Sequence uint64 `json:"sequence"`
	// Rebuilt says that the subscription's state has been built from the log.
	Rebuilt bool `json:"rebuilt,omitempty"`
	// Warnings tell of what is legal in a query but seldom meant.
	Warnings []string `json:"warnings,omitempty"`
}

// ExplainOptions choose what Explain tells of.
type ExplainOptions struct {
	// Key keeps only what concerns these values of the subscription's keys, which are named without their $.
	Key map[string]string `json:"key,omitempty"`
	// Since is a duration before now such as "15m", a time in RFC 3339, or "start". The default is an hour.
	Since string `json:"since,omitempty"`
	// Through is the last log entry to tell of. The default is the newest.
	Through uint64 `json:"through,omitempty"`
}

// PendingOptions choose a page of what is waiting.
type PendingOptions struct {
	// Key is as in ExplainOptions.
	Key map[string]string `json:"key,omitempty"`
	// After is the "next" of the page before. Limit is 100 by default, and at most 1,000.
	After string `json:"after,omitempty"`
	Limit int    `json:"limit,omitempty"`
}

// BacktestTotals tell of a whole backtest.
type BacktestTotals struct {
	// Documents counts those in the stretch. Results and SetAside are the draft's.
	Documents int `json:"documents"`
	Results   int `json:"results"`
	SetAside  int `json:"set_aside"`
	// In a comparison, Appear and Disappear count the results that only one side sends.
	Appear    int `json:"appear,omitempty"`
	Disappear int `json:"disappear,omitempty"`
	// Same counts the results that both send, and Moved those that differ only in their intervals.
	Same  int `json:"same,omitempty"`
	Moved int `json:"moved,omitempty"`
	// Warnings say where the log was too short, among other things.
	Warnings []string `json:"warnings,omitempty"`
}

// Table is a named set of XML documents, each under a key.
type Table struct {
	Name    string `json:"name"`
	Entries int    `json:"entries"`
}

// Entry is one document of a table.
type Entry struct {
	// Name is the table's.
	Name string `json:"name"`
	Key  string `json:"key"`
	XML  string `json:"xml"`
}
