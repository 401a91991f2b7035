package server

import (
	"context"
	"net/http"
	"slices"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

func noTable(name string) error { return refuse(http.StatusNotFound, "there is no table %q", name) }

func noEntry(r request) error {
	return refuse(http.StatusNotFound, "table %q has no entry %q", r.name, r.key)
}

func (s *Server) putEntry(ctx context.Context, r request) (any, error) {
	if err := checkName(r.name); err != nil {
		return nil, err
	}
	if !r.hasKey {
		r.key = r.name
	}
	return s.tableCommand(ctx, r, journal.Record{Kind: journal.PutEntry, Name: r.name, Key: r.key, Body: r.body}, nil)
}

func (s *Server) deleteTableOrEntry(ctx context.Context, r request) (any, error) {
	if err := checkName(r.name); err != nil {
		return nil, err
	}
	if r.hasKey {
		return s.tableCommand(ctx, r, journal.Record{Kind: journal.DeleteEntry, Name: r.name, Key: r.key}, noEntry(r))
	}
	return s.tableCommand(ctx, r, journal.Record{Kind: journal.DeleteTable, Name: r.name}, noTable(r.name))
}

func (s *Server) getTableOrEntry(ctx context.Context, r request) (any, error) {
	if !r.hasKey {
		return s.listKeys(ctx, r)
	}
	xml, err := inspectTables(ctx, s, r, func(e *core.Engine) []byte {
		xml, _ := e.Entry(r.name, r.key)
		return slices.Clone(xml)
	})
	if err != nil {
		return nil, err
	} else if xml == nil {
		return nil, noEntry(r)
	}
	xml, err = xmlscan.ToUTF8(xml, "") // JSON holds nothing else
	return client.Entry{Name: r.name, Key: r.key, XML: string(xml)}, err
}

func (s *Server) listKeys(ctx context.Context, r request) (any, error) {
	page, err := r.page()
	if err != nil {
		return nil, err
	}
	found, err := inspectTables(ctx, s, r, func(e *core.Engine) *wire.KeyPage {
		for _, table := range e.Tables() {
			if table.Name == r.name {
				return &wire.KeyPage{Name: r.name, Entries: table.Entries, Keys: e.Keys(r.name, page.After, page.Limit+2)}
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	} else if found == nil {
		return nil, noTable(r.name)
	}
	found.Keys, found.Next = fitPage(found.Keys, page.Limit, s.link.conn.MaxPayload(), func(key string) string { return key })
	return found, nil
}

func (s *Server) listTables(ctx context.Context, r request) (any, error) {
	page, err := r.page()
	if err != nil {
		return nil, err
	}
	found, err := inspectTables(ctx, s, r, func(e *core.Engine) (found []client.Table) {
		for _, table := range e.Tables() {
			if table.Name > page.After {
				found = append(found, client.Table{Name: table.Name, Entries: table.Entries})
			}
		}
		return found
	})
	var reply wire.TablePage[client.Table]
	reply.Tables, reply.Next = fitPage(found, page.Limit, s.link.conn.MaxPayload(), func(t client.Table) string { return t.Name })
	return reply, err
}
