package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/compose"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/partition"
)

// placements says how each subscription of a catalog is placed among some partitions.
// With none given, they are the server's if it was asked, and otherwise go unnumbered.
func (s *catalogSource) placements(command *cobra.Command, catalog *compose.Catalog, queries []string, partitions, logs int) (map[string]string, error) {
	described := map[string]string{}
	partitions = cmp.Or(partitions, logs)
	if partitions == 0 && s.asksServer(queries) {
		err := s.remote.withClient(func(api *client.Client) error {
			status, err := api.Status(command.Context())
			if len(status.Partitions) > 1 {
				partitions, logs = len(status.Partitions), status.Logs
			}
			if err != nil || len(queries) > 0 {
				return err
			}
			// Only the server knows what was tied by a subscription that has since gone.
			for subscription, err := range api.Subscriptions(command.Context()) {
				if err != nil {
					return err
				} else if subscription.Placement != "" {
					described[subscription.Name] = subscription.Placement
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	directory := partition.NewPlacer(core.Share{Count: max(partitions, 1), BySubject: logs > 1})
	for service := range catalog.Search(compose.Filter{}, "") {
		if !service.Declared {
			_ = directory.Put(service.Name, service.Query) // What a server would refuse has no place.
		}
	}
	for _, name := range catalog.Names() {
		if placement, ok := directory.Placement(name); ok && described[name] == "" {
			described[name] = placement.Describe(partitions > 0)
		}
	}
	return described, nil
}
