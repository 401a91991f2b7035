package server

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// openFolder takes the data folder for this server alone. The system frees the lock when the process dies.
func (s *Server) openFolder() (err error) {
	if s.options.DataDir == "" {
		s.crashes = &crashRecord{}
		return nil
	}
	if err := s.lockFolder(); err != nil {
		return err
	}
	if s.crashes, err = openCrashRecord(s.options.DataDir, s.logger); err != nil {
		return fmt.Errorf("the data folder: %w", err)
	}
	s.atShutdown(s.crashes.close)
	return nil
}

func (s *Server) lockFolder() error {
	dir := s.options.DataDir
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
	s.atShutdown(func() { _ = lock.Close() })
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
