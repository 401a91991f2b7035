package journal

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/exmlql/exmlqld/internal/base/codec"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
)

// The kinds of record that only a site's log has.
const (
	// SiteDocument wraps a document. It is decoded as a Document.
	SiteDocument Kind = "site.document"
	// SiteTimeout and SiteBack say that the site called Name is no longer waited for, or is again.
	SiteTimeout Kind = "site.timeout"
	SiteBack    Kind = "site.back"
	// Depart says that a subscription's detector has left, and Return brings its state back.
	Depart Kind = "site.depart"
	Return Kind = "site.return"
	// Relay is a result or an aside from a detector that has left.
	Relay Kind = "site.relay"
)

// IsOfDetector reports whether it is about a detector that runs at another site.
func (k Kind) IsOfDetector() bool { return k == Depart || k == Return || k == Relay }

const mergedHeader = "Exmlql-Merged"

// Merged is what a site says of each entry that it puts in its log.
type Merged struct {
	// At is the entry's place in the order of all sites. It stands in for the time of storing.
	At time.Time `json:"at"`
	// Late marks a document whose own time had been passed.
	Late bool `json:"late,omitempty"`
	// Fatal says why the site has set the document aside, if it has.
	Fatal string `json:"fatal,omitempty"`
	Gaps  Gaps   `json:"gaps,omitempty"`
}

// Gaps says until when, in Unix nanoseconds, each of some sites was done without.
type Gaps map[string]int64

// Since returns the gaps that something which began at start may have met.
func (g Gaps) Since(start time.Time) Gaps {
	met := maps.Clone(g)
	maps.DeleteFunc(met, func(_ string, until int64) bool { return time.Unix(0, until).Before(start) })
	return met
}

// Stamp adds m to a record's message.
func (m Merged) Stamp(header wire.Header) {
	text, _ := json.Marshal(m) // it is plain data
	header.Set(mergedHeader, string(text))
}

// Travelling is a document on its way between sites.
type Travelling struct {
	// Origin is the site that first received it, at Finish in Unix nanoseconds, as its entry Sequence.
	Origin   string
	Finish   int64
	Sequence uint64
	Subject  string
	Header   wire.Header
	XML      []byte
}

// Encode writes t.
func (t *Travelling) Encode(w *codec.Writer) {
	w.String(t.Origin)
	w.Int(t.Finish)
	w.Uint(t.Sequence)
	w.String(t.Subject)
	w.Count(len(t.Header))
	for _, name := range slices.Sorted(maps.Keys(t.Header)) {
		w.String(name)
		w.Count(len(t.Header[name]))
		for _, value := range t.Header[name] {
			w.String(value)
		}
	}
	w.Blob(t.XML)
}

// DecodeTravelling reads what Encode wrote.
func DecodeTravelling(r *codec.Reader) *Travelling {
	t := &Travelling{Origin: r.String(), Finish: r.Int(), Sequence: r.Uint(), Subject: r.String(), Header: wire.Header{}}
	for range r.Count() {
		name := r.String()
		for range r.Count() {
			t.Header[name] = append(t.Header[name], r.String())
		}
	}
	t.XML = r.Blob()
	return t
}

// Entry returns t as an entry of a log, with its origin as a header.
func (t *Travelling) Entry(sequence uint64) Entry {
	header := wire.Header{wire.Site: {t.Origin}}
	for name, values := range t.Header {
		if !strings.EqualFold(name, wire.Site) {
			header[name] = values
		}
	}
	at := wire.Position{Sequence: sequence, Time: time.Unix(0, t.Finish).UTC()}
	if first := t.Header.Get(wire.Site); first != "" && t.Header.Get(wire.RetryFor) != "" {
		header.Set(wire.Site, first)
	}
	entry := decodeDocument(wire.Message{Position: at, Subject: t.Subject, Header: header, Data: t.XML})
	if entry.Key = header.Get(wire.Retry); entry.Key != "" {
		entry.Token = header.Get(tokenHeader)
		delete(header, tokenHeader)
	}
	return entry
}

// IsUsable reports whether a document is given to the engine, rather than set aside for its headers or by its site.
func (e *Entry) IsUsable() bool {
	return e.badStart == nil && (e.Merged == nil || e.Merged.Fatal == "")
}

// RelayRecord returns the record for what a detector gave elsewhere.
func RelayRecord(r core.Relayed) Record {
	var w codec.Writer
	text, _ := json.Marshal(r) // it is plain data
	w.Blob(text)
	w.Blob(r.XML)
	return Record{Kind: Relay, Name: r.Subscription, Body: w.Bytes}
}

// decodeMerged finishes the decoding of a record that a site has written.
func (e *Entry) decodeMerged(header wire.Header) error {
	text := header.Get(mergedHeader)
	if text == "" {
		return nil
	}
	if e.Kind == SiteDocument {
		r, stored := codec.NewReader(e.Body), e.Position
		if *e = DecodeTravelling(r).Entry(e.Sequence); r.Err() != nil {
			return r.Err()
		}
		e.Position = stored
	}
	e.Merged = new(Merged)
	return json.Unmarshal([]byte(text), e.Merged)
}

// Happened is the entry's time for the engine, which at a site is before it was stored.
func (e *Entry) Happened() time.Time {
	if e.Merged != nil {
		return e.Merged.At
	}
	return e.Time
}

// beginMerged prepares for an entry of a site's log.
func (m *Machine) beginMerged(entry *Entry) {
	m.merged = entry.Merged
	if entry.Merged != nil && entry.Merged.Late && entry.IsUsable() {
		m.engine.Advance(m.Clock(entry))
		m.engine.NextIsLate()
	}
}

// markingResults returns config with results that say which sites they were decided without.
func (m *Machine) markingResults(config core.Config) core.Config {
	if deliver := config.OnResult; deliver != nil {
		config.OnResult = func(r core.Result) {
			if m.merged != nil {
				r.Incomplete = append(slices.Sorted(maps.Keys(m.merged.Gaps.Since(r.Start))), r.Incomplete...)
				if slices.Contains(r.Members, 0) { // it was stored while the detector ran elsewhere
					r.Members = slices.DeleteFunc(slices.Clone(r.Members), func(sequence uint64) bool { return sequence == 0 })
				}
			}
			deliver(r)
		}
	}
	return config
}

func (m *Machine) siteCommand(entry *Entry) error {
	e := m.engine
	switch entry.Kind {
	case Depart:
		e.Suspend(entry.Name)
	case Return:
		return e.Resume(entry.Name, entry.Body)
	case Relay:
		var relayed core.Relayed
		r := codec.NewReader(entry.Body)
		if err := errors.Join(json.Unmarshal(r.Blob(), &relayed), r.Err()); err != nil {
			return fmt.Errorf("a result from another site cannot be read: %w", err)
		}
		relayed.XML = r.Blob()
		e.Relay(relayed)
	}
	return nil
}
