package server

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/exmlql/exmlqld/compose"
	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
)

// catalog is a copy of what the engine holds, made for the first request that needs it and brought up to date for later ones.
type catalog struct {
	// reading guards services, and changing makes each change of labels see the one before.
	reading, changing sync.Mutex
	services          *compose.Catalog
}

func (s *Server) newCatalog() *compose.Catalog {
	return compose.NewCatalog(&exmlql.Compiler{MaxBytes: s.options.Limits.QueryBytes, MaxDepth: s.options.Limits.QueryDepth})
}

// withCatalog runs look on the catalog, after bringing that up to date if fresh is set.
func (s *Server) withCatalog(ctx context.Context, fresh bool, look func(*compose.Catalog)) error {
	s.catalog.reading.Lock()
	defer s.catalog.reading.Unlock()
	if s.catalog.services == nil {
		s.catalog.services, fresh = s.newCatalog(), true
	}
	if fresh {
		if err := s.refreshCatalog(ctx, s.catalog.services); err != nil {
			return err
		}
	}
	look(s.catalog.services)
	return nil
}

// refreshCatalog reads the engine a page at a time, so that documents never wait long.
func (s *Server) refreshCatalog(ctx context.Context, c *compose.Catalog) error {
	present := map[string]bool{}
	for _, namesAfter := range []func(*core.Engine, string, int) []string{(*core.Engine).Subscriptions, declaredNames} {
		for after, more := "", true; more; {
			page, err := inspect(ctx, s.processor, func(e *core.Engine) (page []compose.Service) {
				for _, name := range namesAfter(e, after, maxPageItems) {
					service := s.storedService(e, name)
					service.Name = name
					page = append(page, service)
				}
				return page
			})
			if err == nil {
				err = s.addRates(ctx, page)
			}
			if err != nil {
				return err
			}
			for _, service := range page {
				err := c.Put(service)
				if after, present[service.Name] = service.Name, err == nil; err != nil {
					s.logger.Warn().Err(err).Str("name", service.Name).Msg("left out of the catalog")
				}
			}
			more = len(page) == maxPageItems
		}
	}
	for _, name := range c.Names() {
		if !present[name] {
			c.Remove(name)
		}
	}
	return nil
}

func declaredNames(e *core.Engine, after string, n int) (names []string) {
	for _, key := range e.Keys(wire.CatalogTable, wire.ServiceKey+after, n) {
		if name, ok := strings.CutPrefix(key, wire.ServiceKey); ok {
			names = append(names, name)
		}
	}
	return names
}

// storedService returns the subscription with a name, or else the declared service, or else one with no name.
func (s *Server) storedService(e *core.Engine, name string) (service compose.Service) {
	if status, ok := e.Status(name); ok {
		service.Name, service.Query = name, status.Text
		service.Rate, service.BlockRates = s.processor.meter.rates(status, time.Now())
		decodeEntry(e, wire.LabelsKey+name, &service.Labels)
	} else if decodeEntry(e, wire.ServiceKey+name, &service) {
		service.Name, service.Declared = name, true
	}
	return service
}

var (
	entryStart, entryEnd = []byte("<json>"), []byte("</json>")
	// notInXML escapes the two characters that XML forbids and json.Marshal leaves. It does escape <, > and &.
	notInXML = strings.NewReplacer("\ufffe", `\ufffe`, "\uffff", `\uffff`)
)

// encodeEntry makes a table's document of a value.
func encodeEntry(value any) []byte {
	text, _ := json.Marshal(value) // a checked service always encodes
	return slices.Concat(entryStart, []byte(notInXML.Replace(string(text))), entryEnd)
}

// decodeEntry reports false for an entry that is absent, or that somebody has overwritten as a table's.
func decodeEntry(e *core.Engine, key string, into any) bool {
	xml, ok := e.Entry(wire.CatalogTable, key)
	return ok && json.Unmarshal(bytes.TrimSuffix(bytes.TrimPrefix(xml, entryStart), entryEnd), into) == nil
}
