package core

import (
	"fmt"
	"slices"
	"time"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/interval"
)

// mostBadValues is how many faults of one kind a subscription reports in a minute.
const mostBadValues = 10

// faults counts the values that could not be read or computed, and keeps the latest. A nil one has none.
type faults struct {
	count   uint64
	problem string
	sample  []byte
	// step orders the samples of a subscription and its blocks.
	step uint64
	// reported is kept in a subscription's own counter, for the faults of its blocks and stem too.
	reported quota
	// places remembers, likewise, how each position in the shared plan is named in the subscription's own text.
	places map[plan.Pos]string
}

func (f *faults) total() uint64 {
	if f == nil {
		return 0
	}
	return f.count
}

func (f *faults) String() string { return fmt.Sprintf("%q %s", f.sample, f.problem) }

// A badValue is one fault. Its column is the variable that it came from, or NoVar.
type badValue struct {
	problem, sample string
	column          plan.Var
	at              plan.Pos
}

// sharedFaults are those that blocks and stems meet in the input at hand. They wait
// until all have run, so that each user reports them in an order of its own.
type sharedFaults struct {
	byCounter map[*faults][]badValue
	blocks    []*block
}

func (e *Engine) countFault(at *plan.Expr, problem, sample string) {
	if *e.turn.faults == nil {
		*e.turn.faults = new(faults)
	}
	f := *e.turn.faults
	f.count, f.problem, f.sample, f.step = f.count+1, problem, append(f.sample[:0], sample...), e.steps
	e.stats.Faults += uint64(e.turn.sharers)

	bad := badValue{problem, sample, plan.NoVar, at.Pos}
	if at.Op == plan.Read {
		bad.column = at.Var
	}
	if e.turn.isShared {
		e.input.faults.add(f, bad)
	} else {
		e.reportBadValue(e.turn.subscription, bad)
	}
}

func (shared *sharedFaults) add(counter *faults, bad badValue) {
	alike := 0
	for _, known := range shared.byCounter[counter] {
		if known.problem == bad.problem {
			alike++
		}
	}
	if alike == mostBadValues {
		return
	}
	if shared.byCounter == nil {
		shared.byCounter = map[*faults][]badValue{}
	}
	bad.sample = string(counter.sample)
	shared.byCounter[counter] = append(shared.byCounter[counter], bad)
}

// reportSharedFaults tells every user of a block or a stem of the faults that it has met.
func (e *Engine) reportSharedFaults() {
	shared := &e.input.faults
	var users []*subscription
	for _, b := range shared.blocks {
		for _, u := range b.lists() {
			users = appendUsers(users, u)
		}
	}
	for _, t := range e.input.stems {
		if shared.byCounter[t.faults] != nil {
			users = append(users, t.users...)
		}
	}
	slices.SortFunc(users, compareNames)
	for _, s := range slices.Compact(users) {
		if !s.isAway && !s.isLaterShare {
			e.reportFaultsSharedBy(s)
		}
	}
	*shared = sharedFaults{}
}

// laterShares counts the users of a block that leave its faults to another engine.
func (b *block) laterShares() (n uint64) {
	for _, u := range b.lists() {
		for ; u != nil; u = u.next {
			if u.subscription.isLaterShare {
				n++
			}
		}
	}
	return n
}

func appendUsers(users []*subscription, u *use) []*subscription {
	for ; u != nil; u = u.next {
		if s := u.subscription; s.isStem() {
			users = append(users, s.graft.stem.users...)
		} else {
			users = append(users, s)
		}
	}
	return users
}

func (e *Engine) reportFaultsSharedBy(s *subscription) {
	report := func(counter *faults, from, to *plan.Signature) {
		for _, bad := range e.input.faults.byCounter[counter] {
			if to != nil && bad.column != plan.NoVar {
				bad.column = to.Vars[slices.Index(from.Vars, bad.column)]
			}
			if to != nil {
				bad.at = bad.at.Among(from.Places, to.Places)
			}
			e.reportBadValue(s, bad)
		}
	}
	for number, v := range s.program.views {
		if b := s.uses[number].block; e.hears(s, b) && (e.piece == nil || e.piece.Reads(number)) {
			report(b.faults, &v.kind.Signature, v.own)
		}
	}
	if g := s.graft; g != nil {
		report(g.stem.faults, &g.stem.part.Signature, &g.part.Signature)
	}
}

func (e *Engine) reportBadValue(s *subscription, bad badValue) {
	if s.faults == nil {
		s.faults = new(faults)
	}
	if !s.faults.reported.take(bad.problem, e.now) {
		return
	}
	cause := fmt.Sprintf("%q %s", bad.sample, bad.problem)
	if bad.column != plan.NoVar && s.Plan.Vars[bad.column].Name != "" {
		cause += ", in " + s.Plan.Vars[bad.column].Name
	}
	e.report(Aside{Reason: BadValue, Subscription: s.Name, Cause: cause + e.placeOf(s, bad.at)})
}

// LocateWith has bad values name their place in the files that subscriptions
// were read from, and not in each one's own text. It is not kept in a snapshot.
func (e *Engine) LocateWith(find func(name string) *exmlql.Subscription) { e.findSource = find }

// placeOf says where a position in the plan, which has those of the first text of its shape, is in that of s.
func (e *Engine) placeOf(s *subscription, at plan.Pos) string {
	place, isKnown := s.faults.places[at]
	if isKnown || e.config.OnAside == nil {
		return place
	}
	if source := e.sourceOf(s); source != nil {
		if own := at.Among(s.program.places(), source.Unshared().Plan.Places()); own.Line != 0 {
			origin, _ := source.Origin()
			file, _ := origin.File(source.Subscription())
			place = fmt.Sprintf(" at %s:%d:%d", file, own.Line, own.Column)
		}
	}
	if s.faults.places == nil {
		s.faults.places = map[plan.Pos]string{}
	}
	s.faults.places[at] = place
	return place
}

func (e *Engine) sourceOf(s *subscription) *plan.Handle {
	if e.findSource != nil {
		return (*plan.Handle)(e.findSource(s.Name))
	}
	e.compiler.Stored = true
	source, _ := e.compiler.ParseOne(s.Name, s.Text)
	return (*plan.Handle)(source)
}

// A quota counts the faults of each kind that a subscription has reported in one minute of the arrival clock.
type quota struct {
	minute int64
	kinds  []kindCount
}

type kindCount struct {
	problem string
	count   int
}

// take counts one more report, if there is room for it.
func (q *quota) take(problem string, now interval.Time) bool {
	if minute := int64(now) / int64(time.Minute); minute != q.minute {
		q.minute, q.kinds = minute, q.kinds[:0]
	}
	i := slices.IndexFunc(q.kinds, func(k kindCount) bool { return k.problem == problem })
	if i < 0 {
		i, q.kinds = len(q.kinds), append(q.kinds, kindCount{problem: problem})
	}
	if q.kinds[i].count >= mostBadValues {
		return false
	}
	q.kinds[i].count++
	return true
}

func (q *quota) write(w *event.Encoder) {
	w.Count(len(q.kinds))
	for _, k := range q.kinds {
		w.String(k.problem)
		w.Uint(uint64(k.count))
	}
	w.Int(q.minute)
}

func readQuota(r *event.Decoder) quota {
	kinds := make([]kindCount, r.Count())
	for i := range kinds {
		kinds[i] = kindCount{r.String(), int(r.Uint())}
	}
	return quota{r.Int(), kinds}
}
