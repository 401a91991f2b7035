package stream

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/internal/base/wire"
)

const (
	// A Fetcher that reads ahead asks for at most aheadPacks, and about aheadBytes.
	aheadPacks, aheadBytes = 256, 1 << 20
	// replicaTimeout is how long any replica has to answer before the leader is asked.
	replicaTimeout = time.Second
)

// Stubs returns the stream with a stub for each document that is in a document log. Otherwise those are fetched.
func (s Stream) Stubs() Stream {
	s.keepsStubs = true
	return s
}

func (s Stream) complete(ctx context.Context, f *Fetcher, entry *wire.Message) error {
	if entry.Stub == nil || s.keepsStubs {
		return nil
	}
	return f.Complete(ctx, entry)
}

// Fetcher gets documents from the document logs. It is for one goroutine, and is quickest with stubs in the log's order.
type Fetcher struct {
	Conn *nats.Conn
	// ReadsAhead also fetches the packs that follow the one at hand.
	ReadsAhead bool
	partitions map[int]*fetched
}

// fetched is what a Fetcher has of one partition.
type fetched struct {
	open      wire.StoredPack
	documents []wire.Message
	// ahead has packs by their sequences.
	ahead map[uint64]wire.Message
}

// Complete puts a document in the place of its stub. It fails with ErrNoMessage if that has been trimmed or lost.
func (f *Fetcher) Complete(ctx context.Context, entry *wire.Message) error {
	stub := entry.Stub
	if f.partitions == nil {
		f.partitions = map[int]*fetched{}
	}
	at := f.partitions[stub.Pack.Partition]
	if at == nil {
		at = new(fetched)
		f.partitions[stub.Pack.Partition] = at
	}
	if at.open != *stub.Pack {
		pack, err := f.pack(ctx, at, stub.Pack)
		if err != nil && !errors.Is(err, ErrNoMessage) {
			return err
		}
		at.open = *stub.Pack
		at.documents, _ = wire.Unpack(at.documents[:0], pack.Data) // What cannot be read is lost.
	}
	if stub.Place < 0 || stub.Place >= len(at.documents) {
		return ErrNoMessage
	}
	document := &at.documents[stub.Place]
	entry.Header, entry.Data, entry.Stub = document.Header, document.Data, nil
	return nil
}

// pack takes only the leader's word that one is gone, as another replica may be behind.
func (f *Fetcher) pack(ctx context.Context, at *fetched, where *wire.StoredPack) (pack wire.Message, err error) {
	log := Stream{Conn: f.Conn, Name: wire.DocumentLog(where.Log)}
	isIt := func(m wire.Message) bool { return m.Header.Get(wire.Batch) == where.Batch }
	if !isIt(at.ahead[where.Sequence]) {
		at.ahead = f.fromAnyReplica(ctx, log, where)
	}
	if pack = at.ahead[where.Sequence]; isIt(pack) {
		delete(at.ahead, where.Sequence)
		return pack, nil
	}
	isFound, err := log.Confirm(ctx, func() (bool, error) {
		attempt, cancel := context.WithTimeout(ctx, hastyTimeout)
		defer cancel()
		if pack, err = log.Get(attempt, where.Sequence); errors.Is(err, ErrNoMessage) {
			state, err := log.State(attempt)
			return where.Sequence <= state.Last, err // It has been trimmed, which no later leader undoes.
		}
		return isIt(pack), err
	})
	if err == nil && (!isFound || !isIt(pack)) {
		return wire.Message{}, ErrNoMessage
	}
	return pack, err
}

type directGet struct {
	Seq      uint64 `json:"seq"`
	NextFor  string `json:"next_by_subj"`
	Batch    int    `json:"batch"`
	MaxBytes int    `json:"max_bytes"`
}

// fromAnyReplica returns what comes in time of a partition's packs from one on.
func (f *Fetcher) fromAnyReplica(ctx context.Context, log Stream, from *wire.StoredPack) map[uint64]wire.Message {
	ctx, cancel := context.WithTimeout(ctx, replicaTimeout)
	defer cancel()
	inbox, err := f.Conn.SubscribeSync(f.Conn.NewInbox())
	if err != nil {
		return nil
	}
	defer func() { _ = inbox.Unsubscribe() }() // It fails only if the connection is gone.
	request := directGet{
		Seq: from.Sequence, NextFor: wire.DocumentsSubject(from.Log, strconv.Itoa(from.Partition), "*"), Batch: 1, MaxBytes: aheadBytes,
	}
	if f.ReadsAhead {
		request.Batch = aheadPacks
	}
	packs := map[uint64]wire.Message{}
	for err = f.Conn.PublishRequest(log.subject("DIRECT.GET"), inbox.Subject, wire.JSON(request)); err == nil && len(packs) < request.Batch; {
		var msg *nats.Msg
		if msg, err = inbox.NextMsgWithContext(ctx); err != nil {
			break
		}
		var sequence uint64
		if sequence, err = strconv.ParseUint(msg.Header.Get(nats.JSSequence), 10, 64); err == nil { // The end of the answer has none.
			packs[sequence] = wire.Message{Header: wire.Header(msg.Header), Data: msg.Data}
		}
	}
	return packs
}
