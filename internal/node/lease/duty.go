package lease

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/exmlql/exmlqld/internal/durable/task"
)

// Duties are named jobs, such as connectors, each of which one node does among those that offer to.
//
// A node claims a duty that nobody has, if it ranks first for it. It begins once its stored lease has the claim and no
// other lease has. Of two that claim at once, at least one sees the other, and the one that ranks lower gives way. A duty then
// stays where it is until that node stops or its lease runs out.
type Duties struct {
	holder *Holder

	mu     sync.Mutex
	offers map[string]*duty
	// reports are those of the other nodes at the last renewal.
	reports map[string]json.RawMessage
}

type duty struct {
	report               func() []byte
	isClaimed, isGranted bool
}

// Duties returns those of the holder's node.
func (l *Holder) Duties() *Duties {
	l.duties.mu.Lock()
	defer l.duties.mu.Unlock()
	if l.duties.holder == nil {
		l.duties.holder, l.duties.offers = l, map[string]*duty{}
	}
	return &l.duties
}

// Do runs work whenever the duty is this node's, until ctx ends. The other nodes get what report returns, which is JSON.
func (d *Duties) Do(ctx context.Context, name string, report func() []byte, work func(context.Context)) {
	if d.holder.Link == nil {
		work(ctx)
		return
	}
	offer := &duty{report: report}
	d.locked(func() { d.offers[name] = offer })
	defer d.locked(func() { delete(d.offers, name) })
	for d.await(ctx, offer, true) {
		turn, end := context.WithCancel(ctx)
		go func() {
			d.await(turn, offer, false)
			end()
		}()
		work(turn)
		end()
	}
}

// await reports whether ctx has lasted until the duty is this node's, or no longer is.
func (d *Duties) await(ctx context.Context, offer *duty, wanted bool) bool {
	for task.Sleep(ctx, Renewal/8) {
		var isGranted bool
		d.locked(func() { isGranted = offer.isGranted && !d.holder.IsCutOff() })
		if isGranted == wanted {
			return true
		}
	}
	return false
}

// Reports returns what the other nodes say of the duties that they have.
func (d *Duties) Reports() (reports map[string]json.RawMessage) {
	d.locked(func() { reports = maps.Clone(d.reports) })
	return reports
}

func (d *Duties) locked(change func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
}

// describe puts the offers and the claims in a lease.
func (d *Duties) describe(me *lease) {
	d.mu.Lock()
	defer d.mu.Unlock()
	me.Offers, me.Claims = slices.Sorted(maps.Keys(d.offers)), map[string]json.RawMessage{}
	for name, offer := range d.offers {
		if offer.isClaimed {
			me.Claims[name] = offer.report()
		}
	}
}

// drop gives up all claims.
func (d *Duties) drop() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, offer := range d.offers {
		offer.isClaimed, offer.isGranted = false, false
	}
}

// settle follows the storing of this node's lease, and the reading of the others after it.
func (d *Duties) settle(me lease, others []lease) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.reports = map[string]json.RawMessage{}
	for _, other := range others {
		maps.Copy(d.reports, other.Claims)
	}
	for name, offer := range d.offers {
		outranks := func(other lease) bool {
			return xxhash.Sum64String(other.Node+" "+name) > xxhash.Sum64String(me.Node+" "+name)
		}
		isContested := d.reports[name] != nil
		if offer.isClaimed {
			offer.isClaimed = !slices.ContainsFunc(others, func(other lease) bool { return other.Claims[name] != nil && outranks(other) })
		} else if !isContested {
			offer.isClaimed = !slices.ContainsFunc(others, func(other lease) bool { return slices.Contains(other.Offers, name) && outranks(other) })
		}
		offer.isGranted = offer.isClaimed && me.Claims[name] != nil && (offer.isGranted || !isContested)
	}
}
