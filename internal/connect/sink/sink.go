// Package sink takes results out of the server, in order.
//
// A sink reads the out stream from its cursor, hands the results to its target, and then moves the cursor. A crash
// between the two sends some again. SQL keeps a cursor of its own in the same transaction, which then decides.
package sink

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/connect"
	"github.com/exmlql/exmlqld/internal/connect/result"
	"github.com/exmlql/exmlqld/internal/inspect/corpus"
)

// Kinds are the kinds of sink.
var Kinds = []connect.Kind{
	{Role: connect.Sink, Key: "sql", New: newSQL},
	{Role: connect.Sink, Key: "webhook", New: newWebhook},
	{Role: connect.Sink, Key: "folder", New: newFolder},
	{Role: connect.Sink, Key: "kafka", New: newKafka},
	{Role: connect.Sink, Key: "mqtt", New: newMQTT},
}

// A target is where results go.
type target interface {
	open(ctx context.Context) (session, error)
}

// A session lasts until its first error.
type session interface {
	// send returns how many of the first items have arrived. With a refusal, one of the others is to blame.
	send(ctx context.Context, items []item) (int, error)
	close()
}

// A transactional session keeps a cursor with what it stores.
type transactional interface {
	// resume returns that cursor, which it first sets to a position if there is none.
	resume(ctx context.Context, instance string, otherwise wire.Position) (wire.Position, error)
	// pass moves it past a result that is not stored.
	pass(ctx context.Context, at wire.Position) error
}

// A refusal is for good, and concerns one result. Whatever a wrong setting or an outage can cause is none.
type refusal struct{ error }

// A delay is a failure after which the far side has asked for a pause.
type delay struct {
	error
	until time.Time
}

// An item is a result in the sink's format.
type item struct {
	result.Result
	body []byte
	// members has, by sequence, the documents behind all results of a batch that are still in the log.
	members map[uint64]wire.Message
}

// headers are those of the result that mean something outside the server.
func (i item) headers(format result.Format) map[string]string {
	headers := map[string]string{wire.ContentType: format.ContentType(), idHeader: i.Key, wire.Subject: i.Subject}
	for _, name := range []string{wire.Subscription, wire.Start, wire.Finish, wire.Members, wire.MemberCount, wire.Faults, wire.Incomplete} {
		if value := i.Header.Get(name); value != "" {
			headers[name] = value
		}
	}
	return headers
}

const idHeader = "Exmlql-Id"

// A sink is a connector. Its Run is called by one goroutine at a time.
type sink struct {
	name    string
	from    []string
	format  result.Format
	timeout time.Duration
	// fromOldest begins a new sink with the results that are already stored.
	fromOldest, members bool

	// env is set by Run.
	env    *connect.Env
	target target
	batch  int

	// notBefore is the end of a delay, and refusals counts those since the last success.
	notBefore time.Time
	refusals  int
}

// newSink reads the settings that all kinds have. An archive can store members, and by default takes the stored results too.
func newSink(s *connect.Settings, isArchive bool) *sink {
	k := &sink{name: s.Name, from: s.Strings("from"), format: result.Format(s.Choice("format", "xml", "json")), timeout: s.Duration("timeout", 30*time.Second)}
	s.Require("from")
	for _, name := range k.from {
		first, _, _ := strings.Cut(name, ".")
		if name != ">" && (!exmlql.ValidName(first) || corpus.CheckSubject(name) != nil || strings.HasPrefix(name, wire.OutPrefix)) {
			s.Fail("from", `want a subscription's name, a list of them, or ">" for all`)
		}
	}
	if isArchive {
		k.fromOldest, k.members = s.Choice("start", "oldest", "new") == "oldest", s.Bool("members")
	} else {
		k.fromOldest = s.Choice("start", "new", "oldest") == "oldest"
	}
	return k
}

// filters do not overlap, as NATS would refuse that.
func (k *sink) filters() []string {
	var all []string
	for _, name := range k.from {
		all = append(all, result.Filters(name)...)
	}
	slices.Sort(all)
	all = slices.Compact(all)
	return slices.DeleteFunc(slices.Clone(all), func(narrow string) bool {
		return slices.ContainsFunc(all, func(wide string) bool { return wide != narrow && wire.Covers(wide, narrow) })
	})
}
