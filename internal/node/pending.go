package node

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/inspect/explain"
)

// Pending lists a page of what a subscription is waiting with. It fills that from the partitions in turn,
// and its cursor is a partition, a dot, and that one's own.
func (n *Node) Pending(ctx context.Context, name string, request explain.PageRequest) (*explain.Page, error) {
	digits, after, hasDot := strings.Cut(cmp.Or(request.After, "0."), ".")
	first, err := strconv.Atoi(digits)
	if err != nil || !hasDot || first < 0 || first >= n.system.Partitions {
		return nil, Refuse(http.StatusBadRequest, "%.40q is not where a page ended", request.After)
	}
	parts, err := eachPartition(n, func(number int) (*explain.Page, error) {
		own := request
		own.After = ""
		if number < first {
			own.Limit = 1 // only for its count
		} else if number == first {
			own.After = after
		}
		return ask(ctx, n, number, askPending, question{Names: []string{name}, Pending: own})
	})
	page := &explain.Page{Subscription: name, Waiting: []explain.Waiting{}}
	room := n.link.ReplyRoom()
	for number, part := range parts {
		if part == nil {
			continue
		}
		page.Stored, page.Time, page.DocumentTime = page.Stored+part.Stored, part.Time, part.DocumentTime
		switch size := len(wire.JSON(part)); {
		case number < first || page.Next != "":
		case len(page.Waiting)+len(part.Waiting) > request.Size() || len(page.Waiting) > 0 && size > room:
			page.Next = strconv.Itoa(number) + "."
		default:
			page.Waiting, room = append(page.Waiting, part.Waiting...), room-size
			if part.Next != "" {
				page.Next = strconv.Itoa(number) + "." + part.Next
			}
		}
	}
	return page, err
}

// answerPending returns nil if the subscription is not in this partition.
func (o *owner) answerPending(ctx context.Context, q question) (*explain.Page, error) {
	if len(q.Names) != 1 {
		return nil, Refuse(http.StatusBadRequest, "this is no question about what is pending")
	}
	return look(ctx, o, q, catchUpTime, func() (*explain.Page, error) {
		l := o.partition.LaneOf(q.Names[0])
		if l == nil {
			return nil, nil
		}
		page, err := explain.Pending(l.Engine(), q.Names[0], q.Pending)
		for request := q.Pending; err == nil && len(page.Waiting) > 1 && len(wire.JSON(page)) > o.roster.link.ReplyRoom(); {
			request.Limit = len(page.Waiting) / 2
			page, err = explain.Pending(l.Engine(), q.Names[0], request)
		}
		if errors.Is(err, explain.ErrNoSubscription) {
			return nil, nil
		} else if err != nil {
			return nil, Refuse(http.StatusBadRequest, "%v", err)
		}
		return page, nil
	})
}

// beyond asks for what is stored from before the First entry that a warm start can read, and is no older than Since.
type beyond struct {
	First wire.Position `json:"first"`
	Since time.Time     `json:"since,omitzero"`
}

// CountBeyondLog counts the matches in progress of a subscription that its next version could use, and the log cannot give it.
func (n *Node) CountBeyondLog(ctx context.Context, next *exmlql.Subscription) (count int, err error) {
	q := question{Names: []string{next.Name()}}
	if q.Beyond.First, q.Beyond.Since, err = n.History().Reach(ctx, next); err != nil {
		return 0, err
	}
	counts, err := eachPartition(n, func(number int) (int, error) { return ask(ctx, n, number, askBeyond, q) })
	for _, n := range counts {
		count += n
	}
	return count, err
}

func (o *owner) answerBeyond(ctx context.Context, q question) (int, error) {
	return look(ctx, o, q, catchUpTime, func() (count int, err error) {
		for _, name := range q.Names {
			if l := o.partition.LaneOf(name); l != nil {
				count += l.Engine().CountOlder(name, q.Beyond.First.Sequence, q.Beyond.First.Time, q.Beyond.Since)
			}
		}
		return count, nil
	})
}
