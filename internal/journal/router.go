package journal

import (
	"math"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/core"
)

// Router follows a directory, and gives each document its Route and Matches.
type Router struct {
	router    *core.Router
	directory *Directory
	coming    []core.Coming
}

// NewRouter returns a router for the entries after a directory's position.
func NewRouter(d *Directory, shares core.Share) (*Router, error) {
	r := &Router{router: core.NewRouter(shares), directory: d}
	for _, name := range d.Subscriptions("", math.MaxInt32) {
		r.follow(&Record{Name: name})
	}
	return r, CopyTables(d.tables, r.router.Tables())
}

// follow gives the router what the directory has under a record's name.
func (r *Router) follow(record *Record) {
	var compiled *exmlql.Subscription
	if text, exists := r.directory.Text(record.Name); exists {
		current := Record{Name: record.Name, Body: []byte(text), Compiled: record.Compiled}
		compiled, _ = current.Compile(&r.directory.compiler) // The directory has compiled it before.
	}
	r.router.Put(record.Name, compiled)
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
		r.follow(&entry.Record)
	case SyncCommit:
		for _, change := range entry.Changes {
			r.Follow(&Entry{Record: change.Record})
		}
	default:
		if entry.Kind.IsOfSubscription() {
			r.follow(&entry.Record)
		}
	}
}

// Preview tells the router which documents come next.
func (r *Router) Preview(entries []Entry) {
	for i := range entries {
		if isRouted(&entries[i]) {
			r.coming = append(r.coming, core.Coming{Document: entries[i].Document})
		}
	}
	r.router.Preview(r.coming)
	clear(r.coming)
	r.coming = r.coming[:0]
}

// Route takes a document that the directory has just had.
func (r *Router) Route(entry *Entry) {
	if isRouted(entry) {
		entry.Route, entry.Matches = r.router.Route(&entry.Document, r.directory.now)
	}
}

func isRouted(entry *Entry) bool {
	return entry.IsReadable() && !entry.IsRetry() && (entry.Merged == nil || !entry.Merged.Late)
}
