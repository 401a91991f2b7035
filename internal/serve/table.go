package serve

import (
	"cmp"
	"context"
	"net/http"

	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/node"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

func noTable(name string) error {
	return node.Refuse(http.StatusNotFound, "there is no table %q", name)
}

func noEntry(r request) error {
	return node.Refuse(http.StatusNotFound, "table %q has no entry %q", r.name, r.key)
}

func (s *API) putEntry(ctx context.Context, r request) (any, error) {
	if err := checkName(r.name); err != nil {
		return nil, err
	}
	if !r.hasKey {
		r.key = r.name
	}
	return s.tableCommand(ctx, r, journal.Record{Kind: journal.PutEntry, Name: r.name, Key: r.key, Body: r.body}, nil)
}

func (s *API) loadTable(ctx context.Context, r request) (any, error) {
	var change wire.TableChange
	if err := cmp.Or(checkName(r.name), r.decodeOptions(&change, `{"replace": true, "entries": [{"key": "7", "xml": "<row/>"}]}`)); err != nil {
		return nil, err
	}
	if r.hasKey || change.Part < 0 {
		return nil, node.Refuse(http.StatusBadRequest, "the keys go in the body, and parts count from 0")
	}
	// The log's readers of history take a change that is there to have been in force.
	if err := journal.CheckEntries(change.Entries, s.config.Limits); err != nil {
		return nil, node.Refuse(http.StatusBadRequest, "%v", err)
	}
	return s.command(ctx, journal.Record{Kind: journal.ChangeTable, Name: r.name, Body: wire.JSON(change)}, nil)
}

func (s *API) deleteTableOrEntry(ctx context.Context, r request) (any, error) {
	if err := checkName(r.name); err != nil {
		return nil, err
	}
	if r.hasKey {
		return s.tableCommand(ctx, r, journal.Record{Kind: journal.DeleteEntry, Name: r.name, Key: r.key}, noEntry(r))
	}
	return s.tableCommand(ctx, r, journal.Record{Kind: journal.DeleteTable, Name: r.name}, noTable(r.name))
}

// tableCommand is command for a table. For table state, the outcome says what the tied lane had just before.
func (s *API) tableCommand(ctx context.Context, r request, record journal.Record, missing error) (apitype.Change, error) {
	if !s.node.HoldsState(r.name) {
		return s.command(ctx, record, missing)
	}
	isWhole := record.Kind == journal.DeleteTable
	before, err := s.node.Tables(ctx, node.TableQuery{Name: r.name, Key: []byte(r.key), HasKey: !isWhole})
	if err != nil {
		return apitype.Change{}, err
	}
	change, err := s.command(ctx, record, nil)
	switch existed := before.XML != nil || isWhole && len(before.Tables) > 0; {
	case err != nil:
	case record.Kind == journal.PutEntry && existed:
		change.Outcome = string(journal.Replaced)
	case record.Kind == journal.PutEntry:
		change.Outcome = string(journal.Created)
	case existed:
		change.Outcome = string(journal.Deleted)
	default:
		err = missing
	}
	return change, err
}

func (s *API) getTableOrEntry(ctx context.Context, r request) (any, error) {
	if r.name == "" {
		return nil, noTable(r.name)
	}
	if !r.hasKey {
		return s.listKeys(ctx, r)
	}
	view, err := s.node.Tables(ctx, node.TableQuery{Name: r.name, Key: []byte(r.key), HasKey: true})
	if err != nil {
		return nil, err
	} else if view.XML == nil {
		return nil, noEntry(r)
	}
	xml, err := xmlscan.ToUTF8(view.XML, "") // JSON holds nothing else
	return apitype.Entry{Name: r.name, Key: r.key, XML: string(xml)}, err
}

func (s *API) listKeys(ctx context.Context, r request) (any, error) {
	page, err := r.page()
	if err != nil {
		return nil, err
	}
	view, err := s.node.Tables(ctx, node.TableQuery{Name: r.name, Page: apitype.Page{After: page.After, Limit: page.Limit + 2}})
	if err != nil {
		return nil, err
	} else if len(view.Tables) == 0 {
		return nil, noTable(r.name)
	}
	found := apitype.KeyPage{Name: r.name, Entries: view.Tables[0].Entries}
	found.Keys, found.Next = fitPage(view.Keys, page.Limit, s.conn.MaxPayload(), func(key string) string { return key })
	return found, nil
}

func (s *API) listTables(ctx context.Context, r request) (any, error) {
	page, err := r.page()
	if err != nil {
		return nil, err
	}
	view, err := s.node.Tables(ctx, node.TableQuery{Page: page})
	var reply apitype.TablePage
	reply.Tables, reply.Next = fitPage(view.Tables, page.Limit, s.conn.MaxPayload(), func(t apitype.Table) string { return t.Name })
	return reply, err
}
