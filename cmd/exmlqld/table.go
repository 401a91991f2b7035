package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/words"
)

func newTableCommand() *cobra.Command {
	command := &cobra.Command{Use: "table", Short: "Load, read, list and remove tables"}
	remote := addConnectionFlags(command.PersistentFlags())
	command.AddCommand(newTablePutCommand(remote), newTableGetCommand(remote), newTableListCommand(remote), newTableRemoveCommand(remote))
	return command
}

func newTablePutCommand(remote *connectionFlags) *cobra.Command {
	var key string
	command := &cobra.Command{
		Use:   "put TABLE FILES...",
		Short: "Store documents in a table",
		Long: `Put stores each file as one document, under the file's name without its extension.
A folder stands for the XML files in it. The key for - (standard input) is the table's name.`,
		Example: "  exmlqld table put rooms testdata/xml/rooms.xml",
		Args:    needs("a table's name and a file", 2, -1),
		RunE: func(command *cobra.Command, args []string) error {
			entries, err := readEntries(args[0], args[1:], command.InOrStdin())
			if err != nil {
				return err
			}
			if command.Flags().Changed("key") {
				if len(entries) > 1 {
					return usageErrorf("--key goes with one file")
				}
				entries[0].Key = key
			}
			return remote.withClient(func(api *client.Client) error {
				for _, entry := range entries {
					change, err := api.PutEntry(command.Context(), entry.Table, entry.Key, entry.XML)
					if err != nil {
						return fmt.Errorf("%s: %w", entry.File, err)
					}
					command.PrintErrf("%s %s[%q]\n", change.Outcome, entry.Table, entry.Key)
				}
				return nil
			})
		},
	}
	command.Flags().StringVar(&key, "key", "", "`KEY` for a single document, in place of its file's name")
	return command
}

func newTableGetCommand(remote *connectionFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "get TABLE [KEY]",
		Short: "Print one of a table's documents, or all of them",
		Args:  needs("a table's name, and perhaps a key", 1, 2),
		RunE: remote.runs(func(command *cobra.Command, api *client.Client, args []string) error {
			if len(args) == 2 {
				return printEntry(command, api, args[0], args[1])
			}
			for key, err := range api.Keys(command.Context(), args[0]) {
				if err != nil {
					return err
				}
				// An entry may expire between the listing and the reading.
				if err := printEntry(command, api, args[0], key); err != nil && !errors.Is(err, client.ErrNotFound) {
					return err
				}
			}
			return nil
		}),
	}
}

func printEntry(command *cobra.Command, api *client.Client, table, key string) error {
	entry, err := api.Entry(command.Context(), table, key)
	if err == nil {
		_, err = fmt.Fprintln(command.OutOrStdout(), strings.TrimRight(entry.XML, "\n"))
	}
	return err
}

func newTableListCommand(remote *connectionFlags) *cobra.Command {
	var printed format
	command := &cobra.Command{
		Use:     "ls [TABLE]",
		Aliases: []string{"list"},
		Short:   "List the tables, or one table's keys",
		Args:    needs("at most a table's name", 0, 1),
		RunE: remote.runs(func(command *cobra.Command, api *client.Client, args []string) error {
			ctx, out := command.Context(), command.OutOrStdout()
			if len(args) == 1 {
				return printList(out, api.Keys(ctx, args[0]), printed, "", words.Printable)
			}
			return printList(out, api.Tables(ctx), printed, "NAME\tENTRIES", func(t client.Table) string {
				return fmt.Sprintf("%s\t%d", t.Name, t.Entries)
			})
		}),
	}
	addTextFormatFlag(command.Flags(), &printed)
	return command
}

func newTableRemoveCommand(remote *connectionFlags) *cobra.Command {
	return &cobra.Command{
		Use:     "rm TABLE [KEY...]",
		Aliases: []string{"remove", "delete"},
		Short:   "Remove some of a table's documents, or the whole table",
		Args:    needs("a table's name", 1, -1),
		RunE: remote.runs(func(command *cobra.Command, api *client.Client, args []string) error {
			table, keys := args[0], args[1:]
			if len(keys) == 0 {
				change, err := api.DeleteTable(command.Context(), table)
				if err == nil {
					command.PrintErrln(change.Outcome, table)
				}
				return err
			}
			for _, key := range keys {
				change, err := api.DeleteEntry(command.Context(), table, key)
				if err != nil {
					return err
				}
				command.PrintErrf("%s %s[%q]\n", change.Outcome, table, key)
			}
			return nil
		}),
	}
}
