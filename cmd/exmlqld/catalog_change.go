package main

import (
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/compose"
)

func newCatalogLabelCommand(remote *connectionFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "label NAME KEY=VALUE...",
		Short:   "Set a service's labels; KEY= removes one",
		Example: "  exmlqld catalog label unpaid team=billing",
		Args:    needs("a service's name and a KEY=VALUE", 2, -1),
		RunE: func(command *cobra.Command, args []string) error {
			labels := labelsFlag{}
			for _, pair := range args[1:] {
				if !strings.Contains(pair, "=") || labels.Set(pair) != nil {
					return usageErrorf("%q is no label; write KEY=VALUE, or KEY= to remove one", pair)
				}
			}
			return remote.withClient(func(api *client.Client) error {
				_, err := api.Label(command.Context(), args[0], labels)
				if err == nil {
					command.PrintErrln("labelled", args[0])
				}
				return err
			})
		},
	}
}

func newCatalogDeclareCommand(remote *connectionFlags) *cobra.Command {
	var rate float64
	service := compose.Service{Declared: true, Labels: map[string]string{}}
	command := &cobra.Command{
		Use:   "declare NAME [QUERY]",
		Short: "Describe a service that is hosted elsewhere",
		Long: `Declare adds a service that is hosted elsewhere, so that plans can use it. The query file gives its pattern.
With none, it sends primitive events: elements with the name that --type gives.`,
		Example: "  exmlqld catalog declare scans --location nats://depot:4222/xml.scans --type scan --rate 20",
		Args:    needs("a name and, for a composite event, a query file", 1, 2),
		RunE: func(command *cobra.Command, args []string) (err error) {
			if service.Name = args[0]; command.Flags().Changed("rate") {
				service.Rate = &rate
			}
			if math.IsNaN(rate) || math.IsInf(rate, 0) {
				return usageErrorf("--rate must be a number of events a second")
			}
			if service.Query, err = readDeclaredQuery(command, args[1:]); err != nil {
				return err
			}
			return remote.withClient(func(api *client.Client) error {
				change, err := api.DeclareService(command.Context(), service)
				if err == nil {
					command.PrintErrln(change.Outcome, change.Name)
				}
				return err
			})
		},
	}
	flags := command.Flags()
	flags.StringVar(&service.Location, "location", "", "`PLACE` where it is served, such as a URL")
	flags.StringVar(&service.Type, "type", "", "`NAME` of the elements that it sends")
	flags.StringSliceVar(&service.Payload, "payload", nil, "`PATHS` to the values in them, with commas")
	flags.Float64Var(&rate, "rate", 0, "`NUMBER` of events that it is expected to send each second")
	flags.Var(labelsFlag(service.Labels), "label", "a label (repeatable)")
	_ = command.MarkFlagRequired("location") // the flag exists
	return command
}

func readDeclaredQuery(command *cobra.Command, files []string) (string, error) {
	if len(files) == 0 {
		return "", nil
	}
	text, err := readFile(files[0], command.InOrStdin())
	return string(text), err
}

func newCatalogRemoveCommand(remote *connectionFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "rm NAME...",
		Aliases: []string{"remove", "delete"},
		Short:   "Remove declared services",
		Args:    needs("a declared service's name", 1, -1),
		RunE: remote.runs(func(command *cobra.Command, api *client.Client, names []string) error {
			for _, name := range names {
				change, err := api.DeleteService(command.Context(), name)
				if err != nil {
					return err
				}
				command.PrintErrln(change.Outcome, change.Name)
			}
			return nil
		}),
	}
}
