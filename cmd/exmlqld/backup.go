package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/exmlql/exmlqld/server"
)

func newBackupCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy a running server's log, results and state to a file",
		Long: `Copy a running server's log, results and state to a file, while it goes on working.
FILE appears only once the copy is complete. With users, it takes an admin.`,
		Args: needs("the file to write", 1, 1),
	}
	connection := addConnectionFlags(command.Flags())
	command.RunE = func(command *cobra.Command, args []string) error {
		interruptible, stop := untilInterrupted(command.Context())
		defer stop()
		// NATS does not answer a request that it forbids, and tells the connection instead.
		ctx, refuse := context.WithCancelCause(interruptible)
		defer refuse(nil)
		conn, err := connection.connect(nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { refuse(err) }))
		if err != nil {
			return err
		}
		defer conn.Close()
		if err := writeBackup(ctx, conn, args[0]); err != nil {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return err
		}
		command.PrintErrln("wrote", args[0])
		return nil
	}
	return command
}

// writeBackup leaves an earlier backup at path alone unless the new one is whole.
func writeBackup(ctx context.Context, conn *nats.Conn, path string) error {
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".partial-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(server.Backup(ctx, conn, file), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
