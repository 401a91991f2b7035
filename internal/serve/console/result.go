package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/inspect/explain"
)

// result is one result, with the documents that its members were in.
type result struct {
	Result    message   `json:"result"`
	Documents []message `json:"documents"`
	// Gone lists the members' log entries that are no longer stored, or hold no document.
	Gone []uint64 `json:"gone,omitempty"`

	id      wire.Identity
	members []uint64
}

func (c *console) get(ctx context.Context, name string, sequence uint64) (wire.Message, error) {
	from, err := c.server.Stream(name)
	if err != nil {
		return wire.Message{}, err
	}
	return from.Get(ctx, sequence)
}

func (c *console) readResult(r *http.Request) (found result, err error) {
	sequence, err := strconv.ParseUint(r.PathValue("sequence"), 10, 64)
	if err != nil || sequence == 0 {
		return found, refuse(http.StatusBadRequest, "a result is named by its sequence")
	}
	m, err := c.get(r.Context(), wire.OutStream, sequence)
	if err != nil && !errors.Is(err, stream.ErrNoMessage) {
		return found, err
	}
	id, isOwn := wire.ParseIdentity(m.Header.Get(nats.MsgIdHdr))
	if !isOwn || id.Aside {
		return found, refuse(http.StatusNotFound, "result %d is not stored, or no longer", sequence)
	}
	found = result{Result: shown(m).describe(), Documents: []message{}, id: id}
	for text := range strings.SplitSeq(m.Header.Get(wire.Members), ",") {
		member, _ := strconv.ParseUint(text, 10, 64) // It is zero for what came from no document.
		if member == 0 || slices.Contains(found.members, member) {
			continue
		}
		found.members = append(found.members, member)
		entry, err := c.get(r.Context(), wire.LogStream, member)
		switch {
		case errors.Is(err, stream.ErrNoMessage) || err == nil && !isDocument(entry) && entry.Subject != retriedDocuments:
			found.Gone = append(found.Gone, member)
		case err != nil:
			return found, err
		default:
			found.Documents = append(found.Documents, shown(stored{Message: entry}.unwrapped().Message).describe())
		}
	}
	return found, nil
}

func (c *console) result(r *http.Request) (any, error) { return c.readResult(r) }

// account is the part of an explanation that led to one result. Chosen is the ID of the occurrence that sent it, if that was found.
type account struct {
	Explanation *explain.Explanation `json:"explanation"`
	Chosen      string               `json:"chosen,omitempty"`
}

// resultExplanation replays the log up to the entry that sent a result.
func (c *console) resultExplanation(r *http.Request) (any, error) {
	found, err := c.readResult(r)
	if err != nil {
		return nil, err
	}
	header := found.Result.Header
	since, _ := time.Parse(time.RFC3339Nano, cmp.Or(header[wire.Clock], header[wire.Finish])) // The server wrote it.
	for _, d := range found.Documents {
		if d.Time.Before(since) {
			since = d.Time
		}
	}
	subject := wire.SubExplain + "." + found.id.Subscription
	options := apitype.ExplainOptions{Since: since.Add(-time.Second).Format(time.RFC3339Nano), Through: found.id.Cause}
	x, err := ask[*explain.Explanation](r.Context(), c.server, subject, options)
	if err != nil {
		return nil, err
	}
	sender := found.senderIn(x)
	if sender != nil && x.Spilled > 0 && len(sender.Key) > 0 { // Other keys have crowded out its start.
		options.Key = map[string]string{}
		for _, binding := range sender.Key {
			options.Key[binding.Name] = binding.Value
		}
		narrow, err := ask[*explain.Explanation](r.Context(), c.server, subject, options)
		if err == nil && found.senderIn(narrow) != nil {
			x, sender = narrow, found.senderIn(narrow)
		}
	}
	return accountOf(x, sender), nil
}

// senderIn finds the last occurrence that has sent something from the result's documents, and at best its very text.
func (found *result) senderIn(x *explain.Explanation) (sender *explain.Occurrence) {
	best := 1
	for _, in := range x.Inputs {
		for _, o := range in.Occurrences {
			isRelated := len(found.members) == 0 || slices.Contains(o.Documents, found.members[0])
			if likeness := found.likeness(o); isRelated && likeness >= best {
				sender, best = o, likeness
			}
		}
	}
	return sender
}

func (found *result) likeness(o *explain.Occurrence) (likeness int) {
	for _, n := range o.Fate {
		if n.Kind == explain.Sent && n.XML != "" && strings.HasPrefix(found.Result.XML, strings.TrimSuffix(n.XML, "…")) {
			likeness = 3
		} else if n.Kind == explain.Sent || n.Kind == explain.Triggered {
			likeness = max(likeness, 1)
		}
	}
	if likeness > 0 && !slices.ContainsFunc(found.members, func(m uint64) bool { return !slices.Contains(o.Documents, m) }) {
		likeness++
	}
	return likeness
}

func accountOf(x *explain.Explanation, sender *explain.Occurrence) account {
	x.Pending = nil
	if sender == nil {
		x.Inputs = nil
		return account{Explanation: x}
	}
	x.Inputs = slices.DeleteFunc(x.Inputs, func(in *explain.Input) bool {
		in.Occurrences = slices.DeleteFunc(in.Occurrences, func(o *explain.Occurrence) bool {
			o.Waiting = false // The replay ends here, but the log goes on.
			return o != sender && !slices.Contains(sender.Members, o.ID)
		})
		return len(in.Occurrences) == 0
	})
	return account{x, sender.ID}
}
