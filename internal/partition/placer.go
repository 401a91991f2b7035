package partition

import (
	"fmt"
	"maps"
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

// Placer places subscriptions. Given the same commands, every partition's comes to the same decisions.
//
// What is tied stays so until it is replaced, and a table that has been written to holds state for good.
type Placer struct {
	// shares is any of them.
	shares core.Share
	members
	written map[string]bool

	// cycles holds the members that read results, and refuses what a single server's engine would.
	cycles   *core.Engine
	compiler *exmlql.Compiler
}

// NewPlacer returns an empty placer for the partitions that one has a share with.
func NewPlacer(shares core.Share) *Placer {
	return &Placer{
		shares: shares, members: newMembers(), written: map[string]bool{},
		cycles: core.New(core.Config{}),
		// A query has passed the limits before it enters the log.
		compiler: &exmlql.Compiler{Stored: true},
	}
}

// Placement returns that of the subscription with a name, if there is one.
func (d *Placer) Placement(name string) (Placement, bool) {
	m := d.member(name)
	if m == nil {
		return Placement{}, false
	}
	placement := m.Placement
	if m.Kind == Tied {
		placement.Priority = d.tiedPriority()
	}
	return placement, true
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
	digest, old := digestOf(record.Body), d.member(name)
	if old != nil && d.listings[name].digest == digest {
		return change{}, nil
	}
	compiled, err := record.Compile(d.compiler)
	if err != nil {
		return change{}, err
	}
	s := (*plan.Handle)(compiled).Subscription()
	m := &member{Senders: sendersOf(s), Tables: s.Plan.Tables}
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
	d.list(name, m, digest)
	return change{old, m, d.tieOthers(s, m), isEdit}, nil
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
	for _, table := range tablesWrittenBy(s.Plan) {
		concernsAll, d.written[table] = concernsAll || !d.written[table], true
	}
	if concernsAll {
		candidates = slices.Collect(maps.Keys(d.listings))
	}
	joiners := map[string]Placement{}
	for _, name := range candidates {
		m := d.member(name)
		if m == nil || m.Kind == Tied {
			continue
		}
		if why := d.tie(name, m); why != "" {
			joiners[name] = m.Placement
			d.move(name, Placement{Kind: Tied, Partition: TiedPartition, Why: why, Priority: m.Priority})
		}
	}
	return joiners
}

func (d *Placer) remove(name string) *member {
	d.cycles.Remove(name)
	return d.unlist(name)
}

// StateTables names the tables that a subscription has ever been able to change.
func (d *Placer) StateTables() []string { return sortedKeys(d.written) }
