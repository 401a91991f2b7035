package site

import (
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/journal"
)

// A staging gathers the records of a batch from its pieces, as the log's readers will.
type staging struct {
	ID    string
	Bytes []byte
}

func (g *staging) follow(entry *journal.Entry) {
	switch {
	case entry.Kind == journal.WarmBegin:
		*g = staging{ID: entry.Key}
	case entry.Name == "" && entry.Key == g.ID && !journal.HasRecords(g.Bytes):
		g.Bytes = append(g.Bytes, entry.Body...)
	}
}

// takeBatch queues the commit of a batch, and after it an item for each subscription that it changes.
func (s *Site) takeBatch(commit *item, id string) {
	s.Homes.Commands = append(s.Homes.Commands, &command{Item: commit})
	if s.Homes.Staged.ID != id {
		return
	}
	batch, checker := journal.ReadRecords(s.Homes.Staged.Bytes), s.Homes.checker(s.Limits)
	s.Homes.Staged = staging{}
	if batch.Admit(checker) != nil {
		return
	}
	batch.MakeWay(checker)
	commit.Data = nil
	for _, record := range batch.Records {
		change := &item{Header: wire.Header{}}
		s.changeHome(change, &record)
		if change.Edit != nil {
			commit.Data = append(commit.Data, record.Name+"\n"...)
		}
		s.Homes.Commands = append(s.Homes.Commands, &command{Item: change})
	}
}

// isOfBatch reports whether an item only changes the homes, at the time of the commit before it.
func (a *item) isOfBatch() bool { return a.Document == nil && a.Subject == "" }

// together returns the first command, with any items of its batch.
func (h *homes) together() []*command {
	n := 1
	for n < len(h.Commands) && h.Commands[n].Item.isOfBatch() {
		n++
	}
	return h.Commands[:n]
}
