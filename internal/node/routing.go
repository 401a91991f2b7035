package node

import (
	"math/bits"
	"time"

	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
)

// Routing may take this long for a document and each of its bytes, on average. In a hurry it may take one part in hurryParts of that.
// What is not used is saved up to mostSaved, which covers the pauses of a busy machine.
const (
	routingPerDocument, routingPerByte = 40 * time.Microsecond, 20 * time.Nanosecond
	hurryParts                         = 4
	mostSaved                          = 20 * time.Millisecond
)

// A routingQuota keeps the reader up with the log, for which commands and all priorities wait, whatever the subscriptions cost.
// It may go by the clock, as a route changes no result: a document that has none is matched by each lane.
type routingQuota struct{ used time.Duration }

// allows is asked once for each document.
func (q *routingQuota) allows(bytes int, isPressed bool) bool {
	earned := routingPerDocument + routingPerByte*time.Duration(bytes)
	if isPressed {
		earned /= hurryParts
	}
	q.used = max(q.used-earned, 0)
	return q.used < mostSaved
}

func (q *routingQuota) charge(took time.Duration) { q.used += took }

// route matches one of the documents at hand.
func (r *reader) route(i int) {
	began := time.Now()
	if i%core.PreviewDocuments == 0 {
		r.router.Preview(r.documents[i:min(i+core.PreviewDocuments, len(r.documents))])
	}
	r.router.Route(&r.documents[i])
	r.quota.charge(time.Since(began))
}

// holdsUpPriority reports whether a high priority waits for the router, which does the matching of the low ones too.
func (r *reader) holdsUpPriority(next *journal.Entry) bool {
	const noticed = 10 * time.Millisecond
	roster := r.roster.Load()
	return roster != nil && time.Since(next.Time) > noticed && roster.hasSeveralPriorities()
}

// prepareRouter reports whether documents are routed from an entry on, and then sees to it that there is a router.
// Those from before the start are not: one may kill the process, and must be blamed if it does.
func (r *reader) prepareRouter(from *journal.Entry) (isRouting bool) {
	roster, held := r.roster.Load(), bits.OnesCount32(r.held.Load())
	if roster == nil || from.Sequence <= r.startedAt || held == 0 || held == 1 && roster.system.Logs == 0 {
		return false
	}
	if r.router == nil {
		var err error
		if r.router, err = journal.NewRouter(r.directory, roster.system.share(0)); err != nil {
			r.fail(err)
			return false
		}
	}
	return true
}
