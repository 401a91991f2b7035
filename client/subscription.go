package client

import (
	"context"
	"iter"
	"strconv"

	"github.com/exmlql/exmlqld/internal/base/wire"
)

// Subscription is a subscription in force, with its counters.
type Subscription struct {
	Name string `json:"name"`
	// Text is the query. Lists leave it out.
	Text     string `json:"text,omitempty"`
	Priority int    `json:"priority"`
	// Placement says in which partitions it runs, and why. Lag counts the log entries that it has yet to get to.
	// A server that has neither partitions nor priorities gives neither.
	Placement string `json:"placement,omitempty"`
	Lag       uint64 `json:"lag,omitempty"`
	// Away is set while its detector runs at another site, or at every one. Blocks, Stored and Faults then leave that out.
	Away   bool    `json:"away,omitempty"`
	Blocks []Block `json:"blocks"`
	// Stored counts the occurrences that it holds now.
	Stored      int    `json:"stored"`
	StoredBytes int    `json:"stored_bytes"`
	Results     uint64 `json:"results"`
	SetAside    uint64 `json:"set_aside"`
	// Faults counts values that could not be read or computed, and FaultSample describes one.
	Faults      uint64 `json:"faults"`
	FaultSample string `json:"fault_sample,omitempty"`
}

// Block counts the matches of one block of a subscription.
type Block struct {
	Name    string `json:"name"`
	Matches uint64 `json:"matches"`
}

// Change reports a command that is now in force.
type Change struct {
	// Name is the subscription's or the table's.
	Name string `json:"name"`
	// Key is the entry's, if the command was about one.
	Key string `json:"key,omitempty"`
	// Outcome is "created", "replaced", "unchanged" or "deleted".
	Outcome string `json:"outcome"`
	// Sequence is the command's place in the log. It applies to every document after that.
	Sequence uint64 `json:"sequence"`
	// Warnings tell of what is legal in a query but seldom meant.
	Warnings []string `json:"warnings,omitempty"`
}

// PutSubscription adds a subscription or replaces the one of that name, and returns once it is in force.
// Putting the same text again changes nothing, and keeps the matches in progress.
func (c *Client) PutSubscription(ctx context.Context, name, text string) (Change, error) {
	return callNamed[Change](ctx, c, wire.SubPut, name, "", []byte(text))
}

// Subscription returns the subscription of that name.
func (c *Client) Subscription(ctx context.Context, name string) (Subscription, error) {
	return callNamed[Subscription](ctx, c, wire.SubGet, name, "", nil)
}

// SetPriority gives a subscription another priority than its text does, until it is replaced. It keeps its matches in progress.
func (c *Client) SetPriority(ctx context.Context, name string, priority int) (Change, error) {
	return callNamed[Change](ctx, c, wire.SubPriority, name, "", []byte(strconv.Itoa(priority)))
}

// DeleteSubscription removes a subscription and all that it has stored.
func (c *Client) DeleteSubscription(ctx context.Context, name string) (Change, error) {
	return callNamed[Change](ctx, c, wire.SubDelete, name, "", nil)
}

// Subscriptions yields every subscription in order of name, without its text. An error ends the list.
func (c *Client) Subscriptions(ctx context.Context) iter.Seq2[Subscription, error] {
	return pages(ctx, c, wire.SubList, func(page wire.SubscriptionPage[Subscription]) ([]Subscription, string) {
		return page.Subscriptions, page.Next
	})
}

func callNamed[Reply any](ctx context.Context, c *Client, subject, name, suffix string, body []byte) (reply Reply, err error) {
	if subject, err = named(subject, name); err != nil {
		return reply, err
	}
	return call[Reply](ctx, c, subject+suffix, body)
}
