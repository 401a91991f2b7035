package serve

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"github.com/exmlql/exmlqld/compose"
	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
)

// catalog is a copy of what the directory holds, made for the first request that needs it and brought up to date for later ones.
type catalog struct {
	// reading guards services, and changing makes each change of labels see the one before.
	reading, changing sync.Mutex
	services          *compose.Catalog
}

func (s *API) newCatalog() *compose.Catalog {
	return compose.NewCatalog(&exmlql.Compiler{MaxBytes: s.config.Limits.QueryBytes, MaxDepth: s.config.Limits.QueryDepth})
}

// withCatalog runs look on the catalog, after bringing that up to date if fresh is set.
func (s *API) withCatalog(ctx context.Context, fresh bool, look func(*compose.Catalog)) error {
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

// refreshCatalog reads the directory a page at a time, so that documents never wait long.
func (s *API) refreshCatalog(ctx context.Context, c *compose.Catalog) error {
	present := map[string]bool{}
	for _, namesAfter := range []func(*journal.Directory, string, int) []string{(*journal.Directory).Subscriptions, declaredNames} {
		for after, more := "", true; more; {
			var page []compose.Service
			s.node.Look(func(d *journal.Directory) {
				for _, name := range namesAfter(d, after, maxPageItems) {
					service := storedService(d, name)
					service.Name = name
					page = append(page, service)
				}
			})
			if err := s.addRates(ctx, page); err != nil {
				return err
			}
			for _, service := range page {
				err := c.Put(service)
				after, present[service.Name] = service.Name, err == nil
				if err != nil {
					s.config.Logger.Warn().Err(err).Str("name", service.Name).Msg("left out of the catalog")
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

func declaredNames(d *journal.Directory, after string, n int) (names []string) {
	for _, key := range d.Tables().Keys(wire.CatalogTable, wire.ServiceKey+after, n) {
		if name, ok := strings.CutPrefix(key, wire.ServiceKey); ok {
			names = append(names, name)
		}
	}
	return names
}

// storedService returns the subscription with a name, or else the declared service, or else one with no name.
func storedService(d *journal.Directory, name string) (service compose.Service) {
	if text, ok := d.Text(name); ok {
		service.Name, service.Query = name, text
		decodeEntry(d.Tables(), wire.LabelsKey+name, &service.Labels)
	} else if decodeEntry(d.Tables(), wire.ServiceKey+name, &service) {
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
