package history

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"regexp"
	"time"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/inspect/corpus"
	"github.com/exmlql/exmlqld/internal/journal"
)

// Bookmark is how far an export has come.
type Bookmark struct {
	// Next is the entry to go on with, of whose text Offset bytes have been given. Last is the stretch's last.
	Next, Last uint64
	Offset     uint32
	// Clock is the arrival clock so far, in Unix nanoseconds.
	Clock int64
	// Outage may be set to one that the next stamp is to tell of.
	Outage *corpus.Outage
	// HasTables is set once the tables have been given as they were before the stretch. Until then it goes on with Table and Key.
	HasTables bool
	Table     string
	Key       []byte
}

// IsAtEnd reports whether all has been given.
func (b Bookmark) IsAtEnd() bool { return b.Next > b.Last }

// Excerpt is a piece of a corpus, which may begin and end inside a document.
type Excerpt struct {
	Corpus []byte
	// Documents counts those that end in it, and Refused those that are left out as the server could not read them.
	Documents, Refused int
	Rest               Bookmark
}

// BeginExport returns the bookmark at the start of a stretch, and warns if the log begins after that.
func (h History) BeginExport(ctx context.Context, stretch Stretch) (at Bookmark, warnings []string, err error) {
	state, err := h.Log.State(ctx)
	if err != nil {
		return at, nil, err
	}
	if state.First > 1 && !stretch.Since.IsZero() && stretch.Since.Before(state.FirstTime) {
		warnings = append(warnings, "the log is too short: it begins at "+formatTime(state.FirstTime))
	}
	if at.Next, err = h.firstAt(ctx, stretch.Since); err != nil {
		return at, nil, err
	}
	end, err := h.Log.FirstAfter(ctx, stretch.Until)
	if err != nil {
		return at, nil, err
	}
	at.Last = end - 1
	tables, doubtful, err := h.tablesBefore(ctx, at.Next)
	at.HasTables = err == nil && len(tables.Tables()) == 0
	for _, table := range doubtful {
		warnings = append(warnings, fmt.Sprintf("the log does not show what entries of the table %s held before being changed, so until then they count as absent", table))
	}
	return at, warnings, err
}

// Export writes the documents and the changes to tables from a bookmark on as a corpus, up to a size.
func (h History) Export(ctx context.Context, from Bookmark, room int) (*Excerpt, error) {
	now := h.copyPresent("", false)
	x := &exporter{Excerpt: Excerpt{Rest: from}, history: h, room: room}
	x.checker = journal.NewMachine(core.Config{Limits: now.limits, OnAside: func(core.Aside) { x.isRefused = true }})
	if !from.HasTables && !from.IsAtEnd() {
		if err := x.writeTables(ctx); err != nil || !x.Rest.HasTables {
			return &x.Excerpt, err
		}
	}
	missing, err := h.entries(ctx, from.Next, from.Last, func(entry *journal.Entry) error { return x.take(ctx, entry) })
	if err == nil && missing > 0 {
		err = fmt.Errorf("%s; export a stretch that begins later", trimmedMeanwhile(missing))
	}
	return &x.Excerpt, err
}

type exporter struct {
	Excerpt
	history History
	room    int
	// checker finds the documents that the server sets aside. In a corpus they could spoil their neighbours, or pass for several good ones.
	checker   *journal.Machine
	isRefused bool
}

// writeTables gives as much as fits of the tables as they were before the stretch.
func (x *exporter) writeTables(ctx context.Context) error {
	at := &x.Rest
	e, _, err := x.history.tablesBefore(ctx, at.Next)
	if err != nil {
		return err
	}
	for _, table := range e.Tables() {
		for _, key := range e.Keys(table.Name, "", math.MaxInt32) {
			if !isLoaded(table.Name) || cmp.Or(cmp.Compare(table.Name, at.Table), cmp.Compare(key, string(at.Key))) < 0 {
				continue
			}
			at.Table, at.Key = table.Name, []byte(key)
			xml, _ := e.Entry(table.Name, key)
			if !x.write(corpus.Append(nil, corpus.Stamp{Table: corpus.TableStamp{Name: table.Name, Key: key}}, withoutStamps(xml))) {
				return nil
			}
			at.Offset = 0
		}
	}
	at.HasTables, at.Table, at.Key = true, "", nil
	return nil
}

func (x *exporter) take(ctx context.Context, entry *journal.Entry) error {
	at := &x.Rest
	before := at.Clock
	if at.Clock = max(at.Clock, entry.Happened().UnixNano()); entry.Kind == journal.ResetClock {
		at.Clock = entry.Time.UnixNano()
	}
	isRepeat := entry.IsRetry() && x.checker.Engine().IsRetried(entry.Key)
	if entry.Kind == journal.Document && !isRepeat {
		x.isRefused = false
		_ = x.checker.Apply(entry)
		if x.isRefused {
			x.Refused++
		} else if x.write(x.documentText(entry.Document)) {
			x.Documents, at.Outage = x.Documents+1, nil
		} else {
			return stream.ErrEnough
		}
	} else if entry.Kind == journal.Outage && before > 0 {
		x.noteOutage(entry, time.Unix(0, before))
	} else if entry.Kind.IsOfTable() && isLoaded(entry.Name) {
		change, ok, err := x.history.changeAt(ctx, entry)
		if err != nil {
			return err
		}
		if ok && journal.CheckEntries(change.Entries, x.checker.Engine().Limits()) == nil {
			text := x.changeText(entry.Name, change)
			if !x.write(text) {
				return stream.ErrEnough
			} else if len(text) > 0 {
				at.Outage = nil
			}
		}
	}
	at.Next, at.Offset = entry.Sequence+1, 0
	return nil
}

// noteOutage joins those that follow within a grace. One whose grace has had no document has changed no result.
func (x *exporter) noteOutage(entry *journal.Entry, from time.Time) {
	clock := time.Unix(0, x.Rest.Clock)
	if entry.Merged != nil { // At a site, the record stands at its beginning.
		from = clock
	}
	until, grace := entry.OutageEnd(clock)
	if last := x.Rest.Outage; last != nil && !from.After(last.Until.Add(last.Grace)) {
		from = last.From
		if last.Until.After(until) {
			until = last.Until
		}
	}
	x.Rest.Outage = &corpus.Outage{From: from, Until: until, Grace: grace}
}

func (x *exporter) changeText(table string, change wire.TableChange) (text []byte) {
	add := func(key, verb string, xml []byte) {
		stamp := corpus.Stamp{Finish: time.Unix(0, x.Rest.Clock), Outage: x.Rest.Outage, Table: corpus.TableStamp{Name: table, Key: key, Change: verb}}
		text = corpus.Append(text, stamp, xml)
	}
	nothing := []byte("<none/>")
	if change.Replace {
		add("", corpus.ClearTable, nothing)
	}
	for _, entry := range change.Entries {
		if entry.Delete {
			add(entry.Key, corpus.DeleteEntry, nothing)
		} else {
			add(entry.Key, "", withoutStamps(entry.Bytes()))
		}
	}
	return text
}

func (x *exporter) documentText(d core.Document) []byte {
	stamp := corpus.Stamp{Subject: d.Subject, Finish: time.Unix(0, x.Rest.Clock), Header: maps.Clone(d.Header), Outage: x.Rest.Outage}
	if d.Start.Before(stamp.Finish) {
		stamp.Start = d.Start
	}
	maps.DeleteFunc(stamp.Header, func(name string, _ []string) bool { return !headerName.MatchString(name) })
	return corpus.Append(nil, stamp, withoutStamps(d.XML))
}

// write adds what is left of a text, and reports whether all of that fits.
func (x *exporter) write(text []byte) bool {
	text = text[min(int(x.Rest.Offset), len(text)):]
	fits := min(len(text), x.room-len(x.Corpus))
	if fits < len(text) && len(x.Corpus) > 0 { // it may fit in the next excerpt, whole
		return false
	}
	x.Corpus, x.Rest.Offset = append(x.Corpus, text[:fits]...), x.Rest.Offset+uint32(fits)
	return fits == len(text)
}

var (
	// headerName matches those that a stamp can hold.
	headerName     = regexp.MustCompile("^[!#$%&*+.^_`|~0-9A-Za-z-]+$")
	stampOrSection = regexp.MustCompile(`(?s)<!\[CDATA\[.*?\]\]>|<!--.*?-->|<\?exmlql[\s?]`)
)

// withoutStamps renames the stamps that a publisher left in a document. The server ignored them, and a replay would not.
func withoutStamps(xml []byte) []byte {
	const opening = "<?exmlql"
	if !bytes.Contains(xml, []byte(opening)) {
		return xml
	}
	return stampOrSection.ReplaceAllFunc(xml, func(found []byte) []byte {
		if rest, isStamp := bytes.CutPrefix(found, []byte(opening)); isStamp {
			return append([]byte(opening+"-sent"), rest...)
		}
		return found
	})
}
