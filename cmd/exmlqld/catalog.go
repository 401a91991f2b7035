package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/compose"
	"github.com/exmlql/exmlqld/internal/base/words"
)

func newCatalogCommand() *cobra.Command {
	command := &cobra.Command{Use: "catalog", Short: "Search, label, declare and export event services"}
	remote := addConnectionFlags(command.PersistentFlags())
	command.AddCommand(newCatalogListCommand(remote), newCatalogShowCommand(remote), newCatalogLabelCommand(remote),
		newCatalogDeclareCommand(remote), newCatalogRemoveCommand(remote), newCatalogExportCommand(remote))
	return command
}

// labelsFlag gathers KEY=VALUE pairs.
type labelsFlag map[string]string

func (f labelsFlag) Set(text string) error {
	key, value, _ := strings.Cut(text, "=")
	if key == "" {
		return fmt.Errorf("%q is no label; write KEY=VALUE", text)
	}
	f[key] = value
	return nil
}

func (f labelsFlag) String() string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(f)) {
		pairs = append(pairs, key+"="+f[key])
	}
	return strings.Join(pairs, ", ")
}

func (labelsFlag) Type() string { return "KEY=VALUE" }

func addServiceFilter(flags *pflag.FlagSet) *compose.Filter {
	filter := &compose.Filter{Labels: map[string]string{}}
	flags.StringVar(&filter.Type, "type", "", "only the services that send elements called `NAME`")
	flags.Var(labelsFlag(filter.Labels), "label", "only the services with this label; a KEY alone stands for any value (repeatable)")
	return filter
}

func newCatalogListCommand(remote *connectionFlags) *cobra.Command {
	var printed format
	command := &cobra.Command{
		Use:     "ls [WORDS...]",
		Aliases: []string{"list", "search"},
		Short:   "List the services, or those that mention some words",
		Example: "  exmlqld catalog ls order --label team=billing",
	}
	filter := addServiceFilter(command.Flags())
	addTextFormatFlag(command.Flags(), &printed)
	command.RunE = remote.runs(func(command *cobra.Command, api *client.Client, args []string) error {
		filter.Words = args
		return printList(command.OutOrStdout(), api.Services(command.Context(), *filter), printed,
			"NAME\tTYPE\tRATE\tLOCATION\tLABELS", func(s compose.Service) string {
				cells := []string{s.Name, s.Type, printServiceRate(s), s.Location, labelsFlag(s.Labels).String()}
				for i, cell := range cells {
					cells[i] = cmp.Or(words.Printable(cell), "-")
				}
				return strings.Join(cells, "\t")
			})
	})
	return command
}

func printServiceRate(s compose.Service) string {
	switch {
	case s.Rate == nil:
		return ""
	case s.Declared:
		return printRate(*s.Rate) + " expected"
	}
	return printRate(*s.Rate)
}

func newCatalogShowCommand(remote *connectionFlags) *cobra.Command {
	var printed format
	command := &cobra.Command{
		Use:   "show NAME",
		Short: "Print a service's description",
		Args:  needs("a service's name", 1, 1),
		RunE: remote.runs(func(command *cobra.Command, api *client.Client, args []string) error {
			s, err := api.Service(command.Context(), args[0])
			if err != nil {
				return err
			}
			if printed == formatJSONL {
				return newJSONEncoder(command.OutOrStdout()).Encode(s)
			}
			printService(command.OutOrStdout(), s)
			return nil
		}),
	}
	addTextFormatFlag(command.Flags(), &printed)
	return command
}

func printService(w io.Writer, s compose.Service) {
	fmt.Fprintln(w, s.Name)
	printField(w, "location", s.Location)
	printField(w, "type", s.Type)
	printField(w, "payload", strings.Join(s.Payload, ", "))
	printField(w, "pattern", s.Pattern)
	printField(w, "rate", printServiceRate(s))
	printField(w, "labels", labelsFlag(s.Labels).String())
}

func newCatalogExportCommand(remote *connectionFlags) *cobra.Command {
	var printed format
	command := &cobra.Command{
		Use:     "export [QUERIES...]",
		Short:   "Print the catalog of a server or of query files, as JSON or RDF Turtle",
		Example: "  exmlqld catalog export --format turtle examples/orders",
	}
	source, filter := newCatalogSource(command.Flags(), remote), addServiceFilter(command.Flags())
	addChoice(command.Flags(), &printed, "format", "print as json, or as turtle", formatJSON, formatTurtle)
	command.RunE = func(command *cobra.Command, args []string) error {
		catalog, _, err := source.load(command, args)
		if err != nil {
			return err
		}
		if printed == formatTurtle {
			return catalog.WriteTurtle(command.OutOrStdout(), *filter)
		}
		encoder := newJSONEncoder(command.OutOrStdout())
		encoder.SetIndent("", "  ")
		return encoder.Encode(catalogExport{slices.AppendSeq([]compose.Service{}, catalog.Search(*filter, ""))})
	}
	return command
}
