package sitenet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/durable/task"
	"github.com/exmlql/exmlqld/internal/inspect/explain"
	"github.com/exmlql/exmlqld/internal/site"
)

// A home asks the sites where its detectors are what they have counted and store. A question follows the detectors from
// link to link, beside the frames. It is not stored, and changes nothing.

const (
	// questionMark begins a question, and no frame or piece.
	questionMark = 0xff
	// mostAsking bounds the wait for other sites, and mostTries how often they are asked for a detector that is on the move.
	mostAsking, mostTries = 3 * time.Second, 10
)

var (
	// ErrOutOfReach says that some of a detector is at a site that does not answer.
	ErrOutOfReach = errors.New("a site where its detector runs is out of reach")
	// ErrNotAway says that the server's engine runs the subscription.
	ErrNotAway = errors.New("its detector is not away")
)

type question struct {
	// From names the neighbour that asks, and Wait is for how long.
	From string
	Wait time.Duration
	IDs  []string
	// Pending asks for pages. Its After is for the piece with the Label.
	Pending *explain.PageRequest
	Label   string
}

// An answer is about one piece of a detector.
type answer struct {
	site.Running
	// Label tells it from the others, wherever it moves.
	Label   string
	Status  core.Status
	Page    *explain.Page
	Refusal string
}

// ask returns the answers of this site, and of those beyond it that give theirs in time.
func (n *Node) ask(ctx context.Context, q question) []answer {
	answers, further := n.answerHere(q)
	ctx, cancel := context.WithTimeout(ctx, q.Wait)
	defer cancel()
	var asking sync.WaitGroup
	from, beyond := q.From, make([][]answer, len(further))
	q.From, q.Wait = n.config.Name, q.Wait/10*9
	for i, l := range further {
		if r := n.routeOf(l.ID); r != nil && l.Name != from {
			asking.Go(func() {
				if reply, err := r.request(ctx, append([]byte{questionMark}, wire.JSON(q)...)); err == nil {
					_ = json.Unmarshal(reply, &beyond[i]) // One that cannot be read is none.
				}
			})
		}
	}
	asking.Wait()
	return append(answers, slices.Concat(beyond...)...)
}

func (n *Node) answerHere(q question) (answers []answer, further []site.Link) {
	n.mu.Lock()
	defer n.mu.Unlock()
	here, further := n.site.Find(q.IDs)
	for _, r := range here {
		a := answer{Running: r, Label: strings.TrimPrefix(r.ID, r.Whole)}
		if r.IsReplica {
			a.Label = n.config.Name
		}
		r.Piece.Read(func(e *core.Engine) {
			a.Status, _ = e.Status(r.Name)
			a.Status.Text = ""
			if q.Pending != nil {
				a.list(e, *q.Pending, q.Label)
			}
		})
		answers = append(answers, a)
	}
	return answers, further
}

func (a *answer) list(e *core.Engine, request explain.PageRequest, label string) {
	if a.Label != label {
		request.After = ""
	}
	if a.Label < label {
		request.Limit = 1 // only for its count
	}
	var err error
	if a.Page, err = explain.Pending(e, a.Name, request); err != nil {
		a.Refusal = err.Error()
	}
}

func (n *Node) takeQuestion(ctx context.Context, msg *nats.Msg) {
	var q question
	if json.Unmarshal(msg.Data[1:], &q) == nil {
		q.Wait = min(q.Wait, mostAsking)
		_ = msg.Respond(wire.JSON(n.ask(ctx, q))) // The neighbour does without.
	}
}

// piecesOf returns the answers about a detector in order of their labels, or nil if a piece is missing.
func piecesOf(id string, answers []answer) (pieces []answer) {
	for _, whole := range answers {
		if whole.ID != id {
			continue
		}
		pieces = append(pieces, whole)
		for _, part := range whole.Parts {
			i := slices.IndexFunc(answers, func(a answer) bool { return a.ID == part })
			if i < 0 {
				return nil
			}
			pieces = append(pieces, answers[i])
		}
	}
	slices.SortFunc(pieces, func(a, b answer) int { return strings.Compare(a.Label, b.Label) })
	return slices.CompactFunc(pieces, func(a, b answer) bool { return a.Label == b.Label }) // It may have moved between two answers.
}

// gather returns the pieces of those of some subscriptions that are away, by name. They are nil for one that is out of reach.
func (n *Node) gather(ctx context.Context, names []string, q question) map[string][]answer {
	n.mu.Lock()
	ids, isInTouch := n.site.Away(names), len(n.site.Order.Missing) == 0
	n.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, mostAsking+time.Second)
	defer cancel()
	found := map[string][]answer{}
	for tries := 1; len(ids) > 0; tries++ {
		q.IDs, q.Wait = slices.Collect(maps.Values(ids)), mostAsking
		answers := n.ask(ctx, q)
		maps.DeleteFunc(ids, func(name, id string) bool {
			found[name] = piecesOf(id, answers)
			return found[name] != nil
		})
		if len(ids) == 0 || !isInTouch || tries == mostTries || !task.Sleep(ctx, retryPause) {
			break
		}
	}
	return found
}

// Count gives the subscriptions whose detectors are away what those have counted and store.
func (n *Node) Count(ctx context.Context, subscriptions []apitype.Subscription) {
	names := make([]string, len(subscriptions))
	for i, s := range subscriptions {
		names[i] = s.Name
	}
	found := n.gather(ctx, names, question{})
	for i := range subscriptions {
		s := &subscriptions[i]
		pieces, isAway := found[s.Name]
		if !isAway {
			continue
		}
		s.Away, s.OutOfReach = true, pieces == nil
		s.Stored, s.StoredBytes, s.Faults, s.FaultSample = 0, 0, 0, ""
		for number := range s.Blocks {
			s.Blocks[number].Matches = 0
		}
		for _, p := range pieces {
			s.Stored, s.StoredBytes = s.Stored+p.Status.Stored, s.StoredBytes+p.Status.StoredBytes
			s.Faults, s.FaultSample = s.Faults+p.Status.Faults, cmp.Or(s.FaultSample, p.Status.FaultSample)
			for number := range min(len(s.Blocks), len(p.Status.Blocks)) {
				s.Blocks[number].Matches += p.Status.Blocks[number].Matches
			}
		}
	}
}

// Pending lists a page of what a detector that is away is waiting with. It fills that from the pieces in turn, and its
// cursor is a piece's label, a dot, and that one's own. Any error but the two of this package is a mistake in the request.
func (n *Node) Pending(ctx context.Context, name string, request explain.PageRequest) (*explain.Page, error) {
	label, after, hasDot := strings.Cut(cmp.Or(request.After, "."), ".")
	own := request
	own.After = after
	pieces, isAway := n.gather(ctx, []string{name}, question{Pending: &own, Label: label})[name]
	switch {
	case !isAway:
		return nil, ErrNotAway
	case !hasDot:
		return nil, fmt.Errorf("%.40q is not where a page ended", request.After)
	case pieces == nil:
		return nil, ErrOutOfReach
	}
	page := &explain.Page{Subscription: name, Waiting: []explain.Waiting{}}
	for _, p := range pieces {
		if p.Page == nil {
			return nil, errors.New(p.Refusal)
		}
		page.Stored, page.Time = page.Stored+p.Page.Stored, p.Page.Time
		switch {
		case p.Label < label || page.Next != "":
		case len(page.Waiting)+len(p.Page.Waiting) > request.Size():
			page.Next = p.Label + "."
		default:
			page.Waiting = append(page.Waiting, p.Page.Waiting...)
			if p.Page.Next != "" {
				page.Next = p.Label + "." + p.Page.Next
			}
		}
	}
	return page, nil
}
