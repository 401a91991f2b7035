package client

import (
	"context"
	"encoding/json"
	"iter"

	"github.com/exmlql/exmlqld/compose"
	"github.com/exmlql/exmlqld/internal/base/wire"
)

// Services yields the subscriptions and declared services that a filter chooses, in order of name. An error ends the list.
func (c *Client) Services(ctx context.Context, filter compose.Filter) iter.Seq2[compose.Service, error] {
	request := func(page wire.Page) any {
		return struct {
			wire.Page
			compose.Filter
		}{page, filter}
	}
	return pagesOf(ctx, c, wire.CatalogList, request, func(page wire.ServicePage[compose.Service]) ([]compose.Service, string) {
		return page.Services, page.Next
	})
}

// Service describes the subscription or declared service of that name.
func (c *Client) Service(ctx context.Context, name string) (compose.Service, error) {
	return callNamed[compose.Service](ctx, c, wire.CatalogGet, name, "", nil)
}

// Plan tells what a service can reuse of the others on the server, at their present rates.
func (c *Client) Plan(ctx context.Context, name string) (compose.Plan, error) {
	return callNamed[compose.Plan](ctx, c, wire.CatalogPlan, name, "", nil)
}

// DeclareService enters a service that is hosted elsewhere in the catalog, or replaces the one of that name.
func (c *Client) DeclareService(ctx context.Context, service compose.Service) (Change, error) {
	body, err := json.Marshal(service)
	if err != nil {
		return Change{}, err
	}
	return callNamed[Change](ctx, c, wire.CatalogPut, service.Name, "", body)
}

// DeleteService takes a declared service out of the catalog.
func (c *Client) DeleteService(ctx context.Context, name string) (Change, error) {
	return callNamed[Change](ctx, c, wire.CatalogDelete, name, "", nil)
}

// Label sets labels of a subscription or declared service, and leaves its others. An empty value removes a label.
func (c *Client) Label(ctx context.Context, name string, labels map[string]string) (Change, error) {
	body, _ := json.Marshal(labels) // texts always encode
	return callNamed[Change](ctx, c, wire.CatalogLabel, name, "", body)
}
