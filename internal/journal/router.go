package journal

import (
	"math"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/core"
)

// Router follows a directory, and gives each document its Route.
type Router struct {
	router    *core.Router
	directory *Directory
}

// NewRouter returns a router for the entries after a directory's position.
func NewRouter(d *Directory, shares core.Share) (*Router, error) {
	r := &Router{core.NewRouter(shares), d}
	for _, name := range d.Subscriptions("", math.MaxInt32) {
		r.follow(name)
	}
	return r, CopyTables(d.tables, r.router.Tables())
}

func (r *Router) follow(name string) {
	var compiled *exmlql.Subscription
	if text, exists := r.directory.Text(name); exists {
		compiled, _ = r.directory.compiler.ParseOne(name, text) // The directory has compiled it before.
	}
	r.router.Put(name, compiled)
}

// Follow takes a command with which the directory has just changed something.
func (r *Router) Follow(entry *Entry) {
	switch tables := r.router.Tables(); entry.Kind {
	case PutEntry:
		_ = tables.PutEntry(entry.Name, entry.Key, entry.Body) // The directory has taken it.
	case DeleteEntry:
		tables.DeleteEntry(entry.Name, entry.Key)
	case DeleteTable:
		tables.DeleteTable(entry.Name)
	case ChangeTable:
		_, _ = changeTable(tables, &entry.Record)
	case SetLimits:
		tables.SetLimits(entry.Limits)
	case DeleteSubscription:
		Forget(tables, entry.Name)
		r.follow(entry.Name)
	case SyncCommit:
		for _, change := range entry.Changes {
			r.Follow(&Entry{Record: change.Record})
		}
	default:
		if entry.Kind.IsOfSubscription() {
			r.follow(entry.Name)
		}
	}
}

// Route takes a document that the directory has just had.
func (r *Router) Route(entry *Entry) {
	if entry.IsUsable() && entry.Stub() == nil && !entry.IsRetry() && (entry.Merged == nil || !entry.Merged.Late) {
		entry.Route = r.router.Route(&entry.Document, r.directory.now)
	}
}
