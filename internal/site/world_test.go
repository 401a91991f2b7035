package site

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
)

const timeout = 2 * time.Second

// A world is a tree of sites with their servers' engines, on a made-up clock and made-up links.
type world struct {
	*testing.T
	random *rand.Rand
	now    time.Time
	// step is a quarter of the time between ticks, and a frame takes one or two.
	step      time.Duration
	settings  Settings
	nodes     []*node
	published []*journal.Travelling
	// expected, if set, is part of the one error that a site may give.
	expected    string
	wasExpected bool
}

type node struct {
	*Site
	parent *node
	isCut  bool // from its parent
	isDown bool
	skew   time.Duration
	owed   map[uint64][]Record

	// What a crash goes back to, and what must then come out again.
	snapshot []byte
	intake   []wire.Message
	outputs  []Output
	sequence uint64

	machine *journal.Machine
	log     []wire.Message
	results []core.Result
	asides  []core.Aside
}

// newWorld makes sites s0, s1 and so on. Each after the first is under the one that parents gives.
func newWorld(t *testing.T, seed uint64, parents ...int) *world {
	return newWorldWith(t, seed, Settings{Timeout: timeout, Friction: 0.2}, parents)
}

func newWorldWith(t *testing.T, seed uint64, settings Settings, parents []int) *world {
	w := &world{T: t, random: rand.New(rand.NewPCG(seed, 1)), now: time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)}
	w.settings, w.step = settings, settings.TickInterval()/4
	w.addSite(nil)
	for _, parent := range parents {
		w.addSite(w.nodes[parent])
	}
	w.run(40*w.step, nil)
	for _, n := range w.nodes {
		n.log = nil // it tells only of the joining
	}
	return w
}

func (w *world) addSite(parent *node) *node {
	n := &node{Site: New(), parent: parent, owed: map[uint64][]Record{}}
	n.machine = journal.NewMachine(n.config())
	w.settings.Name, w.settings.HasUpstream = fmt.Sprint("s", len(w.nodes)), parent != nil
	w.give(n, w.settings.Message())
	w.nodes = append(w.nodes, n)
	return n
}

func (n *node) config() core.Config {
	return core.Config{
		OnResult: func(r core.Result) { n.results = append(n.results, r) },
		OnAside:  func(a core.Aside) { a.XML = slices.Clone(a.XML); n.asides = append(n.asides, a) },
	}
}

func (w *world) give(n *node, msg wire.Message) {
	w.now, n.sequence = w.now.Add(time.Duration(w.random.IntN(3))*time.Microsecond), n.sequence+1
	m := wire.Message{Position: wire.Position{Sequence: n.sequence, Time: w.now.Add(n.skew)}, Subject: msg.Subject, Header: msg.Header, Data: msg.Data}
	n.intake = append(n.intake, m)
	if err := n.Apply(m); err != nil && w.expected != "" && strings.Contains(err.Error(), w.expected) {
		w.wasExpected = true
	} else {
		w.check(err)
	}
	for _, o := range n.Outputs() {
		if n.outputs = append(n.outputs, o); o.Link != 0 {
			n.owed[o.Link] = append(n.owed[o.Link], Record{o.Number, o.Data})
			continue
		}
		stored := wire.Message{Position: wire.Position{Sequence: uint64(len(n.log) + 1), Time: m.Time}, Subject: o.Subject, Header: o.Header, Data: o.Data}
		n.log = append(n.log, stored)
		entry, err := journal.Decode(stored)
		w.check(err)
		if refusal := n.machine.Apply(&entry); entry.Kind != journal.PutSubscription {
			w.check(refusal)
		}
	}
}

func (w *world) check(err error) {
	if err != nil {
		w.Helper()
		w.Fatal(err)
	}
}

func (w *world) publish(n *node, subject, format string, args ...any) {
	w.publishMessage(n, wire.Message{Subject: subject, Data: fmt.Appendf(nil, format, args...)})
}

func (w *world) publishMessage(n *node, msg wire.Message) {
	w.give(n, msg)
	w.published = append(w.published, &journal.Travelling{
		Origin: n.Name(), Finish: n.Now, Sequence: n.sequence, Subject: msg.Subject, Header: msg.Header, XML: msg.Data,
	})
}

func (w *world) put(n *node, name, text string) {
	w.give(n, CommandMessage(journal.Record{Kind: journal.PutSubscription, Name: name, Body: []byte(text)}))
}

func (w *world) remove(n *node, name string) {
	w.give(n, CommandMessage(journal.Record{Kind: journal.DeleteSubscription, Name: name}))
}

// run lets time pass in steps, and calls each in every one.
func (w *world) run(d time.Duration, each func()) {
	for i := range int(d / w.step) {
		if w.now = w.now.Add(w.step); each != nil {
			each()
		}
		for place, n := range w.nodes {
			if n.isDown {
				continue
			}
			if (i+place)%4 == 0 {
				w.give(n, TickMessage())
				w.give(n, CommandMessage(journal.Record{Kind: journal.Tick}))
			}
			for _, l := range n.Neighbours() {
				w.ship(n, l)
			}
		}
	}
}

// ship delivers some of what is owed, and now and then loses the confirmation.
func (w *world) ship(from *node, l Link) {
	to, child := from.parent, from
	if !l.IsUpstream {
		to = w.nodes[slices.IndexFunc(w.nodes, func(n *node) bool { return n.Name() == l.Name })]
		child = to
	}
	owed := from.owed[l.ID]
	if child.isCut || to.isDown || len(owed) == 0 || w.random.IntN(4) == 0 {
		return
	}
	if w.random.IntN(4) == 0 {
		owed = owed[:1+w.random.IntN(len(owed))]
	}
	frame := &Frame{From: from.Name(), Upward: l.IsUpstream, Clock: from.Now}
	for _, r := range owed {
		frame.Add(r)
	}
	if to.Admit(frame) != nil {
		return
	}
	if w.give(to, FrameMessage(frame.Encode())); w.random.IntN(8) > 0 {
		from.owed[l.ID] = from.owed[l.ID][len(owed):]
	}
}

// crash rebuilds a site from its snapshot, checks that it says the same again, and takes another snapshot.
func (w *world) crash(n *node) {
	var err error
	if n.Site = New(); n.snapshot != nil {
		n.Site, err = Restore(n.snapshot)
		w.check(err)
	}
	for _, m := range n.intake {
		w.check(n.Apply(m))
	}
	if !slices.EqualFunc(n.Outputs(), n.outputs, func(a, b Output) bool {
		// An engine that has been restored numbers its entries anew.
		x, y := beforeState(a.Data), beforeState(b.Data)
		return a.Number == b.Number && a.Link == b.Link && a.Subject == b.Subject && (bytes.Equal(x, y) || len(x) < len(a.Data))
	}) {
		w.Fatalf("%s gives other outputs after a crash", n.Name())
	}
	n.takeSnapshot()
	n.machine, err = journal.RestoreMachine(n.machine.Engine().AppendSnapshot(nil), n.config())
	w.check(err)
}

func (n *node) takeSnapshot() { n.intake, n.outputs, n.snapshot = nil, nil, n.Snapshot() }

// central returns what one server gives for all the documents, and a site's commands.
func (w *world) central(n *node) *node {
	var entries []journal.Entry
	documents := slices.SortedFunc(slices.Values(w.published), func(a, b *journal.Travelling) int {
		return cmp.Or(cmp.Compare(a.Origin, b.Origin), cmp.Compare(a.Sequence, b.Sequence))
	})
	for _, d := range documents {
		entries = append(entries, d.Entry(0))
	}
	for _, m := range n.log {
		if e, _ := journal.Decode(m); slices.Contains([]journal.Kind{journal.PutSubscription, journal.DeleteSubscription, journal.PutEntry, journal.Tick, journal.Outage}, e.Kind) {
			e.Time, e.Merged = e.Merged.At, nil
			entries = append(entries, e)
		}
	}
	slices.SortStableFunc(entries, func(a, b journal.Entry) int { return a.Time.Compare(b.Time) })
	var centre node
	centre.machine = journal.NewMachine(centre.config())
	for i := range entries {
		_ = centre.machine.Apply(&entries[i])
	}
	return &centre
}

func bySubscription(results []core.Result) map[string][]string {
	all := map[string][]string{}
	for _, r := range results {
		all[r.Subscription] = append(all[r.Subscription], fmt.Sprintln(r.Subject, r.Start, r.Finish, r.MemberCount, r.Forwarded, r.Charset, slices.Contains(r.Incomplete, core.IncompleteOutage), string(r.XML)))
	}
	return all
}

func (w *world) checkAgainstCentral() (count int) {
	w.Helper()
	for _, n := range w.nodes {
		if n.count(journal.PutSubscription)+len(n.results) == 0 {
			continue
		}
		centre := w.central(n)
		central := centre.results
		got, want := bySubscription(n.results), bySubscription(central)
		for name, lines := range want {
			for i, line := range lines {
				if i >= len(got[name]) || got[name][i] != line {
					w.Fatalf("result %d of %s at %s should be\n%sand there it goes on with\n%v", i, name, n.Name(), line, got[name][i:min(i+1, len(got[name]))])
				}
			}
		}
		if count += len(central); len(n.results) != len(central) {
			w.Fatalf("%s has %d results, and a central server %d", n.Name(), len(n.results), len(central))
		}
		if got, want := describeAsides(n.asides), describeAsides(centre.asides); !slices.Equal(got, want) {
			w.Fatalf("%s has set aside\n%q\nand a central server\n%q", n.Name(), got, want)
		}
		for _, h := range n.Homes.List {
			got, _ := n.machine.Engine().Status(h.Name)
			if want, _ := centre.machine.Engine().Status(h.Name); got.Results != want.Results || got.SetAside != want.SetAside || !slices.Equal(w.matches(h, got), want.Blocks) {
				w.Fatalf("%s counts\n%+v\nand a central server\n%+v", n.Name(), got, want)
			}
		}
	}
	return count
}

func (n *node) linkWith(other *node) *link { return n.linkTo(other.Name()) }

func (n *node) hostOf(name string) string {
	return n.Homes.find(func(h *home) bool { return h.Name == name }).Host
}

func beforeState(data []byte) []byte {
	data, _, _ = bytes.Cut(data, []byte("EXMLQLWARM"))
	data, _, _ = bytes.Cut(data, []byte("EXMLQLSNAP"))
	return data
}

// matches adds up what the pieces of a subscription have counted, or else takes what its home's engine has.
func (w *world) matches(h *home, atHome core.Status) []core.BlockStatus {
	var sum []core.BlockStatus
	for _, n := range w.nodes {
		here, _ := n.Find([]string{h.ID})
		for _, r := range here {
			var status core.Status
			r.Piece.Read(func(e *core.Engine) { status, _ = e.Status(h.Name) })
			if n.detector(r.ID).IsShadow {
				return atHome.Blocks
			} else if sum == nil {
				sum = status.Blocks
			} else {
				for i, b := range status.Blocks {
					sum[i].Matches += b.Matches
				}
			}
		}
	}
	if sum == nil {
		return atHome.Blocks
	}
	return sum
}
