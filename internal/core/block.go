package core

import (
	"cmp"
	"slices"
	"unsafe"

	"github.com/exmlql/exmlqld/fsm"
	"github.com/exmlql/exmlqld/internal/base/prefetch"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/match"
	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// A block is matched once for all the subscriptions that have it.
type block struct {
	fsm.Block
	// direct users are woken by each match.
	direct *use
	crowd  *crowd
	users  int32
	// splitKey is that of its first confined user, or NoVar.
	splitKey plan.Var
	// matches and faults count from the first user's start.
	matches uint64
	faults  *faults
	// found is set while the input at hand is handled, if the block matched or failed.
	found *finding
}

// A crowd holds the further users of a passive block. A match wakes only those that wait for its key.
type crowd struct {
	topic state.Topic
	keys  []plan.Var
	users *use
	// foreign is here since a block has no room for it. It may be all that a crowd has.
	foreign []foreignCount
}

const fewUsers = 2

// A use ties a subscription to one of its blocks.
type use struct {
	subscription *subscription
	block        *block
	prev, next   *use
	// matchesBefore and faultsBefore were counted before the subscription came.
	matchesBefore, faultsBefore uint64
	route                       route
}

// A route says how a match reaches the subscription.
type route uint8

const (
	direct route = iota
	inCrowd
	// throughStem: the block is the stem's, and the subscription only reads its counters.
	throughStem
)

// A finding is what one block makes of the input at hand.
type finding struct {
	match.Result
	block   *block
	failure *failure
}

func (e *Engine) attach(s *subscription, number int, create func() *block) {
	v := s.program.views[number]
	b := e.index.Add(v.kind.shape, v.params(s.Params), func() *fsm.Block {
		b := create()
		b.Owner, b.splitKey = b, plan.NoVar
		return &b.Block
	}).Owner.(*block)
	u := &s.uses[number]
	*u = use{subscription: s, block: b, matchesBefore: b.matches, faultsBefore: b.faults.total()}
	// An account announces its keys only from when it is opened.
	if passive, isPassive := s.program.graph.Passive(number); isPassive && b.users >= fewUsers && s.account == nil {
		keys := v.columns(passive.Keys)
		b.crowd = cmp.Or(b.crowd, new(crowd))
		if b.crowd.topic == 0 {
			e.topics++
			b.crowd.topic, b.crowd.keys = e.topics, keys
		}
		if slices.Equal(keys, b.crowd.keys) {
			u.route = inCrowd
		}
	}
	list := u.list()
	if u.next, *list = *list, u; u.next != nil {
		u.next.prev = u
	}
	b.users++
}

func (u *use) list() **use {
	if u.route == inCrowd {
		return &u.block.crowd.users
	}
	return &u.block.direct
}

// lists returns the first use of each of a block's lists.
func (b *block) lists() [2]*use {
	if b.crowd == nil {
		return [2]*use{b.direct}
	}
	return [2]*use{b.direct, b.crowd.users}
}

func (e *Engine) detach(u *use) {
	if u.next != nil {
		u.next.prev = u.prev
	}
	if u.prev != nil {
		u.prev.next = u.next
	} else {
		*u.list() = u.next
	}
	if u.block.users--; u.block.users == 0 {
		e.index.Remove(&u.block.Block)
	}
}

// tryBlock matches a candidate.
func (e *Engine) tryBlock(c *fsm.Candidate) {
	b := c.Block.Owner.(*block)
	e.turn.faults, e.turn.sharers, e.eval.Params = &b.faults, int(b.users), b.Params
	e.turn.isShared = true
	faultsBefore := b.faults.total()
	e.input.missedEvicted = false
	var result match.Result
	failed := e.match(b, c, &result)
	if e.input.missedEvicted {
		e.doubtUsers(b)
	}
	if met := b.faults.total() - faultsBefore; met > 0 {
		e.stats.Faults -= met * b.laterShares()
		e.input.faults.blocks = append(e.input.faults.blocks, b)
	}
	if result.Err != nil {
		failed = &failure{Failed, result.Err.Error()}
	}
	if failed != nil {
		result.Miss = match.Miss{Reason: match.SetAside}
	}
	if e.misses != nil && len(result.Occurrences) == 0 {
		e.misses.note(b, result.Miss)
	}
	if failed != nil || len(result.Occurrences)+len(result.BadTimes) > 0 {
		e.noteFinding(b, &result, failed)
	}
}

// noteFinding wakes the subscriptions that a block's result concerns.
func (e *Engine) noteFinding(b *block, result *match.Result, failed *failure) {
	b.found = e.input.findingSlab.New()
	b.found.Result, b.found.block, b.found.failure = *result, b, failed
	e.input.findings, e.input.hasFailure = append(e.input.findings, b.found), e.input.hasFailure || failed != nil
	b.matches += uint64(len(result.Occurrences))
	if b.splitKey != plan.NoVar {
		e.countForeign(b, result.Occurrences)
	}
	e.wakeAll(b.direct)
	switch {
	case b.crowd == nil || b.crowd.users == nil:
	case failed != nil:
		e.wakeAll(b.crowd.users)
	default:
		e.wakeInterested(b)
	}
}

func (e *Engine) wakeAll(u *use) {
	for ; u != nil; u = u.next {
		if u.block.users > 1 {
			u.subscription.account.Prefetch()
		}
		e.wake(u.subscription)
	}
}

func (e *Engine) wakeInterested(b *block) {
	for _, o := range b.found.Occurrences {
		e.input.key = event.AppendKey(e.input.key[:0], o.Rows[0], b.crowd.keys)
		e.space.Interested(b.crowd.topic, e.input.key, func(owner any) {
			s := owner.(*subscription)
			prefetch.Bytes(unsafe.Pointer(s), subscriptionBytes)
			e.wake(s)
		})
	}
}

func (e *Engine) wake(s *subscription) {
	switch {
	case s.isWoken, s.isAway:
	case s.isStem():
		s.isWoken, e.input.stems = true, append(e.input.stems, s.graft.stem)
	default:
		s.isWoken, e.input.woken = true, append(e.input.woken, s)
	}
}
