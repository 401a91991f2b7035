package serve

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"net/http"

	"github.com/exmlql/exmlqld/compose"
	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/node"
)

func noService(name string) error {
	return node.Refuse(http.StatusNotFound, "there is no subscription or declared service %q", name)
}

// decode reads a JSON body strictly, so that a misspelt field is not taken for an absent one.
func (r request) decode(into any, example string) error {
	decoder := json.NewDecoder(bytes.NewReader(r.body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return node.Refuse(http.StatusBadRequest, "the body must be JSON such as %s (%v)", example, err)
	} else if decoder.More() {
		return node.Refuse(http.StatusBadRequest, "the body must be one JSON object, such as %s", example)
	}
	return nil
}

func (s *API) listServices(ctx context.Context, r request) (any, error) {
	var search struct {
		apitype.Page
		compose.Filter
	}
	if len(bytes.TrimSpace(r.body)) > 0 {
		if err := r.decode(&search, `{"words": ["order"], "type": "paid", "labels": {"team": "billing"}, "after": "name"}`); err != nil {
			return nil, err
		}
	}
	page, err := r.page()
	if err != nil {
		return nil, err
	}
	var found []compose.Service
	// The later pages of a list go on from what its first one saw.
	err = s.withCatalog(ctx, page.After == "", func(c *compose.Catalog) {
		for service := range c.Search(search.Filter, page.After) {
			if found = append(found, service); len(found) > page.Limit {
				break
			}
		}
	})
	var reply apitype.ServicePage
	reply.Services, reply.Next = fitPage(found, page.Limit, s.conn.MaxPayload(), func(s compose.Service) string { return s.Name })
	return reply, err
}

func (s *API) getService(ctx context.Context, r request) (any, error) {
	return lookUp(ctx, s, r, (*compose.Catalog).Service)
}

func (s *API) planService(ctx context.Context, r request) (any, error) {
	return lookUp(ctx, s, r, func(c *compose.Catalog, name string) (compose.Plan, bool) { return c.Plan(name, compose.ByIndex) })
}

func lookUp[T any](ctx context.Context, s *API, r request, find func(*compose.Catalog, string) (T, bool)) (found T, err error) {
	if err := r.checkSubscriptionName(); err != nil {
		return found, err
	}
	exists := false
	if err = s.withCatalog(ctx, true, func(c *compose.Catalog) { found, exists = find(c, r.name) }); err == nil && !exists {
		err = noService(r.name)
	}
	return found, err
}

func (s *API) declareService(ctx context.Context, r request) (any, error) {
	if err := r.checkSubscriptionName(); err != nil {
		return nil, err
	}
	var service compose.Service
	if err := r.decode(&service, `{"location": "nats://depot:4222/scans", "type": "scan", "rate": 20}`); err != nil {
		return nil, err
	}
	service.Name, service.Declared, service.Pattern = r.name, true, ""
	if err := s.newCatalog().Put(service); err != nil {
		return nil, node.Refuse(http.StatusBadRequest, "%v", err)
	}
	return s.changeService(ctx, r.name, func(old compose.Service, exists bool) (compose.Service, error) {
		if exists && !old.Declared {
			return old, node.Refuse(http.StatusBadRequest, "%q is a subscription; give the declared service another name", r.name)
		}
		return service, nil
	})
}

func (s *API) labelService(ctx context.Context, r request) (any, error) {
	if err := r.checkSubscriptionName(); err != nil {
		return nil, err
	}
	var labels map[string]string
	if err := r.decode(&labels, `{"team": "billing", "gone": ""}`); err != nil {
		return nil, err
	}
	return s.changeService(ctx, r.name, func(service compose.Service, exists bool) (compose.Service, error) {
		if !exists {
			return service, noService(r.name)
		}
		merged := map[string]string{}
		maps.Copy(merged, service.Labels)
		maps.Copy(merged, labels)
		maps.DeleteFunc(merged, func(_, value string) bool { return value == "" })
		service.Labels = merged
		if err := s.newCatalog().Put(service); err != nil {
			return service, node.Refuse(http.StatusBadRequest, "%v", err)
		}
		return service, nil
	})
}

// changeService stores what change makes of a service: all of a declared one, or the labels of a subscription.
func (s *API) changeService(ctx context.Context, name string, change func(old compose.Service, exists bool) (compose.Service, error)) (apitype.Change, error) {
	s.catalog.changing.Lock()
	defer s.catalog.changing.Unlock()
	var old compose.Service
	s.node.Look(func(d *journal.Directory) { old = storedService(d, name) })
	service, err := change(old, old.Name != "")
	if err != nil {
		return apitype.Change{}, err
	}
	record := journal.Record{Kind: journal.PutEntry, Name: wire.CatalogTable, Key: wire.ServiceKey + name, Body: encodeEntry(service)}
	if !service.Declared {
		record.Key, record.Body = wire.LabelsKey+name, encodeEntry(service.Labels)
	}
	done, err := s.command(ctx, record, nil)
	done.Name, done.Key = name, ""
	return done, err
}

func (s *API) deleteService(ctx context.Context, r request) (any, error) {
	if err := r.checkSubscriptionName(); err != nil {
		return nil, err
	}
	s.catalog.changing.Lock()
	defer s.catalog.changing.Unlock()
	record := journal.Record{Kind: journal.DeleteEntry, Name: wire.CatalogTable, Key: wire.ServiceKey + r.name}
	done, err := s.command(ctx, record, node.Refuse(http.StatusNotFound, "there is no declared service %q", r.name))
	done.Name, done.Key = r.name, ""
	return done, err
}
