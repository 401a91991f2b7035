package partition

import (
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/core/warm"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/testkit/proptest"
	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

const twoBlocks = `WHERE <a k=$k j=$j/> #A, <b k=$k j=$j/> #B, `

// queries have the placement that each gets by itself.
var queries = []struct{ text, placed string }{
	{twoBlocks + `#A ; #B WITHIN 20s CONSTRUCT <x k=$k/>`, "split by $k"},
	{twoBlocks + `#A ; #B WITHIN 20s CONSTRUCT <y j=$j/>`, "split by $k"},
	{twoBlocks + `#A ; #B WITHIN 20s FORWARD #A`, "forwards a document once"},
	{twoBlocks + `#A ; NOT #B WITHIN 5s CONSTRUCT <x k=$k/>`, "split by $k"},
	{twoBlocks + `#A AND #B WITHIN 30s EXCLUSIVE`, "split by $k"},
	{twoBlocks + `#A ; #B GLOBE WITHIN 9s BY $j ONCE PER 10s CONSTRUCT <x j=$j/>`, "split by $j"},
	{`WHERE <a k=$k j=$j/> #A, <b k=$k/> #B, #A ; #B WITHIN 9s BY $j ONCE PER 10s CONSTRUCT <x k=$k/>`, "ONCE PER spans several values of $k"},
	{`WHERE <a k=$k/> #A, #A* EVERY 7s BY $k CONSTRUCT <x k=$k n={count(#A)}/>`, "split by $k"},
	{`WHERE <a k=$k j=$j/> #A, #A* OVER 12s BY $k CONSTRUCT <x k=$k n={sum($j)}/>`, "split by $k"},
	{`WHERE <a k=$k/> #A, NOT #A FOR 6s BY $k`, "split by $k"},
	{`WHERE <a k=$k/> #A, #A{3} WITHIN 30s BY $k CONSTRUCT <x k=$k/>`, "split by $k"},
	{`WHERE <a/> #A, NOT #A FOR 2s`, "has no key"},
	{`WHERE <a/> #A, <b/> #B, #A ; #B WITHIN 5s CONSTRUCT <z/>`, "no key is bound by all"},
	{`WHERE <a k=$k t=$t/> #A AT $t, <b k=$k t=$u/> #B AT $u, #A ; #B WITHIN 9s CONSTRUCT <x k=$k/>`, "one clock of document time"},
	{`WHERE <b k=$k/> #B, <e k=$k/> IN TABLE t BY $k CONSTRUCT <x k=$k/>`, "split by $k"},
	{`WHERE <a k=$k j=$j/>, $k > $j CONSTRUCT <x k=$k/>`, "has no key"},
	{`WHERE <a k=$k/> IN "xml.1" #A, <b k=$k/> IN "xml.1" #B, #A ; NOT #B WITHIN 9s CONSTRUCT <x k=$k/>`, "split by $k"},
	{`WHERE <a k=$k/> IN "xml.0" #A, <b k=$k/> IN "xml.2" #B, #A ; #B WITHIN 30s CONSTRUCT <x k=$k/>`, "split by $k"},
	{`WHERE <a k=$k j="1"/> #A SET t[$k] = <e k=$k/> FOR 8s`, "changes the table t"},
	{`WHERE <x k=$k/> IN "exmlql.out.s0" CONSTRUCT <x k=$k/>`, "reads the results"},
	{`WHERE <x k=$k/> IN "exmlql.out.s1" CONSTRUCT <x k=$k/>`, "reads the results"},
}

// edits keep the state of each other, in several placements.
var edits = []string{
	`#A ; #B WITHIN 20s CONSTRUCT <x k=$k/>`,
	`#A ; #B WITHIN 9s PRIORITY 2 CONSTRUCT <y k=$k/>`,
	`#A ; #B WITHIN 30s FORWARD #B`,
	`#A ; #B WITHIN 20s BY $j ONCE PER 3s CONSTRUCT <x j=$j/>`,
	`#A ; #B WITHIN 20s SET t[$k] = <e k=$k/> FOR 2s`,
}

func TestPlacementBySubject(t *testing.T) {
	home := fmt.Sprint("whole in partition ", core.Spread("xml.1", 3))
	for text, want := range map[string]string{
		`WHERE <a/>`:            "split by subject",
		`WHERE <a/> IN "xml.1"`: home,
		`WHERE <a k=$k/> IN "xml.1" #A, <b k=$k/> IN "xml.1" #B, #A ; #B WITHIN 1s`: home,
		`WHERE <a k=$k/> IN "xml.1" #A, <b k=$k/> IN "xml.*" #B, #A ; #B WITHIN 1s`: "split by $k",
		`WHERE <a k=$k/> IN "xml.1" #A, <b k=$k/> #B, #A ; #B WITHIN 1s`:            "split by $k",
	} {
		d := NewPlacer(core.Share{Count: 3, BySubject: true})
		if err := d.Put("s", text); err != nil {
			t.Fatal(err)
		}
		if placement, _ := d.Placement("s"); !strings.HasPrefix(placement.Describe(true), want) {
			t.Errorf("%s is %s, want %s", text, placement.Describe(true), want)
		}
	}
}

func TestPlacement(t *testing.T) {
	for _, q := range queries {
		d := NewPlacer(core.Share{Count: 3})
		if err := d.Put("q", q.text); err != nil {
			t.Fatal(err)
		}
		if placement, _ := d.Placement("q"); !strings.Contains(placement.Describe(true), q.placed) {
			t.Errorf("%s\nis %s, want %q", q.text, placement.Describe(true), q.placed)
		}
	}
}

func TestTiedTakeTheirHighestPriority(t *testing.T) {
	d := NewPlacer(core.Share{Count: 3})
	_ = d.Put("s0", `WHERE <a k=$k/> BY $k CONSTRUCT <x k=$k/>`)
	_ = d.Put("reader", `WHERE <x/> IN "exmlql.out.s0" PRIORITY 7`)
	if got, _ := d.Placement("s0"); got.Kind != Tied || got.Priority != 7 {
		t.Errorf("the source is %+v", got)
	}
}

// randomLog has warm starts, of which some are overtaken or never committed, and some have no state.
func randomLog(random *rand.Rand, length int) (log []journal.Entry) {
	now := time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)
	var toCome []journal.Record
	for len(log) < length {
		now = now.Add(time.Duration(random.IntN(3)) * 400 * time.Millisecond)
		at := wire.Position{Sequence: uint64(len(log) + 1), Time: now}
		record := journal.Record{Name: fmt.Sprint("s", random.IntN(8))}
		switch n := random.IntN(100); {
		case n < 4 || len(log) < 8:
			record.Kind, record.Body = journal.PutSubscription, []byte(queries[random.IntN(len(queries))].text)
		case n < 5:
			record.Kind = journal.DeleteSubscription
		case n < 9:
			record.Kind, record.Body = journal.SetPriority, []byte(strconv.Itoa(random.IntN(3)))
		case n < 11:
			key := strconv.Itoa(random.IntN(5))
			record = journal.Record{Kind: journal.PutEntry, Name: "t", Key: key, Body: []byte(`<e k="` + key + `"/>`)}
		case n < 14:
			record = journal.Record{Kind: journal.Tick}
		case n < 17:
			record.Kind, record.Key = journal.WarmBegin, fmt.Sprint(at.Sequence)
			toCome = append(toCome, restOfWarmStart(record, queries[random.IntN(len(queries))].text, log)[random.IntN(10)/9:]...)
		case n < 25:
			record.Kind, record.Key = journal.PutSubscription, journal.KeepsState
			record.Body = []byte(twoBlocks + edits[random.IntN(len(edits))])
		case n < 45 && len(toCome) > 0:
			record, toCome = toCome[0], toCome[1:]
		case n >= 97 && len(toCome) == 0:
			record = journal.Record{Kind: journal.WarmBegin, Key: fmt.Sprint(at.Sequence)}
			toCome = restOfBatch(random, record.Key, log)
		case n == 96:
			record.Kind = []journal.Kind{journal.Pause, journal.Resume}[random.IntN(2)]
		case n >= 91 && n < 96:
			document := core.Document{Subject: "xml.in", XML: randomDocument(random, at)}
			record = journal.RetryRecord(fmt.Sprint(random.IntN(20)), []string{"", record.Name, record.Name}[random.IntN(3)], document)
		default:
			log = append(log, decode(at, wire.Message{Subject: fmt.Sprint("xml.", random.IntN(4)), Data: randomDocument(random, at)}))
			continue
		}
		log = append(log, decode(at, record.Message()))
	}
	return log
}

func decode(at wire.Position, msg wire.Message) journal.Entry {
	entry, _ := journal.Decode(wire.Message{Position: at, Subject: msg.Subject, Header: msg.Header, Data: msg.Data})
	return entry
}

// restOfWarmStart returns the state that a query gets from the documents so far, and its commit.
func restOfWarmStart(begin journal.Record, text string, log []journal.Entry) []journal.Record {
	scratch := journal.NewMachine(core.Config{})
	draft, _ := warm.Compile(begin.Name, text)
	run, err := warm.Begin(scratch.Engine(), draft)
	if err != nil { // It reads its own results.
		return []journal.Record{{Kind: journal.Tick}}
	}
	for i := range log {
		if !log[i].Kind.IsOfSubscription() {
			_ = scratch.Apply(&log[i])
		}
	}
	state, commit := begin, begin
	state.Kind, state.Body = journal.WarmState, run.Save()
	commit.Kind, commit.Body = journal.WarmCommit, []byte(text)
	return []journal.Record{state, commit}
}

// restOfBatch returns the pieces and the commit of some random changes.
func restOfBatch(random *rand.Rand, id string, log []journal.Entry) (records []journal.Record) {
	var batch journal.Batch
	for _, n := range random.Perm(8)[:1+random.IntN(8)] {
		record := journal.Record{Kind: journal.PutSubscription, Name: fmt.Sprint("s", n), Body: []byte(queries[random.IntN(len(queries))].text)}
		switch random.IntN(6) {
		case 0:
			record.Kind, record.Body = journal.DeleteSubscription, nil
		case 1, 2:
			record.Key, record.Body = journal.KeepsState, []byte(twoBlocks+edits[random.IntN(len(edits))])
		case 3:
			if rest := restOfWarmStart(record, string(record.Body), log); len(rest) == 2 {
				draft, _ := warm.Compile(record.Name, string(record.Body))
				batch.AddRun(rest[0].Body, []*exmlql.Subscription{draft})
				continue
			}
		}
		batch.Records = append(batch.Records, record)
	}
	encoded := batch.Encode()
	for piece := range slices.Chunk(encoded, len(encoded)/2+1) {
		records = append(records, journal.Record{Kind: journal.WarmState, Key: id, Body: piece})
	}
	return append(records, journal.Record{Kind: journal.SyncCommit, Key: id})
}

func randomDocument(random *rand.Rand, at wire.Position) []byte {
	xml := []byte("<all>")
	for range 1 + random.IntN(3) {
		xml = fmt.Appendf(xml, `<%c k="%d" j="%d" t="%d"/>`, 'a'+random.IntN(2), random.IntN(5), random.IntN(2), at.Time.Unix()-random.Int64N(8))
	}
	if random.IntN(50) > 0 {
		xml = append(xml, "</all>"...)
	}
	return xml
}

func describe(cause uint64, r *core.Result, a *core.Aside) string {
	if a != nil {
		return fmt.Sprintln(cause, a.Subscription, a.Reason, a.Cause)
	}
	return fmt.Sprintln(cause, r.Subject, r.Start, r.Finish, r.Members, string(r.XML))
}

// runAlone returns what one engine sends after the first entries, and its snapshot at that point.
func runAlone(log []journal.Entry, first int) (sent []string, seed []byte, _ *core.Engine) {
	var cause uint64
	m := journal.NewMachine(core.Config{
		OnResult: func(r core.Result) { sent = append(sent, describe(cause, &r, nil)) },
		OnAside:  func(a core.Aside) { sent = append(sent, describe(cause, nil, &a)) },
	})
	for i := range log {
		if i == first {
			sent, seed = nil, m.AppendSnapshot(nil)
		}
		cause = log[i].Sequence
		_ = m.Apply(&log[i])
	}
	return sent, seed, m.Engine()
}

// system runs partitions in a random order, with owners that die at any message.
type system struct {
	*testing.T
	random *rand.Rand
	// bySubject is for the shares of several partitions.
	bySubject bool
	routed    []journal.Entry
	fed       *durable.Feed
	log       []journal.Entry
	owners    []*owner
	gifts     map[Handover][]byte
	stored    map[string]string // by identity
	order     []wire.Identity
}

// An owner has what its partition has sent, and a ledger of what earlier owners have stored.
type owner struct {
	*Partition
	snapshot []byte
	sent     []Message
	gifts    map[Handover][]byte
	ledger   durable.Ledger
	stamps   []durable.Stamp
}

func (o *owner) Send(m Message)                { o.sent = append(o.sent, m) }
func (o *owner) Hand(h Handover, state []byte) { o.gifts[h] = state }

func (s *system) addOwner(p *Partition) {
	o := &owner{Partition: p, snapshot: p.Snapshot(), gifts: map[Handover][]byte{}}
	p.Sink, s.owners = o, append(s.owners, o)
}

func (s *system) seed(share core.Share, snapshot []byte, at uint64) {
	p, err := Seed(snapshot, wire.Position{Sequence: at})
	s.must(err)
	if share.Count > 1 {
		s.must(p.Reshare(share))
	}
	s.addOwner(p)
}

func (s *system) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *system) act(o *owner) {
	switch n := s.random.IntN(100); {
	case n < 3 && o.CanCapture():
		o.snapshot = o.Snapshot()
	case n < 13:
		for i := range s.log[:min(len(s.log), int(o.Foreseen())+s.random.IntN(30))] {
			o.Foresee(&s.log[i])
		}
	case n < 35:
		_, err := o.Rearrange()
		s.must(err)
	default:
		s.advance(o, o.lanes[s.random.IntN(len(o.lanes))])
		s.store(o, s.random.IntN(12) == 0)
	}
}

func (s *system) advance(o *owner, l *Lane) {
	for n := s.random.IntN(10); n > 0 && int(l.position.Sequence) < len(s.log); n-- {
		entry := &s.log[l.position.Sequence]
		if s.routed != nil && o.share.Count > 1 && s.random.IntN(4) > 0 { // A lane that is behind the feed gets no routes.
			entry = &s.routed[l.position.Sequence]
		}
		isFed := entry != &s.log[l.position.Sequence] && s.random.IntN(2) == 0
		if isFed && l.CanPreview(entry) {
			l.Engine().Preview(s.feed().AppendDocuments(make([]core.Coming, 0, 5), entry.Sequence, l.Appetite().Wants))
		}
		awaited, err := l.Apply(entry)
		s.must(err)
		for _, h := range awaited {
			o.Supply(h, s.gifts[h])
		}
		if isFed && !l.IsAmid() {
			if run, ok := s.feed().RunAfter(l.position.Sequence, l.Quiet().Covers); ok {
				l.PassOver(run)
			}
		}
	}
}

// feed has the log so far, with its routes.
func (s *system) feed() *durable.Feed {
	if s.fed == nil {
		s.fed = durable.NewFeed()
		s.fed.SkipThrough(0)
	}
	last, _ := s.fed.Extent()
	s.fed.Add(s.routed[last:len(s.log)]...)
	return s.fed
}

func (s *system) store(o *owner, dies bool) {
	if dies {
		o.sent = o.sent[:s.random.IntN(len(o.sent)+1)]
		clear(o.gifts)
	}
	for h, state := range o.gifts {
		if s.gifts[h] == nil {
			s.gifts[h] = state
		}
	}
	for _, m := range o.sent {
		stamp := durable.Stamp{ID: m.ID, Clock: m.Clock, Watermark: m.Watermark}
		if o.ledger.Has(stamp) {
			continue
		} else if s.stored[m.ID.String()] != "" {
			s.Fatalf("%s is sent twice", m.ID)
		}
		s.stored[m.ID.String()], o.stamps = describe(m.ID.Cause, &m.Result, m.Aside), append(o.stamps, stamp)
		s.order = append(s.order, m.ID)
	}
	o.sent = nil
	if dies {
		var err error
		o.Partition, err = Restore(o.share, o.snapshot)
		s.must(err)
		o.Sink, o.ledger = o, durable.Ledger{}
		for _, stamp := range o.stamps {
			o.ledger.Add(stamp)
		}
	}
}

// Small steps make lanes stop amid their entries.
func init() { timersAtOnce = 3 }

var runs = flag.Uint64("runs", proptest.Share[uint64](15), "how many random logs to try")

func TestSameResultsAsOneEngine(t *testing.T) {
	total := 0
	for seed := range *runs {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			total += checkLog(t, random, randomLog(random, 300), random.IntN(2)*80, 1+random.IntN(3))
		})
	}
	t.Logf("%d messages compared", total)
}

// checkLog divides an engine after the first entries of a log, and returns how many messages it has compared from there on.
func checkLog(t *testing.T, random *rand.Rand, log []journal.Entry, first, count int) int {
	s := &system{T: t, random: random, log: log, gifts: map[Handover][]byte{}, stored: map[string]string{}, bySubject: random.IntN(2) == 0}
	want, snapshot, alone := runAlone(log, first)
	s.route(max(count, 3*(2-count)))
	for index := range count {
		s.seed(s.share(index, count), snapshot, uint64(first))
	}
	if count == 1 {
		s.runThrough(max(first, len(log)*2/3))
		s.reshare(3)
	}
	s.runThrough(len(log))
	s.compare(slices.Sorted(maps.Values(s.stored)), slices.Sorted(slices.Values(want)))
	s.compareCounters(alone)
	servertest.CheckOrder(t, log, s.order)
	return len(want)
}

func (s *system) compareCounters(alone *core.Engine) {
	for _, name := range alone.Subscriptions("", math.MaxInt32) {
		var results, faults, matches uint64
		for _, o := range s.owners {
			if l := o.LaneOf(name); l != nil {
				share, _ := l.Engine().Status(name)
				results, faults, matches = results+share.Results, faults+share.Faults, matches+matchesOf(share)
			}
		}
		if want, _ := alone.Status(name); results != want.Results || faults != want.Faults || matches != matchesOf(want) {
			s.Errorf("the shares of %s count %d results, %d faults and %d matches, and one engine has %+v", name, results, faults, matches, want)
		}
	}
}

func matchesOf(status core.Status) (sum uint64) {
	for _, b := range status.Blocks {
		sum += b.Matches
	}
	return sum
}

func (s *system) share(index, count int) core.Share {
	return core.Share{Index: index, Count: count, BySubject: s.bySubject && count > 1}
}

// route keeps a copy of the log with routes for a number of partitions.
func (s *system) route(count int) {
	directory := journal.NewDirectory()
	router, err := journal.NewRouter(directory, s.share(0, count))
	s.must(err)
	s.routed = slices.Clone(s.log)
	for i := range s.routed {
		if entry := &s.routed[i]; entry.Kind == journal.Document {
			if i%7 == 0 { // Commands may come between them.
				router.Preview(s.routed[i:min(i+9, len(s.routed))])
			}
			_, _ = directory.Apply(entry)
			router.Route(entry)
		} else if _, refusal := directory.Apply(entry); refusal == nil {
			router.Follow(entry)
		}
	}
}

func (s *system) runThrough(last int) {
	whole := s.log
	s.log = whole[:last]
	for slices.ContainsFunc(s.owners, func(o *owner) bool { return int(o.Hindmost().Sequence) < last }) {
		s.act(s.owners[s.random.IntN(len(s.owners))])
	}
	s.log = whole
}

func (s *system) reshare(count int) {
	snapshot := s.owners[0].Snapshot()
	s.owners = nil
	for index := range count {
		p, err := Restore(core.Share{Count: 1}, snapshot)
		s.must(err)
		s.must(p.Reshare(s.share(index, count)))
		s.addOwner(p)
	}
}

func (s *system) compare(got, want []string) {
	// Each partition reports ten bad values a minute, so together they may go on where one engine stops.
	isBadValue := func(line string) bool { return strings.Contains(line, " "+string(core.BadValue)+" ") }
	if rest := slices.DeleteFunc(slices.Clone(want), isBadValue); len(want)-len(rest) >= 10 {
		got, want = slices.DeleteFunc(got, isBadValue), rest
	}
	for i := range max(len(got), len(want)) {
		if i >= len(got) || i >= len(want) || got[i] != want[i] {
			s.Fatalf("the partitions go on with\n%q\nand one engine with\n%q", got[i:min(i+2, len(got))], want[i:min(i+2, len(want))])
		}
	}
}
