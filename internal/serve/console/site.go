package console

import (
	"encoding/json"
	"errors"
	"net/http"

	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/journal"
)

// These are the subjects of the log entries that wrap a document.
const (
	siteDocuments    = wire.LogPrefix + string(journal.SiteDocument)
	retriedDocuments = wire.LogPrefix + string(journal.Retry)
)

// site is null for a server that is none.
func (c *console) site(r *http.Request) (any, error) {
	site, err := ask[json.RawMessage](r.Context(), c.server, wire.SiteGet, nil)
	if errors.Is(err, apitype.ErrNotFound) {
		return nil, nil
	}
	return site, err
}

// unwrapped returns the document that a log entry wraps. It leaves alone any other message, and one that has been cut.
func (m stored) unwrapped() stored {
	if m.Subject != siteDocuments && m.Subject != retriedDocuments {
		return m
	}
	if entry, err := journal.Decode(m.Message); err == nil {
		d := entry.Document
		m.Subject, m.Header, m.Data, m.Time, m.size = d.Subject, d.Header, d.XML, d.Finish, len(d.XML)
	}
	return m
}
