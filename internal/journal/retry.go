package journal

import (
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/exmlql/exmlqld/internal/base/codec"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
)

// RetryRecord returns the record that gives a document to one subscription or, with no name, to all.
// Of the records with one key only the first counts. Keys that are lower are the first to be forgotten.
func RetryRecord(key, subscription string, d core.Document) Record {
	header := wire.Header{}
	maps.Copy(header, WithoutRetry(d.Header))
	header.Set(wire.Retry, key)
	if subscription != "" {
		header.Set(wire.RetryFor, subscription)
	}
	var w codec.Writer
	(&Travelling{Subject: d.Subject, Header: header, XML: d.XML}).Encode(&w)
	return Record{Kind: Retry, Body: w.Bytes}
}

func (e *Entry) decodeRetry() error {
	r, token := codec.NewReader(e.Body), e.Token
	d := DecodeTravelling(r)
	*e = decodeDocument(wire.Message{Position: e.Position, Subject: d.Subject, Header: d.Header, Data: d.XML})
	e.Key, e.Token = d.Header.Get(wire.Retry), token
	return r.Err()
}

// IsRetry reports whether an entry is a document that is given a second time.
func (e *Entry) IsRetry() bool { return e.Kind == Document && e.Key != "" }

// RetryKey names a log entry that a subscription has missed or, with no name, all have. More may be added to it.
func RetryKey(missed uint64, subscription string) string {
	return fmt.Sprintf("%020d:%s", missed, subscription)
}

// Missed returns the entry that a retry makes up for.
func (e *Entry) Missed() uint64 {
	digits, _, _ := strings.Cut(e.Key, ":")
	missed, _ := strconv.ParseUint(digits, 10, 64) // Any other entry gives zero.
	return missed
}

// RetryFor names the only subscription that gets a document, if there is just one.
func (e *Entry) RetryFor() string { return wire.Header(e.Document.Header).Get(wire.RetryFor) }

// RetryHeader returns the header with which a retried document goes through the merge of a site.
func (e *Entry) RetryHeader() wire.Header {
	header := maps.Clone(wire.Header(e.Document.Header))
	header.Set(tokenHeader, e.Token)
	return header
}

// WithoutRetry returns a header that does not speak of a retry. A publisher could otherwise hide a document from some subscriptions.
func WithoutRetry(header wire.Header) wire.Header {
	if header[wire.Retry] == nil && header[wire.RetryFor] == nil {
		return header
	}
	header = maps.Clone(header)
	for _, name := range [...]string{wire.Retry, wire.RetryFor, tokenHeader} {
		delete(header, name)
	}
	return header
}
