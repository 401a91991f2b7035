package main

import (
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/compose"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/inspect/replay"
)

// catalogSource says where a command gets its services from, besides query files.
type catalogSource struct {
	remote *connectionFlags
	export string
	limits core.Limits
	// site is set by load if the server is one.
	site *client.Site
}

// catalogExport is the JSON form of a catalog.
type catalogExport struct {
	Services []compose.Service `json:"services"`
}

func addCatalogSource(flags *pflag.FlagSet) *catalogSource {
	return newCatalogSource(flags, addConnectionFlags(flags))
}

func newCatalogSource(flags *pflag.FlagSet, remote *connectionFlags) *catalogSource {
	s := &catalogSource{remote: remote, limits: core.DefaultLimits()}
	flags.StringVar(&s.export, "catalog", "", "also take the services and rates in this `FILE` from \"catalog export\"")
	addQueryLimitFlags(flags, &s.limits)
	return s
}

// load returns a catalog, and the names of the queries in it or, with none, of all its subscriptions.
// It asks a server only if --server names one or there is nothing else to read.
func (s *catalogSource) load(command *cobra.Command, queries []string) (*compose.Catalog, []string, error) {
	catalog := compose.NewCatalog(newCompiler(s.limits))
	if s.asksServer(queries) {
		if err := s.loadServer(command, catalog); err != nil {
			return nil, nil, err
		}
	}
	if s.export != "" {
		if err := s.loadExport(command, catalog); err != nil {
			return nil, nil, fmt.Errorf("--catalog %s: %w", s.export, err)
		}
	}
	if len(queries) > 0 {
		names, err := s.loadQueries(command, catalog, queries)
		return catalog, names, err
	}
	var names []string
	for service := range catalog.Search(compose.Filter{}, "") {
		if !service.Declared {
			names = append(names, service.Name)
		}
	}
	return catalog, names, nil
}

func (s *catalogSource) asksServer(queries []string) bool {
	return s.remote.server != "" || len(queries) == 0 && s.export == ""
}

func (s *catalogSource) loadServer(command *cobra.Command, catalog *compose.Catalog) error {
	return s.remote.withClient(func(api *client.Client) error {
		for service, err := range api.Services(command.Context(), compose.Filter{}) {
			if err == nil {
				err = catalog.Put(service)
			}
			if err != nil {
				return err
			}
		}
		if site, err := api.Site(command.Context()); err == nil {
			s.site = &site
		}
		return nil
	})
}

func (s *catalogSource) loadExport(command *cobra.Command, catalog *compose.Catalog) error {
	text, err := readFile(s.export, command.InOrStdin())
	if err != nil {
		return err
	}
	var export catalogExport
	if err := json.Unmarshal(text, &export); err != nil {
		return fmt.Errorf("this is no catalog in JSON: %w", err)
	} else if export.Services == nil {
		return fmt.Errorf("it has no list called %q", "services")
	}
	for _, service := range export.Services {
		if err := catalog.Put(service); err != nil {
			return err
		}
	}
	return nil
}

// loadQueries puts each query in place of any service of its name, whose labels it keeps, and whose rates if the text is the same.
func (s *catalogSource) loadQueries(command *cobra.Command, catalog *compose.Catalog, args []string) (names []string, err error) {
	subscriptions, err := compileQueries(command, args, s.limits)
	if err == nil {
		err = replay.Check(subscriptions)
	}
	if err != nil {
		return nil, err
	}
	for _, subscription := range subscriptions {
		service, _ := catalog.Service(subscription.Name())
		if service.Declared || service.Query != subscription.Text() {
			service = compose.Service{Name: subscription.Name(), Query: subscription.Text(), Labels: service.Labels}
		}
		if err := catalog.Put(service); err != nil {
			return nil, err
		}
		names = append(names, service.Name)
	}
	return names, nil
}
