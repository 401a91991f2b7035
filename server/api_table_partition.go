package server

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/partition"
)

// stateCatchUpTime is how long a read of table state waits for the tied lane, before it takes that as it stands.
const stateCatchUpTime = time.Second

func (s *Server) tableReader(subject string) endpoint {
	if subject == wire.TableList {
		return s.listTables
	}
	return s.getTableOrEntry
}

// withStateTables reads tables. In a divided system, those that subscriptions change are in the tied lane alone.
func (s *Server) withStateTables(subject string) endpoint {
	return func(ctx context.Context, r request) (any, error) {
		if state, err := s.readState(ctx, subject, r); err != nil || state != nil {
			return state, err
		}
		return s.tableReader(subject)(ctx, r)
	}
}

// readState returns nil if the processor has the answer.
func (s *Server) readState(ctx context.Context, subject string, r request) (*json.RawMessage, error) {
	if !s.isDivided() {
		return nil, nil
	}
	q := question{Call: subject, Names: []string{r.name}, Key: []byte(r.key), HasKey: r.hasKey, Body: r.body}
	return ask[*json.RawMessage](ctx, s, partition.TiedPartition, askTables, q)
}

func (o *owner) tables(ctx context.Context, q question) (any, error) {
	p, asked := o.partition, time.Now()
	if len(q.Names) != 1 || p.Tied() == nil {
		return nil, refuse(http.StatusBadRequest, "this is no question about a table")
	}
	holdsState := func() bool { return p.Directory().HoldsState(q.Names[0]) }
	o.commands.raise()
	isHere, err := when(ctx, o, func() bool {
		return p.Foreseen() >= q.At && (!holdsState() || p.Tied().Position().Sequence >= q.At || time.Since(asked) > stateCatchUpTime)
	}, holdsState)
	if err != nil || !isHere {
		return nil, err
	}
	return o.tableReader(q.Call)(ctx, request{name: q.Names[0], key: string(q.Key), hasKey: q.HasKey, body: q.Body, tables: o})
}

func inspectTables[T any](ctx context.Context, s *Server, r request, look func(*core.Engine) T) (T, error) {
	if o := r.tables; o != nil {
		return when(ctx, o, func() bool { return true }, func() T { return look(o.partition.Tied().Engine()) })
	}
	return inspect(ctx, s.processor, look)
}

// tableCommand is command for a table. For table state, the outcome says what the tied lane had just before.
func (s *Server) tableCommand(ctx context.Context, r request, record journal.Record, missing error) (client.Change, error) {
	state, err := s.readState(ctx, wire.TableGet, request{name: r.name, key: r.key, hasKey: record.Kind != journal.DeleteTable})
	refusal, isRefused := errors.AsType[*client.Error](err)
	switch {
	case err == nil && state == nil:
		return s.command(ctx, record, missing)
	case err != nil && !isRefused:
		return client.Change{}, err
	}
	change, err := s.command(ctx, record, nil)
	switch existed := !isRefused || refusal.Code != http.StatusNotFound; {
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
