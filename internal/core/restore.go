package core

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/codec"
	"github.com/exmlql/exmlqld/internal/data/event"
	"github.com/exmlql/exmlqld/internal/data/state"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
	"github.com/exmlql/exmlqld/interval"
)

// The errors of Restore.
var (
	ErrDamagedSnapshot = errors.New("the snapshot is damaged")
	ErrNewerSnapshot   = errors.New("the snapshot was written by a newer release")
)

// Restore returns an engine that goes on where a snapshot was taken. Its limits are the snapshot's, not those of config.
func Restore(snapshot []byte, config Config) (*Engine, error) {
	r, err := openFrame(snapshot, snapshotMagic)
	if err != nil {
		return nil, err
	}
	e := New(config)
	r.Arena = &e.arena
	if failed := e.contain(func() { e.read(r) }); failed != nil {
		r.Fail(errors.New(failed.cause))
	}
	if !r.Done() {
		r.Fail(errors.New("it goes on past its end"))
	}
	if r.Err() != nil {
		return nil, fmt.Errorf("%w: %w", ErrDamagedSnapshot, r.Err())
	}
	return e, nil
}

// IsOfFirstFormat reports whether a snapshot was written by the first release.
func IsOfFirstFormat(snapshot []byte) bool {
	return bytes.HasPrefix(snapshot, []byte(snapshotMagic+"\x01"))
}

func openFrame(snapshot []byte, magic string) (*event.Decoder, error) {
	end := len(snapshot) - crc32.Size
	switch {
	case end <= len(magic) || !bytes.HasPrefix(snapshot, []byte(magic)):
		return nil, fmt.Errorf("%w: it does not begin as a snapshot does", ErrDamagedSnapshot)
	case crc32.Checksum(snapshot[:end], castagnoli) != binary.BigEndian.Uint32(snapshot[end:]):
		return nil, fmt.Errorf("%w: its checksum is wrong", ErrDamagedSnapshot)
	case snapshot[len(magic)] > snapshotFormat:
		return nil, fmt.Errorf("%w: it has format %d, and this one reads up to %d", ErrNewerSnapshot, snapshot[len(magic)], snapshotFormat)
	}
	return &event.Decoder{Reader: codec.NewReader(snapshot[len(magic)+1 : end]), Format: snapshot[len(magic)]}, nil
}

func (e *Engine) read(r *event.Decoder) {
	var limits Limits
	fields := limits.fields()
	count, _ := r.Index(len(fields) + 1)
	for _, limit := range fields[:min(count, len(fields))] {
		*limit = int(r.Uint())
	}
	e.SetLimits(limits)
	e.now = interval.Time(r.Int())
	for _, counter := range e.counters() {
		*counter = r.Uint()
	}
	if r.Format > 1 {
		e.stats.Controls = r.Uint()
		e.outage.read(r)
	}
	e.readTables(r)
	e.orphans.Decode(r)
	e.reclaim(e.orphans.Store(orphanClaims))
	subscriptions := subscriptionReader{Decoder: r, engine: e, compiler: exmlql.Compiler{Stored: true}}
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		subscriptions.read()
	}
	for _, s := range subscriptions.misfits {
		if r.Err() == nil {
			e.unshare(s)
			e.endInput()
		}
	}
	e.holdOverdue()
}

type subscriptionReader struct {
	*event.Decoder
	engine *Engine
	// compiler passes what was accepted once, even if the limits have been lowered since.
	compiler exmlql.Compiler
	stems    []*stem
	// misfits have shared a stem in an earlier release, and in this one need other rows than it makes.
	misfits []*subscription
}

func (r *subscriptionReader) compile(name string) *plan.Subscription {
	compiled, err := r.compiler.ParseOne(name, r.String())
	if err != nil {
		r.Fail(err)
		return nil
	}
	return (*plan.Handle)(compiled).Subscription()
}

func (r *subscriptionReader) read() {
	source, choose := r.compile(r.String()), noStem
	runs := r.Uint()
	if runs == runsOnStem {
		path, t := r.String(), r.readStem()
		choose = func(s *subscription) (*stem, *part) { return t, s.program.partAt(path) }
	}
	if r.Err() != nil {
		return
	}
	s := r.engine.install(source, choose)
	if runs == runsAway {
		r.engine.suspend(s)
	}
	if r.engine.readState(r.Decoder, s); s.graft != nil && s.account != nil {
		s.graft.stem.noteUser(s)
	}
	if s.graft != nil && s.graft.part.Text != s.graft.stem.part.Text {
		r.misfits = append(r.misfits, s)
	}
}

func (r *subscriptionReader) readStem() *stem {
	if number, _ := r.Index(len(r.stems) + 1); number < len(r.stems) {
		return r.stems[number]
	}
	source := r.compile("stem")
	if source == nil {
		return nil
	}
	t := r.engine.newStem(source, r.String())
	t.account.Decode(r.Decoder)
	r.stems = append(r.stems, t)
	return t
}

func noStem(*subscription) (*stem, *part) { return nil, nil }

func (e *Engine) readTables(r *event.Decoder) {
	accepted := xmlscan.Limits{Bytes: math.MaxInt32, Depth: math.MaxInt32, Attributes: math.MaxInt32, Expansion: math.MaxInt32}
	for range r.Count() {
		name := r.String()
		for range r.Count() {
			entry, err := e.put(name, r.String(), bytes.Clone(r.Blob()), &accepted)
			if err != nil {
				r.Fail(err)
				return
			}
			entry.Source.Base = r.Uint()
		}
	}
}

func (e *Engine) readState(r *event.Decoder, s *subscription) {
	s.results, s.setAside = r.Uint(), r.Uint()
	for i := range s.uses {
		s.uses[i].matchesBefore -= r.Uint()
	}
	if count := r.Uint(); count > 0 {
		s.faults = &faults{count: count, problem: r.String(), sample: bytes.Clone(r.Blob())}
		if r.Format > 1 {
			s.faults.reported = readQuota(r)
		}
	}
	if s.timeline != nil {
		s.timeline.read(r)
	}
	if !r.Bool() {
		return
	}
	if e.accountOf(s).Decode(r); s.program.claims != noStore {
		e.reclaim(s.account.Store(s.program.claims))
	}
}

// reclaim ties restored claims to their table entries.
func (e *Engine) reclaim(claims *state.Store) {
	for c := claims.Oldest(); c != nil; c = c.Newer() {
		claim(e.claimedEntry(c), c)
	}
}
