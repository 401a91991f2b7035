package sink

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/connect"
	"github.com/exmlql/exmlqld/internal/connect/result"
)

const membersFolder = "members"

// A folder gets a file for each result. Its name depends on the result alone, so one that is sent again replaces itself.
type folder struct {
	*sink
	path string
}

func newFolder(s *connect.Settings) connect.Connector {
	f := &folder{path: s.Path("folder"), sink: newSink(s, true)}
	s.Exclusive("folder", "folder "+f.path)
	names := []string{fileTime + "-name-0-1-000000." + string(f.format)}
	if f.members {
		names = append(names, "000000000001-"+fileTime+".xml")
	}
	s.Uses("folder", connect.Folder{Path: f.path, Names: names})
	f.target, f.batch = f, 64
	return f.sink
}

// open makes the folder, but not those above it, which may be a disk that is not mounted yet.
func (f *folder) open(context.Context) (session, error) {
	err := makeFolder(f.path)
	if err == nil && f.members {
		err = makeFolder(filepath.Join(f.path, membersFolder))
	}
	return f, err
}

func makeFolder(path string) error {
	if err := os.Mkdir(path, 0o777); !errors.Is(err, fs.ErrExist) {
		return cmp.Or(err, flushFolder(filepath.Dir(path)))
	}
	return nil
}

func (*folder) close() {}

const fileTime = "20060102T150405.000000000Z"

func (f *folder) send(ctx context.Context, items []item) (n int, err error) {
	if f.members {
		if err := f.writeMembers(items); err != nil {
			return 0, err
		}
	}
	for n < len(items) && err == nil && ctx.Err() == nil {
		id, _ := wire.ParseIdentity(items[n].ID())
		name := fmt.Sprintf("%s-%.100s-%d-%d-%06d.%s", items[n].Clock().UTC().Format(fileTime), id.Subscription, id.Partition, id.Cause, id.Ordinal, f.format)
		body := items[n].body
		if f.members && f.format == result.XML { // Nothing else would name them.
			body = fmt.Appendf(slices.Clip(body), "\n<!-- members: %s -->\n", bytes.Trim(wire.JSON(items[n].Members()), "[]"))
		}
		if err = writeWhole(f.path, name, body); err == nil {
			n++
		}
	}
	if err := flushFolder(f.path); err != nil {
		return 0, err
	}
	if n == 0 {
		err = cmp.Or(err, ctx.Err())
	}
	return n, err
}

func (f *folder) writeMembers(items []item) error {
	path := filepath.Join(f.path, membersFolder)
	for _, d := range documents(items) {
		name := fmt.Sprintf("%012d-%s.xml", d.Sequence, d.Time.UTC().Format(fileTime))
		if _, err := os.Stat(filepath.Join(path, name)); err == nil {
			continue
		}
		if err := writeWhole(path, name, d.Data); err != nil {
			return err
		}
	}
	return flushFolder(path)
}

// writeWhole lets a file appear only when all of it is on the disk.
func writeWhole(path, name string, data []byte) error {
	hidden := filepath.Join(path, "."+name+".tmp")
	file, err := os.Create(hidden)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		_ = os.Remove(hidden)
		return err
	}
	return os.Rename(hidden, filepath.Join(path, name))
}

func flushFolder(path string) error {
	opened, err := os.Open(path)
	if err != nil {
		return err
	}
	defer opened.Close()
	if err := opened.Sync(); err != nil && runtime.GOOS != "windows" && !errors.Is(err, syscall.EINVAL) { // Not every system can.
		return err
	}
	return nil
}
