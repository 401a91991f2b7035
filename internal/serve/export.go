package serve

import (
	"cmp"
	"context"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/node/history"
)

func (s *API) exportLog(_ context.Context, r request) (any, error) {
	var body wire.ExportRequest
	if err := r.decodeOptions(&body, `{"since": "1h"}`); err != nil {
		return nil, err
	}
	ctx, cancel := s.replayContext()
	defer cancel()
	var page wire.ExportPage
	from, err := s.findBookmark(ctx, body, &page)
	if err != nil {
		return nil, err
	}
	excerpt, err := s.node.History().Export(ctx, from, s.replyRoom/4*3)
	if err != nil {
		return nil, err
	}
	page.Payload, page.Documents, page.Refused = wire.PayloadOf(excerpt.Corpus), excerpt.Documents, excerpt.Refused
	if !excerpt.Rest.IsAtEnd() {
		page.Next = encodeCursor(excerpt.Rest)
	}
	return page, nil
}

// findBookmark also fills in what only the first page has.
func (s *API) findBookmark(ctx context.Context, body wire.ExportRequest, page *wire.ExportPage) (at history.Bookmark, err error) {
	if body.After != "" {
		err = decodeCursor(body.After, &at)
		return at, err
	}
	stretch, err := s.parseStretch(ctx, cmp.Or(body.Since, "start"), body.Until)
	if err == nil {
		page.Until = stretch.Until
		at, page.Warnings, err = s.node.History().BeginExport(ctx, stretch)
	}
	return at, err
}
