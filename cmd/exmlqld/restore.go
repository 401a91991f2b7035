package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/exmlql/exmlqld/server"
)

func newRestoreCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "restore FILE",
		Short: "Put a backup where serve will find it",
		Long: `Put a backup into an empty data folder, or with --connect onto an existing NATS.
Give it the --data, --nats-config, --account or --connect that serve will have.`,
		Args: needs("the file that backup wrote", 1, 1),
	}
	var options server.Options
	var storage storageFlags
	storage.add(command.Flags(), &options)
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := readVariables(command.Flags()); err != nil {
			return err
		}
		if err := storage.complete(&options); err != nil {
			return err
		}
		file, err := os.Open(args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		ctx, stop := untilInterrupted(command.Context())
		defer stop()
		if err := server.Restore(ctx, options, file); err != nil {
			return markBadOptions(fmt.Errorf("restoring %s: %w", args[0], err))
		}
		command.PrintErrln("restored", args[0])
		return nil
	}
	return command
}
