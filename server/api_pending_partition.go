package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"

	"github.com/exmlql/exmlqld/internal/inspect/explain"
)

// pendingInPartitions fills a page with those of the partitions in turn. Its cursor is a partition, a dot, and that one's own.
func (s *Server) pendingInPartitions(ctx context.Context, name string, request explain.PageRequest) (*explain.Page, error) {
	digits, after, hasDot := strings.Cut(cmp.Or(request.After, "0."), ".")
	first, err := strconv.Atoi(digits)
	if err != nil || !hasDot || first < 0 || first >= s.node.division.Load().Partitions {
		return nil, refuse(http.StatusBadRequest, "%.40q is not where a page ended", request.After)
	}
	request.After = ""
	page, err := s.pendingInProcessor(ctx, name, request) // It stores nothing, and checks the name and the key.
	if err != nil {
		return nil, err
	}
	parts, err := eachPartition(s, func(number int) (*explain.Page, error) {
		own := request
		if number < first {
			own.Limit = 1 // only for its count
		} else if number == first {
			own.After = after
		}
		return ask[*explain.Page](ctx, s, number, askPending, question{Names: []string{name}, Body: encodeJSON(own)})
	})
	for number, part := range parts {
		if part == nil {
			continue
		}
		page.Stored, page.Time = page.Stored+part.Stored, part.Time
		switch {
		case number < first || page.Next != "":
		case len(page.Waiting)+len(part.Waiting) > request.Size():
			page.Next = strconv.Itoa(number) + "."
		default:
			if page.Waiting = append(page.Waiting, part.Waiting...); part.Next != "" {
				page.Next = strconv.Itoa(number) + "." + part.Next
			}
		}
	}
	return page, err
}

// pending returns nil if the subscription is not in this partition.
func (o *owner) pending(ctx context.Context, q question) (*explain.Page, error) {
	var request explain.PageRequest
	if len(q.Names) != 1 || json.Unmarshal(q.Body, &request) != nil {
		return nil, refuse(http.StatusBadRequest, "this is no question about what is pending")
	}
	isReady := o.nearlyAt(q.At)
	return o.fitPending(request, func(request explain.PageRequest) (*explain.Page, error) {
		var mistake error
		page, err := when(ctx, o, isReady, func() (page *explain.Page) {
			if l := o.partition.LaneOf(q.Names[0]); l != nil {
				page, mistake = explain.Pending(l.Engine(), q.Names[0], request)
			}
			return page
		})
		if mistake != nil && !errors.Is(mistake, explain.ErrNoSubscription) {
			err = refuse(http.StatusBadRequest, "%v", mistake)
		}
		return page, err
	})
}
