package node

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/internal/base/codec"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/durable/task"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/partition"
)

// With document logs, the owner of a document's home partition matches it, and tells the others whom it concerns.
//
// A route follows from the log alone, and only saves work. So it is neither stored nor waited for long:
// a lane that gets none reads the document itself, and comes to the same results.
const (
	routesVerb  = "routes"
	earlyHeader = "Exmlql-Early"
	// keptRoutes is how far a lane can be behind and still be told.
	keptRoutes = 1 << 20
	// routePatience is how long a home's reader may stand still before what it is asked about.
	routePatience = 500 * time.Millisecond
)

// routes are the latest that a reader has found. They are under its lock.
type routes struct{ ring []knownRoute }

type knownRoute struct {
	sequence uint64
	route    core.Route
	home     uint8
}

func (r *routes) note(sequence uint64, home int, route core.Route) {
	if route == (core.Route{}) {
		return
	}
	if r.ring == nil {
		r.ring = make([]knownRoute, keptRoutes)
	}
	r.ring[sequence%keptRoutes] = knownRoute{sequence, route, uint8(home)}
}

// A routeQuery is about the entries from First through Last. Those that concern a partition may come along.
type routeQuery struct {
	First     uint64 `json:"first"`
	Last      uint64 `json:"last"`
	Partition int    `json:"partition"`
	// WantsDocuments is false for a lane that reads only the documents with no route.
	WantsDocuments bool `json:"documents,omitempty"`
}

// answerRoutes gives the sequence and the route of each document of a home, and then a pack with it or with nothing.
// A reader that is still on its way there is to be asked again.
func (r *reader) answerRoutes(ctx context.Context, home int, q routeQuery) (answer []byte, isEarly bool) {
	ctx, cancel := context.WithTimeout(ctx, routePatience)
	defer cancel()
	before := r.sequence.Load()
	r.await(ctx, q.Last)
	if now := r.sequence.Load(); before < now && now < q.Last {
		return nil, true
	}
	var found []knownRoute
	r.look(func(*journal.Directory) {
		for sequence := q.First; sequence <= q.Last && sequence-q.First < mostAhead && r.routes.ring != nil; sequence++ {
			if known := r.routes.ring[sequence%keptRoutes]; known.sequence == sequence && int(known.home) == home {
				found = append(found, known)
			}
		}
	})
	var w codec.Writer
	var pack wire.Packer
	var entry journal.Entry
	room := r.link.ReplyRoom() - 16*len(found)
	for _, known := range found {
		pack.Reset()
		if q.WantsDocuments && !known.route.Spares(q.Partition) {
			isKept, _ := r.feed.Get(known.sequence, &entry)
			if d := entry.Stored(); isKept && wire.PackedSize(d.Subject, d.Header, d.Data) < room-len(w.Bytes) {
				pack.Add(d.Subject, d.Header, d.Data)
			}
		}
		w.Uint(known.sequence - q.First)
		w.Uint(uint64(known.route.Bits()))
		w.Blob(pack.Bytes())
	}
	return w.Bytes, false
}

// await returns once the reader has had an entry, or ctx ends.
func (r *reader) await(ctx context.Context, sequence uint64) {
	if r.sequence.Load() >= sequence {
		return
	}
	arrived := task.NewSignal()
	defer r.feed.Listen(durable.Listener{Entry: arrived, Command: arrived})()
	for err := error(nil); err == nil && r.sequence.Load() < sequence; {
		_, err = task.Receive(ctx, arrived)
	}
}

// askHomes gives a run of entries the routes, and the documents, that their homes have.
func (o *owner) askHomes(ctx context.Context, run []step, appetite partition.Appetite) {
	queries := map[int]routeQuery{}
	for i := range run {
		if stub := run[i].Stub(); stub != nil && run[i].Route == (core.Route{}) {
			first := cmp.Or(queries[stub.Pack.Partition].First, run[i].Sequence)
			queries[stub.Pack.Partition] = routeQuery{first, run[i].Sequence, appetite.Partition, appetite.Routed}
		}
	}
	var all sync.WaitGroup
	var mu sync.Mutex
	for home, q := range queries {
		all.Go(func() {
			answer, isEarly := o.askHome(ctx, home, q)
			for isEarly && ctx.Err() == nil {
				answer, isEarly = o.askHome(ctx, home, q)
			}
			mu.Lock()
			defer mu.Unlock()
			o.takeRoutes(run, q.First, codec.NewReader(answer))
		})
	}
	all.Wait()
}

// askHome returns nothing if the home has no owner, or that does not answer.
func (o *owner) askHome(ctx context.Context, home int, q routeQuery) (routes []byte, isEarly bool) {
	r := o.roster
	if !r.link.IsShared || r.reader.held.Load()>>home&1 != 0 {
		return r.reader.answerRoutes(ctx, home, q)
	}
	ctx, cancel := context.WithTimeout(ctx, durable.AttemptTimeout)
	defer cancel()
	answer, err := r.link.Conn.RequestMsgWithContext(ctx, stream.Msg(stream.ValueMessage(questionSubject(home, routesVerb), question{Routes: q})))
	if err != nil || answer.Header.Get(wire.Format) == "" {
		return nil, false
	}
	return answer.Data, answer.Header.Get(earlyHeader) != ""
}

func (o *owner) takeRoutes(run []step, first uint64, r *codec.Reader) {
	for !r.Done() {
		place, route, pack := first+r.Uint()-run[0].Sequence, core.RouteOf(uint32(r.Uint())), r.Blob()
		if r.Err() != nil || place >= uint64(len(run)) || run[place].Stub() == nil {
			continue
		}
		s := &run[place]
		s.Route = route
		if documents, err := wire.Unpack(nil, pack); err == nil && len(documents) == 1 {
			documents[0].Position = s.Position
			o.complete(s, documents[0])
		}
	}
}

func (o *owner) respondWithRoutes(msg *nats.Msg, q routeQuery) {
	routes, isEarly := o.roster.reader.answerRoutes(o.life, o.share.Index, q)
	answer := wire.OwnMessage(msg.Reply, routes)
	if isEarly {
		answer.Header.Set(earlyHeader, "1")
	}
	_ = msg.RespondMsg(stream.Msg(answer)) // The asker then reads the documents itself.
}
