package partition

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"

	"github.com/exmlql/exmlqld/internal/base/codec"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
)

// A snapshot is any warm start under way, a layout in JSON, the lists that grow with the subscriptions, and then the
// snapshot of each lane's engine, in pieces. Format 1 had the lists in the layout, and each engine in one piece.
const snapshotFormat = 2

type layout struct {
	Format    int                     `json:"format"`
	Foreseen  uint64                  `json:"foreseen"`
	Members   map[string]storedMember `json:"members"`
	Written   map[string]bool         `json:"written"`
	Lanes     []laneLayout            `json:"lanes"`
	NextID    int                     `json:"next_id"`
	Homes     map[string]int          `json:"homes"`
	Misplaced map[string]bool         `json:"misplaced"`
	Batches   map[uint64][]byte       `json:"batches,omitempty"`
}

type storedMember struct {
	member
	Digest []byte `json:"digest"`
}

type laneLayout struct {
	ID       int             `json:"id"`
	Priority int             `json:"priority"`
	Position wire.Position   `json:"position"`
	Agenda   []step          `json:"agenda"`
	Confined map[string]bool `json:"confined"`
	Fatal    []fatalEntry    `json:"fatal,omitempty"`
}

// CanCapture reports whether all lanes are between two entries.
func (p *Partition) CanCapture() bool { return !slices.ContainsFunc(p.lanes, (*Lane).IsAmid) }

// A Capture is a snapshot that another goroutine can write while the partition goes on. It must be closed.
type Capture struct {
	head     []byte
	members  map[string]listing
	homes    map[string]*Lane
	confined []map[string]bool
	engines  []*core.Capture
}

// Capture returns all of the partition's state.
func (p *Partition) Capture() *Capture {
	c := &Capture{members: maps.Clone(p.placer.listings), homes: maps.Clone(p.homes)}
	described := layout{Format: snapshotFormat, Foreseen: p.foreseen, Written: p.placer.written, NextID: p.nextID, Misplaced: p.misplaced}
	described.Batches = map[uint64][]byte{}
	for sequence, batch := range p.batches {
		described.Batches[sequence] = batch.Snapshot()
	}
	for _, l := range p.lanes {
		described.Lanes = append(described.Lanes, laneLayout{l.ID, l.priority, l.position, l.agenda, nil, l.fatal})
		c.confined, c.engines = append(c.confined, maps.Clone(l.confined)), append(c.engines, l.Engine().Capture())
	}
	w := codec.Writer{Bytes: p.warmer.AppendSnapshot(nil)}
	text, _ := json.Marshal(described) // It is plain data.
	w.Blob(text)
	c.head = w.Bytes
	return c
}

// Snapshot returns what a capture writes.
func (p *Partition) Snapshot() []byte {
	c := p.Capture()
	defer c.Close()
	var all bytes.Buffer
	_ = c.Write(&all) // A buffer takes all.
	return all.Bytes()
}

// Write writes the snapshot. The order within its lists means nothing.
func (c *Capture) Write(to io.Writer) error {
	out := bufio.NewWriter(to) // It keeps the first error.
	w := &codec.Writer{Bytes: slices.Clone(c.head)}
	spill := func() {
		_, _ = out.Write(w.Bytes)
		w.Bytes = w.Bytes[:0]
	}
	w.Count(len(c.members))
	for name, m := range c.members {
		w.String(name)
		m.write(w)
		spill()
	}
	w.Count(len(c.homes))
	for name, l := range c.homes {
		w.String(name)
		w.Count(l.ID)
		spill()
	}
	for i, engine := range c.engines {
		w.Count(len(c.confined[i]))
		for name := range c.confined[i] {
			w.String(name)
			spill()
		}
		spill()
		if _, err := engine.WriteTo(pieces{out}); err != nil {
			return err
		}
		w.Blob(nil)
	}
	spill()
	return out.Flush()
}

// Close ends the capture.
func (c *Capture) Close() {
	for _, engine := range c.engines {
		engine.Close()
	}
}

// pieces writes a blob for each write, as the length of the whole is not known. An empty one ends them.
type pieces struct{ *bufio.Writer }

func (p pieces) Write(piece []byte) (int, error) {
	if len(piece) > 0 {
		_, _ = p.Writer.Write(binary.AppendUvarint(nil, uint64(len(piece))))
	}
	return p.Writer.Write(piece)
}

func readPieces(r *codec.Reader) []byte {
	var all [][]byte
	for piece := r.Blob(); len(piece) > 0; piece = r.Blob() {
		all = append(all, piece)
	}
	return slices.Concat(all...)
}

func (m listing) write(w *codec.Writer) {
	for _, text := range [...]string{string(m.Kind), m.Key, m.Why, m.Text} {
		w.String(text)
	}
	w.Count(m.Partition)
	w.Int(int64(m.Priority))
	w.Blob(m.digest[:])
	for _, list := range [...][]string{m.Senders, m.Tables} {
		w.Count(len(list))
		for _, name := range list {
			w.String(name)
		}
	}
}

func readMember(r *codec.Reader) (m storedMember) {
	m.Kind, m.Key, m.Why, m.Text = Kind(r.String()), r.String(), r.String(), r.String()
	m.Partition, m.Priority, m.Digest = int(r.Uint()), int(r.Int()), r.Blob()
	for _, list := range [...]*[]string{&m.Senders, &m.Tables} {
		for range r.Count() {
			*list = append(*list, r.String())
		}
	}
	return m
}

// readRest completes a layout, and returns the snapshots of its lanes' engines.
func (d *layout) readRest(r *codec.Reader) (engines [][]byte) {
	if d.Format == 1 {
		for range d.Lanes {
			engines = append(engines, r.Blob())
		}
		return engines
	}
	d.Members, d.Homes = map[string]storedMember{}, map[string]int{}
	for range r.Count() {
		name := r.String()
		d.Members[name] = readMember(r)
	}
	for range r.Count() {
		name := r.String()
		d.Homes[name] = int(r.Uint())
	}
	for i := range d.Lanes {
		d.Lanes[i].Confined = map[string]bool{}
		for range r.Count() {
			d.Lanes[i].Confined[r.String()] = true
		}
		engines = append(engines, readPieces(r))
	}
	return engines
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
	maps.DeleteFunc(p.batches, func(sequence uint64, _ *journal.Batch) bool { return sequence > last })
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
	} else if described.Format > snapshotFormat {
		return nil, core.ErrNewerSnapshot
	}
	engines := described.readRest(r)
	if r.Err() != nil {
		return nil, fmt.Errorf("%w: %w", core.ErrDamagedSnapshot, r.Err())
	}
	p, byID := newPartition(share), map[int]*Lane{}
	if err := p.placer.restore(described.Members, described.Written); err != nil {
		return nil, err
	}
	for i, d := range described.Lanes {
		l := p.newLane(d.Priority, d.Position)
		l.ID, l.agenda, l.confined, byID[d.ID] = d.ID, d.Agenda, d.Confined, l
		l.fatal = d.Fatal
		if err := l.restore(engines[i]); err != nil {
			return nil, err
		}
		l.confineAgain()
	}
	for sequence, batch := range described.Batches {
		p.batches[sequence] = journal.RestoreBatch(batch)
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

func (d *Placer) restore(stored map[string]storedMember, written map[string]bool) error {
	d.written = written
	for _, name := range sortedKeys(stored) {
		m := stored[name].member
		var text digest
		copy(text[:], stored[name].Digest)
		d.list(name, &m, text)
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
	for name, m := range p.placer.listings {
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
