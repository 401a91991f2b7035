package journal

import (
	"maps"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
)

// The Key of a PutSubscription says what becomes of the state of the version before. With none that is dropped.
const (
	// KeepsState keeps it, if it can serve the new text and is in this engine.
	KeepsState = "keep"
	// KeepsDetector is a site's KeepsState, for a subscription whose detector goes on wherever it is.
	KeepsDetector = "keep-detector"
)

// Keeps reports whether an entry edits a subscription, rather than starting it afresh.
func (r *Record) Keeps() bool { return r.Kind == PutSubscription && r.Key != "" }

// Put gives an engine the subscription of a PutSubscription.
func Put(e *core.Engine, r *Record, compiled *exmlql.Subscription) error {
	if r.Key == KeepsDetector || r.Keeps() && !e.IsAway(r.Name) {
		return e.Add(compiled)
	}
	return e.Replace(compiled)
}

// WithKey returns the header of a record with another Key.
func WithKey(header wire.Header, key string) wire.Header {
	header = maps.Clone(header)
	header.Set(keyHeader, wire.EscapeKey(key))
	return header
}
