package sink

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/base/words"
	"github.com/exmlql/exmlqld/internal/connect"
	"github.com/exmlql/exmlqld/internal/connect/result"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/journal"
)

// MemberFilters returns those for the results whose members are stored.
func MemberFilters(connectors []connect.Connector) (filters []string) {
	for _, connector := range connectors {
		if k, isSink := connector.(*sink); isSink && k.members {
			filters = append(filters, k.filters()...)
		}
	}
	return filters
}

// readMembers returns the documents behind some results that are in the log, with their XML in UTF-8.
func readMembers(ctx context.Context, link *durable.Link, batch []result.Result) (map[uint64]wire.Message, error) {
	var wanted []uint64
	for _, r := range batch {
		wanted = append(wanted, r.Members()...)
	}
	slices.Sort(wanted)
	members := map[uint64]wire.Message{}
	err := link.Stream(wire.LogStream).Pick(ctx, slices.Compact(wanted), func(stored wire.Message) {
		entry, _ := journal.Decode(stored)
		d := entry.Document
		member := wire.Message{Position: stored.Position, Subject: strings.ToValidUTF8(d.Subject, "\uFFFD"), Header: d.Header, Data: d.XML}
		member.Data, _ = result.UTF8(member) // It has been matched, so it can be read.
		members[stored.Sequence] = member
	})
	return members, err
}

// documents returns the members of some items, once each. What caused a result of a timer or a schedule is no document.
func documents(items []item) (all []wire.Message) {
	seen := map[uint64]bool{}
	for _, i := range items {
		for _, sequence := range i.Members() {
			if member := i.members[sequence]; !seen[sequence] && len(member.Data) > 0 {
				all = append(all, member)
			}
			seen[sequence] = true
		}
	}
	return all
}

func (r *run) noteLostMembers(items []item) {
	if !r.members {
		return
	}
	for _, i := range items {
		named := i.Members()
		if count := i.Count(wire.MemberCount); len(named) >= core.MaxMembers && count > len(named) {
			r.env.SetAside(fmt.Errorf("%s names only %d of its %d members, so the others are not stored", i.ID(), len(named), count))
		}
		lost := slices.DeleteFunc(named, func(sequence uint64) bool { return i.members[sequence].Sequence > 0 })
		if len(lost) > 0 {
			r.env.SetAside(fmt.Errorf("%s is stored without %s that the log no longer has; raise --max-bytes to hold the longest window",
				i.ID(), words.Count(len(lost), "member")))
		}
	}
}
