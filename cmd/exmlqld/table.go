package main

import (
	"errors"
	"fmt"
	"slices"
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
	var replace bool
	command := &cobra.Command{
		Use:   "put TABLE FILES...",
		Short: "Store documents, or the rows of CSV files, in a table",
		Long: `Put stores each XML file as one document, under the file's name without its extension.
The key for - (standard input) is the table's name. A folder stands for the XML and CSV files in it.

The first row of a CSV file names the columns. Each other row is stored as <row id="7" name="…"/>,
under the value in its first column.`,
		Example: `  exmlqld table put rooms testdata/xml/rooms.xml
  exmlqld table put blocked --replace --key iban tuesday.csv`,
		Args: needs("a table's name and a file", 2, -1),
		RunE: func(command *cobra.Command, args []string) error {
			files, err := readTableFiles(args[0], args[1:], key, command.InOrStdin())
			if err != nil {
				return err
			}
			isXML := func(f tableFile) bool { return f.sheet == nil }
			if command.Flags().Changed("key") && slices.ContainsFunc(files, isXML) {
				if len(files) > 1 {
					return usageErrorf("--key goes with one file, or with CSV files alone")
				}
				files[0].entries[0].Key = key
			}
			return remote.withClient(func(api *client.Client) error {
				if replace || slices.ContainsFunc(files, func(f tableFile) bool { return !isXML(f) }) {
					return putTogether(command, api, args[0], files, replace)
				}
				for _, file := range files {
					entry := file.entries[0]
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
	command.Flags().StringVar(&key, "key", "", "`KEY` for a single document, in place of its file's name; for CSV, the column with the keys")
	command.Flags().BoolVar(&replace, "replace", false, "remove all that the table had before, at the same place in the log")
	return command
}

func putTogether(command *cobra.Command, api *client.Client, table string, files []tableFile, replace bool) error {
	entries := map[string][]byte{}
	for _, file := range files {
		if file.sheet != nil {
			command.PrintErrln(file.describeSheet())
		}
		for _, entry := range file.entries {
			entries[entry.Key] = entry.XML
		}
	}
	put, done := api.PutEntries, "stored %s in %s\n"
	if replace {
		put, done = api.ReplaceTable, "replaced %[2]s with %[1]s\n"
	}
	if _, err := put(command.Context(), table, entries); err != nil {
		return err
	}
	command.PrintErrf(done, words.Count(len(entries), "document"), table)
	return nil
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
