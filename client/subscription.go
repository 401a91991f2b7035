package client

import (
	"context"
	"iter"
	"strconv"

	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/base/wire"
)

// Subscription is a subscription in force, with its counters.
// It has Name, Text, Priority, Paused, Placement, Lag, Away, Blocks, Stored, StoredBytes, Results, SetAside, Faults and
// FaultSample.
type Subscription = apitype.Subscription

// Block counts the matches of one block of a subscription.
// It has Name and Matches.
type Block = apitype.Block

// Change reports a command that is now in force.
// It has Name, Key, Outcome, Sequence and Warnings.
type Change = apitype.Change

// PutSubscription adds a subscription or replaces the one of that name, and returns once it is in force.
// A changed one keeps its matches in progress, or has them built again from the server's log. If some
// would be lost, the change is refused with the code 409.
func (c *Client) PutSubscription(ctx context.Context, name, text string) (Change, error) {
	return callNamed[Change](ctx, c.patient(), wire.SubPut, name, "", []byte(text))
}

// ColdSubscription is PutSubscription, except that a changed subscription starts empty.
func (c *Client) ColdSubscription(ctx context.Context, name, text string) (Change, error) {
	return callNamed[Change](ctx, c, wire.SubCold, name, "", []byte(text))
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
	return pages(ctx, c, wire.SubList, func(page apitype.SubscriptionPage) ([]Subscription, string) {
		return page.Subscriptions, page.Next
	})
}

// SubscriptionQuery asks for a page of the subscriptions.
// It has Search, NeverMatched, Sort, After and Limit.
type SubscriptionQuery = apitype.SubscriptionQuery

// SubscriptionPage has Subscriptions, without their texts; Next, which is empty in the last page; and Total.
type SubscriptionPage = apitype.SubscriptionPage

// FindSubscriptions has the server search, filter and sort them, and returns one page.
// In the order of a counter, one whose count changes between two calls can change pages.
func (c *Client) FindSubscriptions(ctx context.Context, query SubscriptionQuery) (SubscriptionPage, error) {
	return call[SubscriptionPage](ctx, c, wire.SubList, wire.JSON(query))
}

func callNamed[Reply any](ctx context.Context, c *Client, subject, name, suffix string, body []byte) (reply Reply, err error) {
	if subject, err = named(subject, name); err != nil {
		return reply, err
	}
	return call[Reply](ctx, c, subject+suffix, body)
}
