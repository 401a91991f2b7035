package serve

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/node"
)

// asideMark sets an aside's ID apart from the log sequence, which is shown beside it.
const asideMark = "a"

// An aside is a message of the out stream that reports something set aside.
type aside struct {
	apitype.StoredAside
	// key names the miss. All asides of one document and one subscription have the same.
	key string
	// cause is the log entry that sent it.
	cause uint64
	body  []byte
}

// decodeAside reports false for a result, and for what the server did not send.
func decodeAside(message wire.Message) (a aside, ok bool) {
	h := message.Header
	id, isOwn := wire.ParseIdentity(h.Get(nats.MsgIdHdr))
	reason, isAside := strings.CutPrefix(message.Subject, wire.AsidePrefix)
	number := func(name string) int {
		n, _ := strconv.Atoi(h.Get(name)) // A header that is absent stands for zero.
		return n
	}
	a.StoredAside = apitype.StoredAside{
		ID: asideMark + strconv.FormatUint(message.Sequence, 10), Reason: reason, Cause: h.Get(wire.Error), Subscription: id.Subscription,
		Subject: h.Get(wire.Subject), Line: number(wire.Line), Column: number(wire.Column), Size: max(number(wire.Size), len(message.Data)),
		// Only the lanes that a document has killed pass over it.
		Partial: h.Get(wire.Partial) != "" || reason == string(journal.Crashed),
	}
	a.Sequence, _ = strconv.ParseUint(h.Get(wire.Sequence), 10, 64)
	a.Time, _ = time.Parse(time.RFC3339Nano, h.Get(wire.Clock))
	a.cause, a.body, a.key = id.Cause, message.Data, journal.RetryKey(id.Cause, id.Subscription)
	if a.isOfResult() { // One entry can lead to many.
		a.key += fmt.Sprintf(":%x", sha256.Sum256(append([]byte(a.Subject), a.body...)))[:17]
	}
	return a, isOwn && isAside
}

// isOfResult reports whether the document is another subscription's result.
func (a *aside) isOfResult() bool { return strings.HasPrefix(a.Subject, wire.OutPrefix) }

func (s *API) noteRetried(a *aside) {
	s.node.Look(func(d *journal.Directory) { a.Retried = a.Subject != "" && d.Tables().IsRetried(a.key) })
}

func parseAsideID(id string) (uint64, error) {
	digits, hasMark := strings.CutPrefix(id, asideMark)
	sequence, err := strconv.ParseUint(digits, 10, 64)
	if !hasMark || err != nil || sequence == 0 {
		return 0, node.Refuse(http.StatusBadRequest, `%.40q is no ID of an aside; "exmlqld aside ls" lists them, as a12 and so on`, id)
	}
	return sequence, nil
}

func (s *API) findAside(ctx context.Context, r request) (*aside, error) {
	if r.hasKey {
		r.name += "." + r.key
	}
	sequence, err := parseAsideID(r.name)
	if err != nil {
		return nil, err
	}
	message, err := s.out.Get(ctx, sequence)
	if err != nil && !errors.Is(err, stream.ErrNoMessage) {
		return nil, err
	}
	a, ok := decodeAside(message)
	if !ok {
		return nil, node.Refuse(http.StatusNotFound, "there is no aside %s; they are kept as long as results are", r.name)
	}
	s.noteRetried(&a)
	return &a, nil
}

// documentOf returns an aside's document from the log, with its headers. If that lacks it, the aside's own copy must do.
func (s *API) documentOf(ctx context.Context, a *aside) (d core.Document, isOfLog bool, err error) {
	d = core.Document{Subject: a.Subject, XML: a.body}
	if a.isOfResult() || a.Subject == "" {
		return d, false, nil
	}
	message, err := s.node.Log().Get(ctx, a.cause)
	if errors.Is(err, stream.ErrNoMessage) {
		return d, false, nil
	} else if err != nil {
		return d, false, err
	}
	entry, err := journal.Decode(message)
	if err != nil || entry.Kind != journal.Document || !bytes.HasPrefix(entry.Document.XML, a.body) {
		return d, false, err
	}
	return entry.Document, true, nil
}

var asideReasons = []core.Reason{
	core.Malformed, core.OverLimit, core.Late, core.Future, core.BadTime, core.BadValue, core.Evicted, core.Failed, journal.Crashed, journal.Lost,
	journal.Undelivered,
}

func (s *API) listAsides(_ context.Context, r request) (any, error) {
	var query apitype.AsideQuery
	if err := r.decodeOptions(&query, `{"subscription": "unpaid", "reason": "late", "since": "1h", "after": "a12", "limit": 100}`); err != nil {
		return nil, err
	} else if query.Reason != "" && !slices.Contains(asideReasons, core.Reason(query.Reason)) {
		return nil, node.Refuse(http.StatusBadRequest, "%.40q is no reason; use one of %v", query.Reason, asideReasons)
	} else if query.Subscription != "" && !s.hasHad(query.Subscription) {
		return nil, noSubscription(query.Subscription)
	}
	ctx, cancel := s.replayContext()
	defer cancel()
	first, err := s.firstAside(ctx, query)
	if err != nil {
		return nil, err
	}

	limit, found := pageLimit(query.Limit), []apitype.StoredAside{}
	err = s.out.ReadMatching(ctx, first, math.MaxUint64, wire.AsidePrefix+cmp.Or(query.Reason, ">"), func(message wire.Message) error {
		a, ok := decodeAside(message)
		if ok && (query.Subscription == "" || a.Subscription == "" || a.Subscription == query.Subscription) {
			s.noteRetried(&a)
			found = append(found, a.StoredAside)
		}
		if len(found) > limit {
			return stream.ErrEnough
		}
		return nil
	})
	var reply apitype.AsidePage
	reply.Asides, reply.Next = fitPage(found, limit, s.conn.MaxPayload(), func(a apitype.StoredAside) string { return a.ID })
	return reply, err
}

// hasHad counts a subscription that was removed, as its asides outlast it.
func (s *API) hasHad(name string) (isKnown bool) {
	s.node.Look(func(d *journal.Directory) { isKnown = len(d.Versions(name)) > 0 })
	return isKnown
}

// firstAside returns the sequence at which a page begins.
func (s *API) firstAside(ctx context.Context, query apitype.AsideQuery) (uint64, error) {
	if query.After != "" {
		after, err := parseAsideID(query.After)
		return after + 1, err
	}
	since, err := parseWhen("since", cmp.Or(query.Since, "start"), time.Now())
	if err != nil {
		return 0, err
	}
	return s.out.FirstAfter(ctx, since.Add(-time.Nanosecond))
}

// getAside gives the document in pieces, as with its escapes it may not fit in a message.
func (s *API) getAside(ctx context.Context, r request) (any, error) {
	page, err := r.page()
	if err != nil {
		return nil, err
	}
	a, err := s.findAside(ctx, r)
	if err != nil {
		return nil, err
	}
	d, _, err := s.documentOf(ctx, a)
	if err != nil {
		return nil, err
	}
	offset, err := strconv.Atoi(cmp.Or(page.After, "0"))
	if err != nil || offset < 0 || offset > len(d.XML) {
		return nil, node.Refuse(http.StatusBadRequest, `"after" must be the "next" of an earlier reply`)
	}
	end := min(offset+s.replyRoom/2, len(d.XML))
	reply := apitype.AsidePiece{StoredAside: a.StoredAside, Payload: wire.PayloadOf(d.XML[offset:end])}
	if end < len(d.XML) {
		reply.Next = strconv.Itoa(end)
	}
	return reply, nil
}
