package partition

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/exmlql/exmlqld/internal/base/codec"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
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
	Position wire.Position   `json:"position"`
	Agenda   []step          `json:"agenda"`
	Confined map[string]bool `json:"confined"`
	Fatal    []fatalEntry    `json:"fatal,omitempty"`
}

// Snapshot returns all of the partition's state.
func (p *Partition) Snapshot() []byte {
	described := layout{
		Format: snapshotFormat, Foreseen: p.foreseen, Members: p.placer.members, Written: p.placer.written,
		NextID: p.nextID, Homes: map[string]int{}, Misplaced: p.misplaced,
	}
	for name, l := range p.homes {
		described.Homes[name] = l.ID
	}
	for _, l := range p.lanes {
		described.Lanes = append(described.Lanes, laneLayout{l.ID, l.priority, l.position, l.agenda, l.confined, l.fatal})
	}
	w := codec.Writer{Bytes: p.warmer.AppendSnapshot(nil)}
	text, _ := json.Marshal(described) // It is plain data.
	w.Blob(text)
	for _, l := range p.lanes {
		w.Blob(l.Engine().AppendSnapshot(nil))
	}
	return w.Bytes
}

// Hindmost returns the position of the lane that is furthest behind.
func (p *Partition) Hindmost() wire.Position {
	hindmost := p.lanes[0].position
	for _, l := range p.lanes {
		if l.position.Sequence < hindmost.Sequence {
			hindmost = l.position
		}
	}
	return hindmost
}

// Foremost returns the position of the lane that is furthest ahead, or else of a command that has been foreseen.
func (p *Partition) Foremost() wire.Position {
	foremost := wire.Position{Sequence: p.foreseen}
	for _, l := range p.lanes {
		if l.position.Sequence >= foremost.Sequence {
			foremost = l.position
		}
	}
	return foremost
}

// Rewind keeps the state, and goes on after an earlier entry. It is for a log that has lost its end.
func (p *Partition) Rewind(last uint64) {
	p.foreseen, p.warmer = min(p.foreseen, last), journal.Warmer{}
	for _, l := range p.lanes {
		if l.position.Sequence >= last {
			l.position = wire.Position{Sequence: last}
		}
		l.agenda = slices.DeleteFunc(l.agenda, func(s step) bool { return s.Sequence > last })
	}
}

// Restore returns a partition that goes on from a snapshot.
func Restore(share core.Share, snapshot []byte) (*Partition, error) {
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
	if err := p.placer.restore(described.Members, described.Written); err != nil {
		return nil, err
	}
	for _, d := range described.Lanes {
		l := p.newLane(d.Priority, d.Position)
		l.ID, l.agenda, l.confined, byID[d.ID] = d.ID, d.Agenda, d.Confined, l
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

func (d *Placer) restore(members map[string]*member, written map[string]bool) error {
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

// Seed returns the only partition of a system, from the snapshot that one machine had at a position.
func Seed(snapshot []byte, at wire.Position) (*Partition, error) {
	warmer, snapshot, err := journal.CutWarmer(snapshot)
	if err != nil {
		return nil, err
	}
	p := New(core.Share{Count: 1})
	p.warmer, p.foreseen, p.tied.position = warmer, at.Sequence, at
	if err := p.tied.restore(snapshot); err != nil {
		return nil, err
	}
	if err := p.placer.seed(p.tied.Engine()); err != nil {
		return nil, err
	}
	for name, m := range p.placer.members {
		if m.Kind != Tied {
			p.homes[name], p.misplaced[name] = p.tied, true
		}
	}
	return p, nil
}

func (d *Placer) seed(e *core.Engine) error {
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
