package node

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/partition"
)

// stateCatchUpTime is how long a read of table state waits for the lanes, before it takes that as it stands.
const stateCatchUpTime = time.Second

// TableQuery asks for all tables or, with a Name, for one. With HasKey it asks for an entry too, and with a Limit for keys.
type TableQuery struct {
	Name   string `json:"name,omitempty"`
	Key    []byte `json:"key,omitempty"`
	HasKey bool   `json:"has_key,omitempty"`
	apitype.Page
}

// TableView answers a TableQuery. What does not exist is left out.
type TableView struct {
	Tables []apitype.Table `json:"tables"`
	Keys   []string        `json:"keys"`
	XML    []byte          `json:"xml"`
}

// HoldsState reports whether a subscription has ever been able to change a table or, with no name, any table.
func (n *Node) HoldsState(table string) (holds bool) {
	n.Look(func(d *journal.Directory) { holds = d.HoldsState(table) })
	return holds
}

// Tables reads tables. Those that subscriptions change are in the tied lane alone.
func (n *Node) Tables(ctx context.Context, q TableQuery) (view TableView, err error) {
	if n.HoldsState(q.Name) {
		return ask(ctx, n, partition.TiedPartition, askTables, question{Tables: q})
	}
	n.Look(func(d *journal.Directory) { view = q.read(d.Tables()) })
	return view, nil
}

func (o *owner) answerTables(ctx context.Context, q question) (TableView, error) {
	return look(ctx, o, q, stateCatchUpTime, func() (TableView, error) {
		if o.partition.Tied() == nil {
			return TableView{}, Refuse(http.StatusBadRequest, "this partition has no table state")
		}
		return q.Tables.read(o.partition.Tied().Engine()), nil
	})
}

func (q TableQuery) read(e *core.Engine) (view TableView) {
	for _, table := range e.Tables() {
		if table.Name == q.Name || q.Name == "" && table.Name > q.After && !strings.HasPrefix(table.Name, wire.LoadingPrefix) {
			view.Tables = append(view.Tables, apitype.Table{Name: table.Name, Entries: table.Entries})
		}
	}
	if q.HasKey {
		xml, _ := e.Entry(q.Name, string(q.Key))
		view.XML = slices.Clone(xml)
	} else if q.Name != "" && q.Limit > 0 {
		view.Keys = e.Keys(q.Name, q.After, q.Limit)
	}
	return view
}
