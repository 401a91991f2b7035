package client

import (
	"context"
	"encoding/json"
	"iter"

	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/base/wire"
)

// Service describes a source of events: a subscription, or a service that is hosted elsewhere. It is compose.Service.
type Service = apitype.Service

// ServiceFilter chooses services by Words, Type and Labels. The zero value chooses all. It is compose.Filter.
type ServiceFilter = apitype.Filter

// Plan tells how a subscription stands to the other services of the catalog. It is compose.Plan.
type Plan = apitype.Plan

// Services yields the subscriptions and declared services that a filter chooses, in order of name. An error ends the list.
func (c *Client) Services(ctx context.Context, filter ServiceFilter) iter.Seq2[Service, error] {
	request := func(page apitype.Page) any {
		return struct {
			apitype.Page
			apitype.Filter
		}{page, filter}
	}
	return pagesOf(ctx, c, wire.CatalogList, request, func(page apitype.ServicePage) ([]Service, string) {
		return page.Services, page.Next
	})
}

// Service describes the subscription or declared service of that name.
func (c *Client) Service(ctx context.Context, name string) (Service, error) {
	return callNamed[Service](ctx, c, wire.CatalogGet, name, "", nil)
}

// Plan tells what a service can reuse of the others on the server, at their present rates.
func (c *Client) Plan(ctx context.Context, name string) (Plan, error) {
	return callNamed[Plan](ctx, c, wire.CatalogPlan, name, "", nil)
}

// DeclareService enters a service that is hosted elsewhere in the catalog, or replaces the one of that name.
func (c *Client) DeclareService(ctx context.Context, service Service) (Change, error) {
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
