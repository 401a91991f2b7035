package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/base/words"
	"github.com/exmlql/exmlqld/internal/connect"
	"github.com/exmlql/exmlqld/internal/connect/result"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/durable/task"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/node"
)

const (
	// idleTime is how often a sink with nothing to do stores its cursor, which says that it is still wanted.
	idleTime = time.Minute
	// After manyRefusals in a row the settings are the likelier cause, so the sink slows down.
	manyRefusals = 20
)

// A run is a sink from one start to its next error.
type run struct {
	*sink
	session session
	cursor  node.SinkCursor
	encoder result.Encoder
	lag     uint64
	pause   connect.Backoff
}

func (k *sink) Run(ctx context.Context, env *connect.Env) (err error) {
	if !task.Sleep(ctx, time.Until(k.notBefore)) {
		return nil
	}
	k.env = env
	r := &run{sink: k, encoder: result.Encoder{Format: k.format}}
	reader, err := r.begin(ctx)
	if r.session != nil {
		defer r.session.close()
	}
	if err != nil {
		return err
	}
	defer reader.Close()
	defer context.AfterFunc(ctx, reader.Close)()
	for err == nil {
		err = r.step(ctx, reader)
	}
	if asked, ok := errors.AsType[delay](err); ok {
		k.notBefore = asked.until
	}
	return err
}

func (r *run) begin(ctx context.Context) (reader *result.Reader, err error) {
	link := r.env.Link
	if r.cursor, err = r.sink.cursor(ctx, link); err != nil {
		return nil, err
	}
	mayHaveLost := !r.cursor.Released.IsZero() && r.cursor.Released.Before(time.Now())
	r.cursor.Filters, r.cursor.Members, r.cursor.Released = r.filters(), r.members, time.Time{}
	if err := r.seek(ctx, r.cursor.After, mayHaveLost); err != nil {
		return nil, err
	}
	opening, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	session, err := r.target.open(opening)
	if err != nil {
		return nil, err
	}
	r.session = session
	if own, ok := session.(transactional); ok {
		start := r.cursor.After
		if r.fromOldest {
			start = wire.Position{}
		}
		after, err := own.resume(opening, r.cursor.Instance, start)
		if err == nil && !after.Equal(r.cursor.After) {
			err = r.seek(ctx, after, after.Sequence > 0 && after.Time.Before(r.cursor.After.Time)) // The database has gone back.
		}
		if err != nil {
			return nil, err
		}
	}
	if r.lag == 0 {
		r.report()
	}
	return result.Read(ctx, link.Conn, r.cursor.After.Sequence+1, r.cursor.Filters)
}

// seek moves the cursor to where a position is in the stream as it is now, and counts what follows.
func (r *run) seek(ctx context.Context, after wire.Position, mayHaveLost bool) error {
	link := r.env.Link
	out := link.Stream(wire.OutStream)
	first, err := result.Resume(ctx, out, after)
	if err != nil {
		return err
	}
	if r.cursor.After = after; first != after.Sequence+1 {
		r.cursor.After = wire.Position{Sequence: first - 1}
	}
	state, err := out.State(ctx)
	if err == nil && mayHaveLost && state.First > first {
		loss := fmt.Sprintf("the sink %s goes on from result %d, but results before %d are no longer kept", r.name, first, state.First)
		err = r.env.Node.Log().Append(ctx, journal.Record{Kind: journal.Loss, Body: []byte(loss)})
		r.env.SetAside(errors.New(loss))
	}
	if err = cmp.Or(err, r.cursor.Save(ctx, link)); err != nil {
		return err
	}
	r.lag, err = result.Count(ctx, link.Conn, first, r.cursor.Filters)
	r.env.Lag(r.lag)
	r.env.Position(r.position())
	return err
}

func (r *run) position() string { return fmt.Sprintf("result %d", r.cursor.After.Sequence) }

func (r *run) report() {
	position := r.position()
	if r.lag == 0 {
		r.env.Node.Look(func(d *journal.Directory) {
			for _, from := range r.from {
				name, _, _ := strings.Cut(from, ".")
				if _, exists := d.Text(name); !exists && name != ">" {
					position += "; there is no subscription " + name
				}
			}
		})
	}
	r.env.Progress(position, r.lag)
}

func (r *run) step(ctx context.Context, reader *result.Reader) error {
	waiting, cancel := context.WithTimeout(ctx, idleTime)
	defer cancel()
	batch, err := reader.Next(waiting, r.batch)
	if errors.Is(err, context.DeadlineExceeded) {
		r.lag = 0
		return r.advance(ctx, r.cursor.After, 0)
	} else if err != nil {
		return err
	}
	r.lag = reader.Pending + uint64(len(batch))
	r.env.Lag(r.lag)
	var members map[uint64]wire.Message
	if r.members {
		if members, err = readMembers(ctx, r.env.Link, batch); err != nil {
			return err
		}
	}
	items := make([]item, 0, len(batch))
	for _, next := range batch {
		if id, _ := wire.ParseIdentity(next.ID()); r.cursor.ReusedFrom > 0 && id.Cause >= r.cursor.ReusedFrom {
			next.Key += "@" + strconv.FormatInt(next.Clock().UnixNano(), 10)
		}
		body, unfit := r.encoder.Encode(next)
		if unfit == nil {
			items = append(items, item{next, body, members})
			continue
		}
		if err := r.deliver(ctx, items); err != nil {
			return err
		}
		if err := r.setAside(ctx, next, unfit); err != nil {
			return err
		}
		items = nil
	}
	return r.deliver(ctx, items)
}

// deliver finds the result that is to blame for a refusal by sending smaller and smaller batches.
func (r *run) deliver(ctx context.Context, items []item) error {
	for most := len(items); len(items) > 0; {
		sent := items[:min(most, len(items))]
		n, failure := r.send(ctx, sent)
		if n > 0 {
			r.refusals = 0
			r.pause.Reset()
			r.env.Moved(n)
			r.noteLostMembers(sent[:n])
			if err := r.advance(ctx, sent[n-1].Position, n); err != nil {
				return err
			}
		}
		items = items[n:]
		switch _, isRefusal := errors.AsType[refusal](failure); {
		case failure == nil:
			most = min(2*most, len(items))
		case !isRefusal:
			return failure
		case len(sent) > 1:
			most = len(sent) / 2
		default:
			if err := r.setAside(ctx, sent[0].Result, failure); err != nil {
				return err
			}
			items = items[1:]
		}
	}
	return nil
}

func (r *run) send(ctx context.Context, items []item) (int, error) {
	sending, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	n, err := r.session.send(sending, items)
	if err != nil && errors.Is(sending.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("no answer within the timeout of %v", r.timeout)
	}
	return n, err
}

// advance stores the cursor even while the server stops, so that a stop in good order sends nothing twice.
func (r *run) advance(ctx context.Context, to wire.Position, results int) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), durable.AttemptTimeout)
	defer cancel()
	r.cursor.After, r.lag = to, r.lag-min(r.lag, uint64(results))
	if err := r.cursor.Save(ctx, r.env.Link); err != nil {
		return fmt.Errorf("storing the cursor: %w", err)
	}
	r.report()
	return nil
}

// setAside has the result stored again, as an aside, before the cursor passes it.
func (r *run) setAside(ctx context.Context, refused result.Result, why error) error {
	const mostCause = 1000
	why = fmt.Errorf("the sink %s could not deliver %s: %w", r.name, refused.ID(), why)
	xml, err := result.UTF8(refused.Message)
	if room := int(r.env.Link.Conn.MaxPayload()) - 16*mostCause; err != nil || len(xml) > room {
		xml = refused.Data[:min(len(refused.Data), max(room, 0))]
	}
	record := journal.UndeliveredRecord(r.name, words.Cut(words.Printable(r.env.Redact(why.Error())), mostCause), xml)
	if err := r.env.Node.Log().Append(ctx, record); err != nil {
		return err
	}
	r.env.SetAside(why)
	if own, ok := r.session.(transactional); ok {
		passing, cancel := context.WithTimeout(ctx, r.timeout)
		defer cancel()
		if err := own.pass(passing, refused.Position); err != nil {
			return err
		}
	}
	if err := r.advance(ctx, refused.Position, 1); err != nil {
		return err
	}
	if r.refusals++; r.refusals >= manyRefusals {
		r.env.Trouble(fmt.Errorf("%d results in a row have been refused, so check the settings; %w", r.refusals, why))
		r.pause.Wait(ctx)
	}
	return nil
}
