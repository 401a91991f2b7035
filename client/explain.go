package client

import (
	"context"
	"encoding/json"

	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/base/wire"
)

// ExplainOptions choose what Explain tells of.
// It has Key, Since and Through.
type ExplainOptions = apitype.ExplainOptions

// Explain tells what a subscription did with each recent document, and why. The reply is
// JSON, which the manual describes. The server replays its log for it, which may take minutes.
func (c *Client) Explain(ctx context.Context, name string, options ExplainOptions) (json.RawMessage, error) {
	return callWith[json.RawMessage](ctx, c.patient(), wire.SubExplain, name, options)
}

// PendingOptions choose a page of what is waiting.
// It has Key, After and Limit.
type PendingOptions = apitype.PendingOptions

// Pending returns a page of what a subscription is waiting with, as JSON that the manual describes.
func (c *Client) Pending(ctx context.Context, name string, options PendingOptions) (json.RawMessage, error) {
	return callWith[json.RawMessage](ctx, c, wire.SubPending, name, options)
}

// WarmSubscription is PutSubscription, except that a new subscription starts with the matches in progress that the
// server's log gives it. It sends nothing for the past. If the log is too short for that, a warning says so.
func (c *Client) WarmSubscription(ctx context.Context, name, text string) (Change, error) {
	return callNamed[Change](ctx, c.patient(), wire.SubWarm, name, "", []byte(text))
}

// patient returns a client that waits for as long as the server may replay its log.
func (c *Client) patient() *Client {
	patient := *c
	patient.timeout += wire.ReplayTimeout
	return &patient
}

func callWith[Reply any](ctx context.Context, c *Client, subject, name string, options any) (Reply, error) {
	body, _ := json.Marshal(options) // they are plain data
	return callNamed[Reply](ctx, c, subject, name, "", body)
}
