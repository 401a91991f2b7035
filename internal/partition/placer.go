package partition

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// Kind says how a subscription is placed.
type Kind string

// The kinds of placement. They are stored, so none may change.
const (
	// Split runs in every partition, for a share of the values of one key, or of the subjects.
	Split Kind = "split"
	// Whole runs in the partition that its subjects give, or else its name.
	Whole Kind = "whole"
	// Tied runs in TiedPartition, in one engine with all that chains or table state tie to others.
	Tied Kind = "tied"
)

// TiedPartition holds the tied subscriptions, and reports the documents that are refused for all.
const TiedPartition = 0

// anySender stands for all subscriptions, as in the subject exmlql.out.*.
const anySender = "*"

// Placement says where a subscription runs, and why.
type Placement struct {
	Kind Kind `json:"kind"`
	// Key is the variable that splits it, unless subjects do. Partition is where it is otherwise, and Why says why it is not split.
	Key       string `json:"key,omitempty"`
	Partition int    `json:"partition"`
	Why       string `json:"why,omitempty"`
	// Priority is the one that it runs at.
	Priority int `json:"priority"`
}

// Describe puts it in words, with or without the number of its partition.
func (p Placement) Describe(numbered bool) string {
	where := "one partition"
	if numbered {
		where = fmt.Sprint("partition ", p.Partition)
	}
	switch p.Kind {
	case Split:
		if p.Key == "" {
			return "split by subject, as it takes each document by itself"
		}
		return fmt.Sprintf("split by %s, as all that it stores and suppresses is for one value of that", p.Key)
	case Tied:
		return fmt.Sprintf("in %s with all tied subscriptions, at priority %d, as %s", where, p.Priority, p.Why)
	}
	return fmt.Sprintf("whole in %s, as %s", where, p.Why)
}

func (p Placement) isIn(partition int) bool { return p.Kind == Split || p.Partition == partition }

// A member is what a placer knows of a subscription. Its Priority is its own.
// Once listed it is changed only through revise, as a capture may be reading it.
type member struct {
	Placement
	Digest []byte `json:"digest"`
	// Senders are the subscriptions, and Tables the tables, that it reads.
	Senders []string `json:"senders,omitempty"`
	Tables  []string `json:"tables,omitempty"`
	// Text is kept only with Senders, to find cycles.
	Text string `json:"text,omitempty"`
}

// Placer places subscriptions. Given the same commands, every partition's comes to the same decisions.
//
// What is tied stays so until it is replaced, and a table that has been written to holds state for good.
type Placer struct {
	// shares is any of them.
	shares  core.Share
	members map[string]*member
	written map[string]bool

	heard map[string]int
	// tiedAt counts the tied members at each priority.
	tiedAt map[int]int
	// cycles holds the members that read results, and refuses what a single server's engine would.
	cycles   *core.Engine
	compiler *exmlql.Compiler
}

// NewPlacer returns an empty placer for the partitions that one has a share with.
func NewPlacer(shares core.Share) *Placer {
	return &Placer{
		shares: shares, members: map[string]*member{}, written: map[string]bool{}, heard: map[string]int{}, tiedAt: map[int]int{},
		cycles: core.New(core.Config{}),
		// A query has passed the limits before it enters the log.
		compiler: &exmlql.Compiler{Stored: true},
	}
}

// Placement returns that of the subscription with a name, if there is one.
func (d *Placer) Placement(name string) (Placement, bool) {
	m := d.members[name]
	if m == nil {
		return Placement{}, false
	}
	placement := m.Placement
	if m.Kind == Tied {
		placement.Priority = d.tiedPriority()
	}
	return placement, true
}

func (d *Placer) tiedPriority() int {
	if len(d.tiedAt) == 0 {
		return 0
	}
	highest := math.MinInt
	for priority := range d.tiedAt {
		highest = max(highest, priority)
	}
	return highest
}

// Put places a subscription, in place of any with its name. It fails if an engine would refuse it.
func (d *Placer) Put(name, text string) error {
	_, err := d.put(&journal.Record{Name: name, Body: []byte(text)})
	return err
}

// A change is what a put has done. Joiners are the others that it has tied, with their placements before that.
type change struct {
	old, added *member
	joiners    map[string]Placement
	// isEdit says that the added one goes on with the state of the old.
	isEdit bool
}

func (d *Placer) put(record *journal.Record) (change, error) {
	name := record.Name
	digest, old := sha256.Sum256(record.Body), d.members[name]
	if old != nil && slices.Equal(old.Digest, digest[:16]) {
		return change{}, nil
	}
	compiled, err := record.Compile(d.compiler)
	if err != nil {
		return change{}, err
	}
	s := (*plan.Handle)(compiled).Subscription()
	m := &member{Digest: slices.Clone(digest[:16]), Senders: sendersOf(s), Tables: s.Plan.Tables}
	if len(m.Senders) == 0 {
		d.cycles.Remove(name)
	} else if err := d.cycles.Add(compiled); err != nil {
		return change{}, err
	} else {
		m.Text = string(record.Body)
	}
	d.unlist(name)
	m.Placement = d.place(s, m)
	isEdit := record.Keeps() && old != nil && d.follow(m, old, s.Plan.NeedsOrder() || s.Plan.DocumentTime)
	joiners := d.tieOthers(s, m)
	d.list(name, m)
	return change{old, m, joiners, isEdit}, nil
}

// follow places an edited member where the state of the old one is, or can be brought. If it has none, it need not.
func (d *Placer) follow(m, old *member, hasState bool) bool {
	switch {
	case m.Kind == old.Kind && m.Key == old.Key && m.Partition == old.Partition, m.Kind == Tied, d.shares.Count == 1 && old.Kind != Tied:
	case !hasState:
		return false
	default: // The router goes by a subscription's text, and only tied ones are shown every document.
		m.Placement = Placement{Kind: Tied, Partition: TiedPartition, Why: "its state was kept there through an edit", Priority: m.Priority}
	}
	return true
}

func sendersOf(s *plan.Subscription) (senders []string) {
	for _, b := range s.Plan.Blocks {
		if b.Subject == plan.NoParam {
			continue
		}
		if rest, ok := strings.CutPrefix(s.Params[b.Subject].String(), wire.OutPrefix); ok {
			sender, _, _ := strings.Cut(rest, ".")
			senders = append(senders, strings.Replace(sender, ">", anySender, 1))
		}
	}
	return senders
}

func tablesWrittenBy(p *plan.Plan) (tables []string) {
	for _, o := range p.Outputs {
		if o.Kind == plan.Set || o.Kind == plan.Delete {
			tables = append(tables, o.Table)
		}
	}
	return tables
}

func (d *Placer) place(s *plan.Subscription, m *member) Placement {
	placement := Placement{Kind: Tied, Partition: TiedPartition, Priority: s.Plan.Priority}
	if written := tablesWrittenBy(s.Plan); len(written) > 0 {
		placement.Why = "it changes the table " + written[0]
	} else {
		placement.Why = d.tie(s.Name, m)
	}
	if placement.Why != "" {
		return placement
	}
	return d.placeUntied(s)
}

// placeUntied must agree with core.Router.
func (d *Placer) placeUntied(s *plan.Subscription) Placement {
	if home, ok := d.shares.Rendezvous(s); ok {
		return Placement{Kind: Whole, Partition: home, Why: "all its subjects have their home there", Priority: s.Plan.Priority}
	}
	if d.shares.SplitsBySubject(s.Plan) {
		return Placement{Kind: Split, Priority: s.Plan.Priority}
	}
	key, obstacle := s.Plan.SplitKey()
	if key == plan.NoVar {
		return Placement{Kind: Whole, Partition: core.Spread(s.Name, d.shares.Count), Why: obstacle, Priority: s.Plan.Priority}
	}
	return Placement{Kind: Split, Key: s.Plan.Vars[key].Name, Priority: s.Plan.Priority}
}

// tie says what a member reads, or is read by, that ties it.
func (d *Placer) tie(name string, m *member) (why string) {
	if len(m.Senders) > 0 {
		return "it reads the results of others"
	}
	if d.heard[name]+d.heard[anySender] > 0 {
		return "another reads its results"
	}
	for _, table := range m.Tables {
		if d.written[table] {
			return "it reads the table " + table + ", which a subscription changes"
		}
	}
	return ""
}

// tieOthers ties those that a new member reads, and those that read what it writes.
func (d *Placer) tieOthers(s *plan.Subscription, added *member) map[string]Placement {
	candidates, concernsAll := added.Senders, slices.Contains(added.Senders, anySender)
	for _, sender := range added.Senders {
		d.heard[sender]++
	}
	for _, table := range tablesWrittenBy(s.Plan) {
		concernsAll, d.written[table] = concernsAll || !d.written[table], true
	}
	if concernsAll {
		candidates = slices.Collect(maps.Keys(d.members))
	}
	joiners := map[string]Placement{}
	for _, name := range candidates {
		m := d.members[name]
		if m == nil || m.Kind == Tied {
			continue
		}
		if why := d.tie(name, m); why != "" {
			joiners[name], m = m.Placement, d.revise(name)
			m.Placement = Placement{Kind: Tied, Partition: TiedPartition, Why: why, Priority: m.Priority}
			d.countTied(m, 1)
		}
	}
	return joiners
}

func (d *Placer) list(name string, m *member) {
	d.members[name] = m
	d.countTied(m, 1)
}

// revise puts a copy in a member's place, and returns that.
func (d *Placer) revise(name string) *member {
	d.members[name] = new(*d.members[name])
	return d.members[name]
}

func (d *Placer) unlist(name string) *member {
	m := d.members[name]
	if m == nil {
		return nil
	}
	delete(d.members, name)
	d.countTied(m, -1)
	for _, sender := range m.Senders {
		count(d.heard, sender, -1)
	}
	return m
}

func (d *Placer) remove(name string) *member {
	d.cycles.Remove(name)
	return d.unlist(name)
}

func (d *Placer) setPriority(name string, priority int) {
	if m := d.members[name]; m != nil {
		d.countTied(m, -1)
		m = d.revise(name)
		m.Priority = priority
		d.countTied(m, 1)
	}
}

func (d *Placer) countTied(m *member, n int) {
	if m.Kind == Tied {
		count(d.tiedAt, m.Priority, n)
	}
}

func count[K comparable](counts map[K]int, key K, n int) {
	if counts[key] += n; counts[key] == 0 {
		delete(counts, key)
	}
}

// StateTables names the tables that a subscription has ever been able to change.
func (d *Placer) StateTables() []string { return sortedKeys(d.written) }
