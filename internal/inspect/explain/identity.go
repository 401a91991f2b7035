package explain

import (
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"slices"
	"strconv"

	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/interval"
)

// mostMembers bounds the members that an occurrence lists.
const mostMembers = 64

// The engine copies occurrences as it stores them, and gives them no names. An
// identity is what those copies have in common: the steps, the interval and the members.
type identity struct {
	first, last event.Step
	span        interval.Interval
	members     uint64
}

func identityOf(o *event.Occurrence) identity {
	var members uint64
	for _, m := range o.Members {
		members = (members ^ uint64(m.Step)<<8 ^ uint64(m.Block)) * 0x9e3779b97f4a7c15
		members ^= members >> 29
	}
	return identity{o.First, o.Last, o.Span, members}
}

func (q *query) idOf(o *event.Occurrence) string {
	id, hash := identityOf(o), fnv.New64a()
	var data []byte
	for _, n := range []uint64{uint64(id.first), uint64(id.last), uint64(id.span.Start), uint64(id.span.Finish), id.members} {
		data = binary.LittleEndian.AppendUint64(data, n)
	}
	_, _ = hash.Write(event.AppendKey(data, o.Rows[0], q.keys))
	return strconv.FormatUint(hash.Sum64(), 36)
}

// describe tells all that o says of itself.
func (q *query) describe(o *event.Occurrence, keys []plan.Var) *Occurrence {
	described := &Occurrence{
		ID: q.idOf(o), Title: q.titleOf(o), Block: -1, Node: -1, Start: o.Span.Start.UTC(), Finish: o.Span.Finish.UTC(),
		Key: keyOf(q.Plan, o.Rows[0], keys), Rows: len(o.Rows), MemberCount: len(o.Members),
	}
	if isEvent(o) {
		described.Block = int(o.Members[0].Block)
	}
	for _, m := range o.Members[:min(len(o.Members), mostMembers)] {
		described.Documents = append(described.Documents, m.Sequence)
	}
	return described
}

// titleOf names an occurrence of which nothing else is known.
func (q *query) titleOf(o *event.Occurrence) string {
	switch {
	case isEvent(o):
		return q.memberTitle(o.Members[0])
	case len(o.Members) > 0:
		return "the match of " + q.memberTitles(o.Members)
	case o.First == 0:
		return "the start of the subscription"
	case o.First == o.Last:
		return "an earlier event"
	}
	return "an earlier match"
}

func (q *query) memberTitle(m event.Member) string {
	if m.Sequence == 0 { // It was taken at another site, or is no document.
		return q.eventName(int(m.Block))
	}
	return fmt.Sprintf("%s of document %d", q.eventName(int(m.Block)), m.Sequence)
}

func (q *query) eventName(block int) string {
	if name := q.Plan.Blocks[block].Name; name != "" {
		return name
	}
	return "the event"
}

func (q *query) memberTitles(members []event.Member) string {
	var titles []string
	for _, m := range members[:min(len(members), 3)] {
		titles = append(titles, q.memberTitle(m))
	}
	if more := len(members) - len(titles); more > 0 {
		titles = append(titles, fmt.Sprint(more, " more"))
	}
	return listOf(titles, "and")
}

// A record is an occurrence in the explanation, with what it takes to know it again.
type record struct {
	*Occurrence
	identity
	// ends are the first and last of its members.
	ends []event.Member
	keys []keyCell
	// nodes have detected it. There are several if some passed it on unchanged.
	nodes []*plan.Node
	// standIns counts the copies of it without members that the engine stores: for a silence, or an open trigger.
	standIns int
	// usedBy has used it up, and has yet to say for which detection.
	usedBy *plan.Node
	home   *chapter
	// storedAs lists it in Recorder.lastStored.
	storedAs []storage
}

type keyCell struct {
	variable plan.Var
	hash     uint64
}

func hashOf(text string) uint64 {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(text))
	return hash.Sum64()
}

func (r *record) identify(o *event.Occurrence, keys []plan.Var) {
	r.identity, r.ends, r.keys = identityOf(o), nil, nil
	if n := len(o.Members); n > 0 {
		r.ends = []event.Member{o.Members[0], o.Members[n-1]}
		r.ends[0].Ref, r.ends[1].Ref = nil, nil
	}
	for _, v := range keys {
		if cell := &o.Rows[0][v]; !cell.Missing() {
			r.keys = append(r.keys, keyCell{v, hashOf(cell.Text)})
		}
	}
}

func (r *record) agrees(row event.Row) bool {
	return !slices.ContainsFunc(r.keys, func(k keyCell) bool {
		return !row[k.variable].Missing() && hashOf(row[k.variable].Text) != k.hash
	})
}

// steps returns those under which the index lists r.
func (r *record) steps() []event.Step {
	other := r.first
	if len(r.ends) > 0 {
		other = r.ends[1].Step
	}
	return slices.Compact([]event.Step{r.last, other})
}

// An index finds records by a step.
type index map[event.Step][]*record

func (x index) add(r *record) {
	for _, step := range r.steps() {
		x[step] = append(x[step], r)
	}
}

func (x index) remove(r *record) {
	for _, step := range r.steps() {
		if x[step] = slices.DeleteFunc(x[step], func(other *record) bool { return other == r }); len(x[step]) == 0 {
			delete(x, step)
		}
	}
}

// find returns the record of o, or nil.
func (x index) find(o *event.Occurrence) *record {
	id := identityOf(o)
	for _, r := range slices.Backward(x[o.Last]) {
		standsIn := r.standIns > 0 && len(o.Members) == 0 && r.last == o.Last && (o.First == r.first || o.First == o.Last)
		if (r.identity == id || standsIn) && r.agrees(o.Rows[0]) {
			return r
		}
	}
	return nil
}

// inside returns the records that lie within o and pass a test, oldest first.
func (x index) inside(o *event.Occurrence, test func(*record) bool) (found []*record) {
	steps := []event.Step{o.First}
	for _, m := range o.Members {
		steps = append(steps, m.Step)
	}
	seen := map[*record]bool{}
	for _, step := range append(steps, o.Last) {
		for _, r := range x[step] {
			if !seen[r] && test(r) && r.liesIn(o) {
				found = append(found, r)
			}
			seen[r] = true
		}
	}
	return found
}

func (r *record) liesIn(o *event.Occurrence) bool {
	for _, end := range r.ends {
		at, _ := slices.BinarySearchFunc(o.Members, end.Step, func(m event.Member, step event.Step) int { return int(int64(m.Step - step)) })
		for at < len(o.Members) && o.Members[at].Step == end.Step && o.Members[at].Block != end.Block {
			at++
		}
		if at == len(o.Members) || o.Members[at].Step != end.Step {
			return false
		}
	}
	return r.first >= o.First && r.last <= o.Last && slices.ContainsFunc(o.Rows, r.agrees)
}

// comesFrom reports whether r is an occurrence of n.
func (r *record) comesFrom(n *plan.Node) bool {
	switch n.Op {
	case plan.Leaf:
		return r.Block == n.Block
	case plan.Either:
		return slices.ContainsFunc(n.Operands, r.comesFrom)
	}
	// Where an earlier one came from is not known.
	return slices.Contains(r.nodes, n) || r.Earlier && r.Block < 0
}
