package main

import (
	"bufio"
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/inspect/explain"
)

func newSubPendingCommand(remote *connectionFlags) *cobra.Command {
	var keys []string
	var printed format
	command := &cobra.Command{
		Use:     "pending NAME",
		Short:   "List what a subscription is waiting with, for what, and until when",
		Example: "  exmlqld sub pending unpaid --key id=42",
		Args:    needs("a subscription's name", 1, 1),
		RunE: func(command *cobra.Command, args []string) error {
			key, err := parseKeyFlags(keys)
			if err != nil {
				return err
			}
			return remote.withClient(func(api *client.Client) error {
				return printPending(command.Context(), command.OutOrStdout(), api, args[0], key, printed)
			})
		},
	}
	command.Flags().StringArrayVar(&keys, "key", nil, "list only what has one value of a key: `NAME=VALUE`")
	addTextFormatFlag(command.Flags(), &printed)
	return command
}

func printPending(ctx context.Context, w io.Writer, api *client.Client, name string, key map[string]string, printed format) error {
	out := bufio.NewWriter(w)
	options, hasHead := client.PendingOptions{Key: key, Limit: 1000}, false
	for {
		page, err := decodeReply[explain.Page](api.Pending(ctx, name, options))
		if err != nil {
			return err
		}
		switch {
		case printed == formatJSONL:
			for _, waiting := range page.Waiting {
				_ = newJSONEncoder(out).Encode(waiting)
			}
		case hasHead:
			page.WriteText(out)
		case len(page.Waiting) > 0 || page.Next == "": // an empty page before the end does not tell which head is right
			page.WriteHead(out)
			page.WriteText(out)
			hasHead = true
		}
		if err := out.Flush(); err != nil || page.Next == "" {
			return err
		}
		options.After = page.Next
	}
}
