package partition

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/exmlql/exmlqld/internal/base/codec"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/stream"
)

// A snapshot is any warm start under way, a layout in JSON, and then the snapshot of each lane's engine.
const snapshotFormat = 1

type layout struct {
	Format    int                `json:"format"`
	Foreseen  uint64             `json:"foreseen"`
	Members   map[string]*member `json:"members"`
	Written   map[string]bool    `json:"written"`
	Lanes     []laneLayout       `json:"lanes"`
	NextID    int                `json:"next_id"`
	Homes     map[string]int     `json:"homes"`
	Misplaced map[string]bool    `json:"misplaced"`
}

type laneLayout struct {
	ID       int             `json:"id"`
	Priority int             `json:"priority"`
	Position stream.Position `json:"position"`
	Agenda   []step          `json:"agenda"`
	Confined map[string]bool `json:"confined"`
	Fatal    []fatalEntry    `json:"fatal,omitempty"`
}

// Snapshot returns all of the partition's state, and the cursors of the lanes whose messages are stored beyond it.
func (p *Partition) Snapshot() (snapshot []byte, ahead map[int]Cursor) {
	described := layout{
		Format: snapshotFormat, Foreseen: p.foreseen, Members: p.directory.members, Written: p.directory.written,
		NextID: p.nextID, Homes: map[string]int{}, Misplaced: p.misplaced,
	}
	for name, l := range p.homes {
		described.Homes[name] = l.ID
	}
	ahead = map[int]Cursor{}
	for _, l := range p.lanes {
		described.Lanes = append(described.Lanes, laneLayout{l.ID, l.priority, l.position, l.agenda, l.confined, l.fatal})
		if l.isMuted() {
			ahead[l.ID] = l.stored
		}
	}
	w := codec.Writer{Bytes: p.warmer.AppendSnapshot(nil)}
	text, _ := json.Marshal(described) // It is plain data.
	w.Blob(text)
	for _, l := range p.lanes {
		w.Blob(l.Engine().AppendSnapshot(nil))
	}
	return w.Bytes, ahead
}

// Hindmost returns the position of the lane that is furthest behind.
func (p *Partition) Hindmost() stream.Position {
	hindmost := p.lanes[0].position
	for _, l := range p.lanes {
		if l.position.Sequence < hindmost.Sequence {
			hindmost = l.position
		}
	}
	return hindmost
}

// Restore returns a partition that goes on from a snapshot, and sends only what lies after the cursors.
func Restore(share core.Share, snapshot []byte, stored map[int]Cursor) (*Partition, error) {
	warmer, snapshot, err := journal.CutWarmer(snapshot)
	if err != nil {
		return nil, err
	}
	r := codec.NewReader(snapshot)
	var described layout
	if err := errors.Join(json.Unmarshal(r.Blob(), &described), r.Err()); err != nil {
		return nil, fmt.Errorf("%w: %w", core.ErrDamagedSnapshot, err)
	} else if described.Format != snapshotFormat {
		return nil, core.ErrNewerSnapshot
	}
	p, byID := newPartition(share), map[int]*Lane{}
	if err := p.directory.restore(described.Members, described.Written); err != nil {
		return nil, err
	}
	for _, d := range described.Lanes {
		l := p.newLane(d.Priority, d.Position)
		l.ID, l.agenda, l.confined, l.stored, byID[d.ID] = d.ID, d.Agenda, d.Confined, stored[d.ID], l
		l.fatal = d.Fatal
		if err := l.restore(r.Blob()); err != nil {
			return nil, err
		}
		l.confineAgain()
	}
	for name, id := range described.Homes {
		p.homes[name] = byID[id]
	}
	if share.Index == TiedPartition {
		p.tied = p.lanes[0]
	}
	p.warmer, p.foreseen, p.nextID, p.misplaced = warmer, described.Foreseen, described.NextID, described.Misplaced
	return p, nil
}

func (l *Lane) restore(snapshot []byte) (err error) {
	l.machine, err = journal.RestoreMachine(snapshot, l.config())
	return err
}

func (d *Directory) restore(members map[string]*member, written map[string]bool) error {
	d.written = written
	for _, name := range sortedKeys(members) {
		m := members[name]
		d.list(name, m)
		for _, sender := range m.Senders {
			d.heard[sender]++
		}
		if m.Text == "" {
			continue
		}
		compiled, err := d.compiler.ParseOne(name, m.Text)
		if err == nil {
			err = d.cycles.Add(compiled)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Seed returns a partition with its part of a single machine's snapshot, which was taken at a position.
func Seed(share core.Share, snapshot []byte, at stream.Position) (*Partition, error) {
	warmer, snapshot, err := journal.CutWarmer(snapshot)
	if err != nil {
		return nil, err
	}
	p := newPartition(share)
	if share.Index == TiedPartition {
		p.tied = p.newLane(0, at)
	}
	free := p.newLane(0, at)
	for _, l := range p.lanes {
		if err := l.restore(snapshot); err != nil {
			return nil, err
		}
	}
	p.warmer, p.foreseen = warmer, at.Sequence
	if err := p.directory.seed(free.Engine()); err != nil {
		return nil, err
	}
	for _, name := range sortedKeys(p.directory.members) {
		m := p.directory.members[name]
		if p.tied != nil && m.Kind != Tied {
			p.tied.drop(name)
		}
		if m.Kind == Tied || !m.isIn(share.Index) {
			free.drop(name)
			continue
		}
		p.homes[name], p.misplaced[name] = free, true
		if m.Kind == Split && share.Count > 1 {
			free.confine(name)
			free.Engine().Shed(name)
		}
	}
	return p, nil
}

func (d *Directory) seed(e *core.Engine) error {
	for _, table := range e.ClaimedTables() {
		d.written[table] = true
	}
	for _, name := range e.Subscriptions("", math.MaxInt32) {
		status, _ := e.Status(name)
		if err := d.Put(name, status.Text); err != nil {
			return err
		}
	}
	return nil
}
