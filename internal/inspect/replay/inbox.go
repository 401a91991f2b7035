package replay

import (
	"unsafe"

	"github.com/exmlql/exmlqld/internal/base/prefetch"
	"github.com/exmlql/exmlqld/internal/core"
)

// An item is asked for, then readied, and then has its tree asked for, so many items before its turn.
const askAhead, readyAhead, treeAhead = 16, 10, 5

// An inbox gives the items of batches to the engine, on its goroutine.
type inbox struct {
	run    *run
	runner *core.Forerunner
	limits core.Limits
	// between is called after every few items.
	between func()

	// standIns take turns to hold what has been packed.
	standIns [readyAhead + 2]core.Scanned
	// ready has the batch's documents that are to be published, as far as they have been readied.
	ready []*core.Scanned
}

func (r *run) newInbox(between func()) *inbox {
	return &inbox{run: r, runner: r.engine.Forerunner(), limits: r.engine.Limits(), between: between}
}

func (in *inbox) handle(b *batch) error {
	const few = 8
	r, next := in.run, 0
	b.find(in.runner)
	in.start(b)
	for i := range b.items {
		if !b.isOwn() {
			in.lookAhead(b, i, next)
		}
		if it, isPacked := &b.items[i], b.isPacked(i); isPacked || it.isPublished() {
			scanned := in.ready[next]
			next++
			r.engine.Anticipate(in.ready[next:])
			// A packed item is not read, as it lies in the other core's cache.
			r.publish(&it.Document, scanned, !isPacked && it.Outage != nil)
		} else {
			r.handleUnpublished(it)
		}
		if (i+1)%few == 0 {
			in.between()
		}
	}
	if clear(in.ready); r.AfterBatch == nil {
		return nil
	}
	return r.AfterBatch(b.consumed)
}

func (in *inbox) start(b *batch) {
	if in.ready = in.ready[:0]; b.isOwn() {
		in.ready = append(in.ready, b.scanned...)
	} else {
		prefetchFirst(b.packed, askAhead)
		prefetchFirst(b.matches, 1<<10)
		if !b.isPacked(0) {
			prefetchFirst(b.items, askAhead)
		}
		for i := range min(readyAhead, len(b.items)) {
			in.makeReady(b, i)
		}
		for _, scanned := range in.ready[:min(len(in.ready), treeAhead)] {
			core.PrefetchRest(scanned)
		}
	}
	in.run.engine.AnticipateFirst(in.ready)
}

// lookAhead comes before item i, and before the document in.ready[next].
func (in *inbox) lookAhead(b *batch, i, next int) {
	if far := i + askAhead; far < len(b.packed) {
		prefetchFirst(b.packed[far:], 1)
	}
	if soon := i + (askAhead+readyAhead)/2; soon < len(b.items) && !b.isPacked(soon) {
		prefetchFirst(b.items[soon:], 1)
	}
	if i+readyAhead < len(b.items) {
		in.makeReady(b, i+readyAhead)
	}
	if next+treeAhead < len(in.ready) {
		core.PrefetchRest(in.ready[next+treeAhead])
	}
}

func (in *inbox) makeReady(b *batch, i int) {
	if b.isPacked(i) {
		standIn := &in.standIns[len(in.ready)%len(in.standIns)]
		core.StandIn(standIn, &b.packed[i], b.edition, &in.limits)
		in.ready = append(in.ready, standIn)
	} else if it := &b.items[i]; it.isPublished() {
		core.PrefetchHead(it.scanned)
		in.ready = append(in.ready, it.scanned)
	}
}

func prefetchFirst[T any](all []T, most int) {
	if len(all) > 0 {
		prefetch.Bytes(unsafe.Pointer(&all[0]), min(len(all), most)*int(unsafe.Sizeof(all[0])))
	}
}
