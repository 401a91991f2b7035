package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/node/sitenet"
	"github.com/exmlql/exmlqld/internal/partition"
)

// This file and migrate_site.go are all that know how a server of format 1 kept its state. The log and the results need no migration.
//
// A plain server had the snapshots of one engine. A divided one had those too, without any matches, and also a seed,
// the snapshots of its partitions, and commits among its results. A site had a snapshot in an object store.
const (
	engineSeries1, seedSeries1, partitionSeries1 = "0", "seed", "partition"
	siteBucket1, siteObject1                     = "EXMLQL_SITE_STATE", "snapshot"
	// SiteStream1 is the stream of that store, which old backups have.
	SiteStream1 = "OBJ_" + siteBucket1
)

type division1 struct {
	Partitions int              `json:"partitions"`
	Seed       durable.Manifest `json:"seed"`
	IsReshared bool             `json:"reshared"`
}

// A commit1 says that all results up to the log entry Needs are stored, and that any later ones are after Since.
type commit1 struct {
	Needs uint64 `json:"needs"`
	Since uint64 `json:"since"`
}

// migrate brings the state stream to the present format. A new system is one of format 1 that has stored nothing.
//
// The new snapshots are stored beside the old ones, and then the system's record, which a release of format 1
// refuses. Only then do the old ones go. So after a kill at any point, the next start goes on with what is missing.
func (n *Node) migrate(ctx context.Context) error {
	if !n.system.isCurrentFormat() {
		m := migration{link: n.link, report: n.losses}
		next, err := m.run(ctx, n.system.stored)
		if err != nil {
			return err
		}
		if log, err := n.log.State(ctx); err != nil {
			return err
		} else if log.Last == 0 && n.system.Partitions == 0 && n.config.Partitions > 0 {
			next = n.config.fixedSystem()
		}
		next.IsFixed = next.IsFixed || n.system.Partitions > 0 && n.config.MustJoin && n.config.Partitions == 0
		if err := n.replaceSystem(ctx, next); err != nil {
			return err
		}
	}
	for _, name := range []string{engineSeries1, seedSeries1, partitionSeries1} {
		if err := n.link.Series(name).Delete(ctx); err != nil {
			return err
		}
	}
	if n.config.Site == nil {
		return nil
	}
	if err := n.link.JS.DeleteObjectStore(ctx, siteBucket1); !errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}
	return nil
}

type migration struct {
	link   *durable.Link
	report durable.Reporter
	// stateTables are those that subscriptions have been able to change.
	stateTables []string
}

// A conversion makes a snapshot of the present format from one of format 1.
type conversion func(snapshot []byte, at wire.Position) ([]byte, error)

func (m *migration) run(ctx context.Context, record wire.Message) (next system, err error) {
	var d division1
	if record.Sequence == 0 {
		next.Partitions = 1
		err = m.copySeries(ctx, engineSeries1, partitionSeries(core.Share{Count: 1}), nil, m.seeding(core.Share{Count: 1}))
	} else if err = json.Unmarshal(record.Data, &d); err == nil {
		next = system{Partitions: d.Partitions, IsFixed: d.Partitions > 1, Origins: make([]durable.Manifest, d.Partitions)}
		for index := 0; index < d.Partitions && err == nil; index++ {
			next.Origins[index], err = m.copyPartition(ctx, d, core.Share{Index: index, Count: d.Partitions})
		}
	}
	if err != nil {
		return next, err
	}
	if err := m.copySeries(ctx, engineSeries1, directorySeries, nil, m.directory); err != nil {
		return next, err
	}
	return next, m.copySite(ctx)
}

func (m *migration) copyPartition(ctx context.Context, d division1, share core.Share) (origin durable.Manifest, err error) {
	c := commit1{Needs: d.Seed.Log.Sequence}
	_, err = m.link.Stream(wire.OutStream).LastValue(ctx, fmt.Sprint(wire.CommitPrefix, share.Index), &c)
	if err != nil && !errors.Is(err, stream.ErrNoMessage) {
		return origin, err
	}
	origin = durable.Manifest{Log: wire.Position{Sequence: c.Needs}, Since: c.Since}
	from, to := fmt.Sprint(partitionSeries1, ".", share.Index), partitionSeries(share)
	own, err := m.link.Series(from).Manifests(ctx)
	if err == nil && len(own) < 2 && !d.IsReshared {
		err = m.copySeries(ctx, seedSeries1, to, &origin, m.seeding(share))
	}
	if err != nil {
		return origin, err
	}
	return origin, m.copySeries(ctx, from, to, &origin, func(snapshot []byte, _ wire.Position) ([]byte, error) {
		p, err := partition.Restore(share, snapshot)
		if err != nil {
			return nil, err
		}
		p.CountMatchesOnce()
		m.stateTables = append(m.stateTables, p.Placer().StateTables()...)
		return p.Snapshot(), nil
	})
}

func (m *migration) seeding(share core.Share) conversion {
	return func(snapshot []byte, at wire.Position) ([]byte, error) {
		p, err := partition.Seed(snapshot, at)
		if err == nil && share.Count > 1 {
			err = p.Reshare(share)
		}
		if err != nil {
			return nil, err
		}
		m.stateTables = append(m.stateTables, p.Placer().StateTables()...)
		return p.Snapshot(), nil
	}
}

func (m *migration) directory(snapshot []byte, at wire.Position) ([]byte, error) {
	machine, err := journal.RestoreMachine(snapshot, core.Config{})
	if err != nil {
		return nil, err
	}
	d, err := machine.Directory(at, m.stateTables)
	if err != nil {
		return nil, err
	}
	return d.Snapshot(), nil
}

// copySeries passes over what an earlier try has stored. Without an origin, the results are in the log's order.
func (m *migration) copySeries(ctx context.Context, from, to string, origin *durable.Manifest, convert conversion) error {
	old, series := m.link.Series(from), m.link.Series(to)
	manifests, err := old.Manifests(ctx)
	if err != nil {
		return err
	}
	newest, err := series.Extend(ctx)
	if err != nil {
		return err
	}
	for _, manifest := range slices.Backward(manifests) {
		snapshot, err := old.Load(ctx, manifest)
		if err == nil {
			snapshot, err = convert(snapshot, manifest.Log)
		}
		manifest.Since = manifest.Out
		if origin != nil {
			manifest.Since = origin.Since
		}
		if errors.Is(err, core.ErrDamagedSnapshot) {
			m.report.Damage(err)
			continue
		}
		if err == nil && (len(newest.Chunks) == 0 || manifest.Log.Sequence >= newest.Log.Sequence) {
			_, err = series.Add(ctx, manifest, snapshot)
		}
		if errors.Is(err, durable.ErrOvertaken) {
			return fmt.Errorf("another node is at it, and is %w done", durable.ErrNotYet)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (m *migration) copySite(ctx context.Context) error {
	if isSite, err := m.link.Stream(SiteStream1).Exists(ctx); !isSite {
		return err
	}
	store, err := m.link.JS.ObjectStore(ctx, siteBucket1)
	if err != nil {
		return err
	}
	snapshot, err := store.GetBytes(ctx, siteObject1)
	if errors.Is(err, jetstream.ErrObjectNotFound) {
		return nil
	} else if err != nil {
		return fmt.Errorf("the site's snapshot: %w", err)
	}
	snapshot, at, err := convertSite(snapshot)
	if err == nil {
		_, err = m.link.Series(sitenet.Series).Save(ctx, durable.Manifest{Log: at}, snapshot)
	}
	return err
}
