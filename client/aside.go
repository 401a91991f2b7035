package client

import (
	"context"
	"iter"

	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/base/wire"
)

// StoredAside is a report of something set aside, for as long as the server keeps it with its results.
// It has ID, Time, Reason, Cause, Subscription, Sequence, Subject, Line, Column, Size, Partial and Retried.
type StoredAside = apitype.StoredAside

// AsideFilter chooses asides. The zero value is all of them.
// It has Subscription, Reason and Since.
type AsideFilter = apitype.AsideFilter

// Asides yields those that are stored, oldest first. An error ends the list.
func (c *Client) Asides(ctx context.Context, filter AsideFilter) iter.Seq2[StoredAside, error] {
	query := func(page apitype.Page) any { return apitype.AsideQuery{AsideFilter: filter, Page: page} }
	return pagesOf(ctx, c.patient(), wire.AsideList, query, func(page apitype.AsidePage) ([]StoredAside, string) { return page.Asides, page.Next })
}

// Aside returns the one with an ID, and the bytes of its document.
func (c *Client) Aside(ctx context.Context, id string) (aside StoredAside, document []byte, err error) {
	for page := (apitype.Page{}); ; {
		piece, err := callNamed[apitype.AsidePiece](ctx, c, wire.AsideGet, id, "", wire.JSON(page))
		if err != nil {
			return aside, nil, err
		}
		document, page.After = append(document, piece.Bytes()...), piece.Next
		if piece.Next == "" {
			return piece.StoredAside, document, nil
		}
	}
}

// RetryOptions adjust a retry.
type RetryOptions struct {
	// Mended takes the place of the document, unless it is empty.
	Mended []byte
	// Force goes ahead although the subscription may have used some of the document already.
	Force bool
}

// RetryAside gives an aside's document to just the subscription that has missed it, or to all if it was refused for all.
// The outcome is "retried" once, and "unchanged" ever after, so the call is safe to repeat.
func (c *Client) RetryAside(ctx context.Context, id string, options RetryOptions) (Change, error) {
	subject := wire.AsideRetry
	if options.Force {
		subject = wire.AsideForce
	}
	return callNamed[Change](ctx, c, subject, id, "", options.Mended)
}
