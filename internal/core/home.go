package core

import (
	"unsafe"

	"github.com/exmlql/exmlqld/internal/base/prefetch"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/lang/value"
)

// A home is one allocation for all that a match reads of a subscription. Among many
// subscriptions each separate one would be a cache miss, and those are most of the cost.
type home struct {
	// block is the first of its blocks that no other subscription had. It may outlive the rest.
	block        block
	subscription subscription
}

// homeText holds the name and the constants, as far as they fit. Results and shared blocks keep those strings, so it lies
// outside subscription, which is cleared. It comes last, as a Forerunner reads it on another core.
type homeText [16]byte

// The usual subscriptions also have their uses and constants at home. Each of these just fills a size class of the allocator.
type (
	smallHome struct {
		home
		uses   [1]use
		params [2]value.Value
		text   homeText
	}
	largeHome struct {
		home
		uses   [2]use
		params [3]value.Value
		text   homeText
	}
)

// subscriptionBytes reaches from a subscription to the end of its uses.
const subscriptionBytes = int(unsafe.Sizeof(home{})-unsafe.Sizeof(block{})) + 2*int(unsafe.Sizeof(use{}))

// homes puts the large homes of an engine side by side once it has many, since the garbage collector then reads them faster.
// One that stays keeps its neighbours' memory, so they are allocated alone while half or more have been removed.
type homes struct {
	made, removed int
	next          []alignedHome
}

// An alignedHome lies in the cache lines as one that is allocated alone does.
type alignedHome struct {
	largeHome
	_ [8]byte
}

func (hs *homes) newLarge() *largeHome {
	const few, together = 256, 28 // That fills a size class.
	if hs.made++; hs.made < few+2*hs.removed {
		return new(largeHome)
	}
	if len(hs.next) == 0 {
		hs.next = make([]alignedHome, together)
	}
	h := &hs.next[0].largeHome
	hs.next = hs.next[1:]
	return h
}

func (hs *homes) newHome(source *plan.Subscription) *home {
	var h *home
	var uses []use
	var params []value.Value
	var room []byte
	switch blocks, constants := len(source.Plan.Blocks), len(source.Params); {
	case blocks == 1 && constants <= 2:
		small := new(smallHome)
		h, uses, params, room = &small.home, small.uses[:], small.params[:constants], small.text[:0]
	case blocks <= 2 && constants <= 3:
		large := hs.newLarge()
		h, uses, params, room = &large.home, large.uses[:blocks], large.params[:constants], large.text[:0]
	default:
		bare := new(struct {
			home
			text homeText
		})
		h, uses, params, room = &bare.home, make([]use, blocks), make([]value.Value, constants), bare.text[:0]
	}
	moved := func(text string) string {
		if text == "" || len(text) > cap(room) {
			return text
		}
		copied := append(room, text...)
		room = copied[len(text):]
		return unsafe.String(&copied[0], len(text))
	}
	s := &h.subscription
	s.Subscription, s.uses = *source, uses
	s.Name, s.Params = moved(s.Name), params
	for i, p := range source.Params {
		if params[i] = p; p.Kind() == value.Text && !p.IsPattern() {
			params[i] = value.OfText(moved(p.String()))
		}
	}
	return h
}

// newBlock returns the home's own block the first time.
func (h *home) newBlock() *block {
	if h.block.Owner != nil {
		return newBlock()
	}
	return &h.block
}

func newBlock() *block { return new(block) }

// prefetchHome asks at once for the home that u most likely lies in.
func (u *use) prefetchHome() {
	const before = unsafe.Sizeof(home{}) - unsafe.Sizeof(block{})
	const backToIsWoken = before - unsafe.Offsetof(subscription{}.isWoken)
	prefetch.ToWriteAt(uintptr(unsafe.Pointer(u))-backToIsWoken, 1)
	prefetch.At(uintptr(unsafe.Pointer(u))-before, int(unsafe.Sizeof(largeHome{})-unsafe.Sizeof(block{})))
}
