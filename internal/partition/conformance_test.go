package partition

import (
	"cmp"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/disk"
	"github.com/exmlql/exmlqld/internal/inspect/cases"
	"github.com/exmlql/exmlqld/internal/inspect/corpus"
	"github.com/exmlql/exmlqld/internal/journal"
)

// caseLog builds the log of a conformance case.
type caseLog struct {
	entries []journal.Entry
	now     time.Time
}

func (l *caseLog) add(record journal.Record) *journal.Entry {
	l.entries = append(l.entries, journal.Entry{Position: wire.Position{Sequence: uint64(len(l.entries) + 1), Time: l.now}, Record: record})
	return &l.entries[len(l.entries)-1]
}

func (l *caseLog) publish(d corpus.Document) {
	entry := l.add(journal.Record{Kind: journal.Document})
	entry.Document = core.Document{
		Subject: cmp.Or(d.Subject, corpus.DefaultSubject), Header: d.Header, XML: d.XML, Start: d.Start, Finish: l.now, Sequence: entry.Sequence,
	}
}

var attribute = regexp.MustCompile(` [\w:]+="[^"]*"`)

// vary gives some attributes of a document the values that they have in another, or new ones, and may join the two.
func vary(random *rand.Rand, documents []corpus.Document) corpus.Document {
	d, other := documents[random.IntN(len(documents))], documents[random.IntN(len(documents))]
	if random.IntN(3) == 0 {
		d.XML = slices.Concat([]byte("<all>"), d.XML, other.XML, []byte("</all>"))
	}
	d.Start, d.XML = time.Time{}, attribute.ReplaceAllFunc(d.XML, func(old []byte) []byte {
		if random.IntN(3) > 0 {
			return old
		}
		return append(slices.Clone(old[:len(old)-1]), byte('0'+random.IntN(3)), '"')
	})
	return d
}

// logOf has a case's own input, and then variations of it with more keys, among changes of priority.
func logOf(random *rand.Rand, c *cases.Case, subscriptions []*exmlql.Subscription, documents []corpus.Document) []journal.Entry {
	l := &caseLog{now: cmp.Or(documents[0].Finish, time.Unix(0, 0).UTC())}
	for _, entry := range c.Entries {
		l.add(journal.Record{Kind: journal.PutEntry, Name: entry.Table, Key: entry.Key, Body: entry.XML})
	}
	for _, s := range subscriptions {
		l.add(journal.Record{Kind: journal.PutSubscription, Name: s.Name(), Body: []byte(s.Text())})
	}
	for _, d := range documents {
		l.now = cmp.Or(d.Finish, l.now)
		l.publish(d)
	}
	for range 40 {
		l.now = l.now.Add(time.Duration(random.IntN(3)) * time.Second)
		if l.publish(vary(random, documents)); random.IntN(10) == 0 {
			l.add(journal.Record{Kind: journal.SetPriority, Name: subscriptions[random.IntN(len(subscriptions))].Name(), Body: []byte{byte('0' + random.IntN(3))}})
		}
	}
	l.now = l.now.Add(time.Hour)
	l.add(journal.Record{Kind: journal.Tick})
	return l.entries
}

func TestConformanceCasesInPartitions(t *testing.T) {
	all, err := cases.ReadAll(disk.FS, "../../testdata/conformance")
	if err != nil {
		t.Fatal(err)
	}
	total := 0
	for _, c := range all {
		subscriptions, err := exmlql.Parse(c.QueryFile, c.Query)
		documents, _ := c.Documents()
		if err != nil || len(documents) == 0 {
			continue
		}
		t.Run(c.Name, func(t *testing.T) {
			for seed := range max(*runs/12, 1) {
				random := rand.New(rand.NewPCG(seed, uint64(len(c.Query))))
				log := logOf(random, c, subscriptions, documents)
				total += checkLog(t, random, log, random.IntN(2)*random.IntN(len(log)-1), 1+random.IntN(4))
			}
		})
	}
	if t.Logf("%d messages compared", total); total < 1000 {
		t.Error("the cases have sent too little")
	}
}
