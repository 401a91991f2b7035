package source

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAWriterIsNoticed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.xml")
	writer, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	reader, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	wasNoticed := isOpenForWriting(reader)
	if err := writer.Close(); err != nil || isOpenForWriting(reader) {
		t.Errorf("a file that is closed counts as open: %v", err)
	}
	var system unix.Statfs_t
	if _, err := unix.FcntlInt(reader.Fd(), unix.F_SETLEASE, unix.F_RDLCK); err != nil || unix.Statfs(path, &system) != nil ||
		!slices.Contains(localSystems, uint32(system.Type)) {
		t.Skip("this file system cannot tell")
	}
	if !wasNoticed {
		t.Error("the writer was not noticed")
	}
}
