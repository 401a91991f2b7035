package history

import (
	"slices"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core/warm"
)

// A cast is what a subscription depends on, at any remove. A scratch engine needs nothing else.
type cast struct {
	tables map[string]bool
	// results are subject filters.
	results []string
	// feeders are the subscriptions that change those tables or send those results, and written the tables that they change.
	feeders, written map[string]bool
}

func newCast(leads []*exmlql.Subscription) *cast {
	c := &cast{tables: map[string]bool{}, feeders: map[string]bool{}, written: map[string]bool{}}
	for _, lead := range leads {
		c.need(warm.TiesOf(lead))
	}
	return c
}

func (c *cast) isEmpty() bool { return len(c.tables) == 0 && len(c.results) == 0 }

func (c *cast) need(ties warm.Ties) {
	for _, table := range slices.Concat(ties.Reads, ties.Changes) {
		c.tables[table] = true
	}
	c.results = append(c.results, ties.Results...)
}

// recruit finds the feeders among candidates, which may hold several versions of one subscription.
func (c *cast) recruit(candidates []*exmlql.Subscription) {
	for before := -1; len(candidates) != before; {
		before = len(candidates)
		candidates = slices.DeleteFunc(candidates, c.takeIfFeeds)
	}
}

func (c *cast) takeIfFeeds(s *exmlql.Subscription) bool {
	ties := warm.TiesOf(s)
	isRead := func(filter string) bool { return isSentBy(filter, s.Name()) }
	if !slices.ContainsFunc(ties.Changes, func(table string) bool { return c.tables[table] }) && !slices.ContainsFunc(c.results, isRead) {
		return false
	}
	c.feeders[s.Name()] = true
	for _, table := range ties.Changes {
		c.written[table] = true
	}
	c.need(ties)
	return true
}

func (c *cast) hasSender(filter string) bool {
	for name := range c.feeders {
		if isSentBy(filter, name) {
			return true
		}
	}
	return false
}

// isSentBy reports whether a filter can match the results of the subscription with a name.
func isSentBy(filter, name string) bool {
	return wire.Overlap(filter, wire.OutPrefix+name) || wire.Overlap(filter, wire.OutPrefix+name+".>")
}

// compiled returns the versions of a subscription that the log has, and any that is older and still in force.
func (s *survey) compiled(name string, now *present) (all []*exmlql.Subscription) {
	versions := s.versions[name]
	if len(versions) == 0 {
		versions = []version{{text: now.texts[name]}}
	}
	for _, v := range versions {
		if compiled, err := warm.Compile(name, v.text); v.text != "" && err == nil {
			all = append(all, compiled)
		}
	}
	return all
}

func (s *survey) compiledAll(now *present) (all []*exmlql.Subscription) {
	for name := range s.versions {
		all = append(all, s.compiled(name, now)...)
	}
	for name := range now.texts {
		if len(s.versions[name]) == 0 {
			all = append(all, s.compiled(name, now)...)
		}
	}
	return all
}
