package broker

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable/task"
)

// nodeFile holds the name of the node whose data folder this is.
const nodeFile = "node"

// LockFolder takes a data folder for this server alone. The system frees the lock when the process dies.
func LockFolder(group *task.Group, dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("the data folder: %w", err)
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return fmt.Errorf("locking the data folder: %w", err)
	case !locked:
		return fmt.Errorf("another server is using the data folder %s; stop it, or name another folder with --data", dir)
	}
	group.Defer(func() { _ = lock.Close() })
	return nil
}

// folderNames lists a folder, which is empty if it cannot be read.
func folderNames(dir string) []string {
	entries, _ := os.ReadDir(dir)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names
}

// checkFolderRole keeps a folder to its kind of server, since a cluster deletes the streams that it does not know.
func checkFolderRole(options *Config) error {
	dir := options.DataDir
	name, err := os.ReadFile(filepath.Join(dir, nodeFile))
	switch isNodes := !errors.Is(err, fs.ErrNotExist); {
	case isNodes && err != nil:
		return fmt.Errorf("the data folder: %w", err)
	case isNodes && (options.Cluster == "" || string(name) != options.Node):
		return fmt.Errorf("the data in %s belongs to the node %s of a cluster; start it with --cluster, --routes and --node %[2]s", dir, name)
	case isNodes || options.Cluster == "":
		return nil
	case len(AccountsWithLog(dir)) > 0:
		return fmt.Errorf("the data in %s is a single server's; name a new folder with --data, and this one with --grow-from", dir)
	}
	return os.WriteFile(filepath.Join(dir, nodeFile), []byte(options.Node), 0o600)
}

// checkAccount keeps a change of configuration from hiding the stored data behind an empty log.
func (e *Broker) checkAccount() error {
	owners := AccountsWithLog(e.dataDir)
	if len(owners) > 0 && !slices.Contains(owners, e.account) {
		return fmt.Errorf("the data in %s belongs to the NATS account %s, not to %s; move it with backup and restore",
			e.dataDir, owners[0], e.account)
	}
	return nil
}

// AccountsWithLog names the NATS accounts that have a log in a data folder.
func AccountsWithLog(dir string) (accounts []string) {
	store := filepath.Join(dir, "jetstream")
	for _, account := range folderNames(store) {
		if slices.Contains(folderNames(filepath.Join(store, account, "streams")), wire.LogStream) {
			accounts = append(accounts, account)
		}
	}
	return accounts
}
