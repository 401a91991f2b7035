// Package disk lends the machine's files to the packages that do no I/O of their own.
package disk

import (
	"io/fs"
	"os"
	"path/filepath"
)

// FS has every file under the path that the operating system knows it by. Unlike os.DirFS it takes absolute
// paths and "..", and so messages name a file as the user did.
var FS fs.FS = files{}

type files struct{}

func (files) Open(name string) (fs.File, error) { return os.Open(name) }

// Stat does not open the file, which for a named pipe would wait for its writer.
func (files) Stat(name string) (fs.FileInfo, error) { return os.Stat(name) }

// RealPath returns the absolute path of a file, with no links in it.
func (files) RealPath(name string) (string, error) {
	absolute, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}
