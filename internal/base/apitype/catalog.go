package apitype

// Service describes a source of events: a subscription, or a service that is hosted elsewhere.
type Service struct {
	Name string `json:"name"`
	// Declared is set for a service that is hosted elsewhere.
	Declared bool `json:"declared"`
	// Location is where it is served. For a subscription, the catalog gives the subject of its results.
	Location string `json:"location"`
	// Type is the name of the elements that it sends, and Payload has the paths to their values.
	// The catalog takes them from the query, unless a declared service gives its own.
	Type    string   `json:"type"`
	Payload []string `json:"payload"`
	// Query is in EXML-QL. A declared service with none sends primitive events: elements called Type.
	Query string `json:"query,omitempty"`
	// Pattern is the canonical form, which the catalog fills in.
	Pattern string `json:"pattern"`
	// Rate is in results a second: measured or, for a declared service, expected. It is nil if unknown.
	Rate *float64 `json:"rate"`
	// BlockRates are the matches a second of the query's blocks, in the order written, if they are known.
	BlockRates []float64         `json:"block_rates,omitempty"`
	Labels     map[string]string `json:"labels,omitempty"`
}

// Filter chooses services. The zero value chooses all.
type Filter struct {
	// Words must each be in the name, location, type, payload, pattern or labels, in any case.
	Words []string `json:"words,omitempty"`
	Type  string   `json:"type,omitempty"`
	// Labels must all be the service's. An empty value stands for any.
	Labels map[string]string `json:"labels,omitempty"`
}

// Plan tells how a subscription stands to the other services of a catalog.
// All of it keeps the detections as they are, except Reduced and Advice.
type Plan struct {
	Subscription string `json:"subscription"`
	// Canonical is the canonical form, completed through the subscriptions whose results it reads.
	Canonical string `json:"canonical"`
	// Equivalents names the others with the same form.
	Equivalents []string `json:"equivalents"`
	// Reuses names those that detect a part of it, and Reuse says how, in the same order.
	Reuses []string `json:"reuses"`
	Reuse  []Reuse  `json:"reuse"`
	// Traffic is what it takes in if it reuses nothing.
	Traffic     Traffic     `json:"traffic"`
	Composition Composition `json:"composition"`
	// Reduced is the form that it has if windows, keys and the using up of events are ignored.
	Reduced string   `json:"reduced"`
	Advice  []Advice `json:"advice"`
}

// Reuse is a service that detects a part of a pattern.
type Reuse struct {
	Service string `json:"service"`
	// Kind is "direct" for a whole subtree; "indirect" for some of a node's operands or repetitions, or for
	// results that need a filter; and "chained" for a subscription whose results are read already.
	Kind string `json:"kind"`
	// Parent is set unless another of the reused services reuses this one. These are the edges of the reuse forest.
	Parent bool `json:"parent"`
}

// Composition is a way to detect a pattern.
type Composition struct {
	// Pattern has @name in place of each part that a service detects, or filter(@name) if that detects more.
	Pattern string `json:"pattern"`
	// Uses names those services.
	Uses    []string `json:"uses"`
	Traffic Traffic  `json:"traffic"`
}

// Traffic is an estimate of the events that a detector takes in.
type Traffic struct {
	PerSecond float64 `json:"per_second"`
	// Assumed is set if some block has no known rate, and was taken to match once a second.
	Assumed bool `json:"assumed"`
}

// Advice is a rewrite or a reuse that is right only if windows, keys and the using up of events are ignored.
type Advice struct {
	// Kind is "rewrite" for a step towards the reduced form, "equivalent" for a
	// service with the same reduced form, and "reuse" for one that has a part of it.
	Kind string `json:"kind"`
	// Rule names a rewrite, and Service the service of the other kinds.
	Rule    string `json:"rule,omitempty"`
	Service string `json:"service,omitempty"`
	// Difference says how following the advice can change what is detected.
	Difference string `json:"difference"`
}
