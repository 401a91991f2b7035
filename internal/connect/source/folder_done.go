package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/exmlql/exmlqld/internal/base/words"
)

// moveFinished leaves a file that cannot be moved for a later try, which finds its documents stored.
func (in *inbox) moveFinished(ctx context.Context) error {
	var forgotten []string
	for _, f := range in.finished {
		switch isMoved, err := in.moveToDone(f); {
		case err != nil:
			f.due = time.Now().Add(retryTime)
			in.report(f, fmt.Errorf("%s is stored, but cannot be moved: %w", headerText(f.name), err))
		case isMoved && in.repeats:
			forgotten = append(forgotten, f.name)
			fallthrough
		default:
			delete(in.files, f.name)
		}
	}
	in.finished = in.finished[:0]
	return in.batch.remove(ctx, forgotten)
}

// moveToDone moves only the version that was read, and overwrites nothing.
func (in *inbox) moveToDone(f *file) (isMoved bool, err error) {
	from, to := in.pathOf(f.name), freePath(filepath.Join(in.done, filepath.FromSlash(f.name)))
	if !isUnchanged(from, f.version) {
		return false, nil
	}
	if strings.Contains(f.name, "/") {
		if err := os.MkdirAll(filepath.Dir(to), 0o750); err != nil {
			return false, err
		}
	}
	if os.Rename(from, to) != nil {
		return moveByCopy(from, to, f.version)
	}
	if info, err := os.Lstat(to); err == nil && !versionOf(info).isLike(f.version) { // Another had just taken its place.
		return false, os.Rename(to, freePath(from))
	}
	return true, nil
}

func isUnchanged(path string, v version) bool {
	info, err := os.Lstat(path)
	return err == nil && versionOf(info) == v
}

// freePath puts the time before the extension of a name that is taken.
func freePath(path string) string {
	const longestStem, longestExtension = 200, 20
	if _, err := os.Lstat(path); err != nil {
		return path
	}
	folder, name := filepath.Split(path)
	extension := filepath.Ext(name)
	if extension == ".gz" {
		extension = filepath.Ext(strings.TrimSuffix(name, extension)) + extension
	}
	if len(extension) > longestExtension {
		extension = ""
	}
	stem := words.Cut(strings.TrimSuffix(name, extension), longestStem)
	return filepath.Join(folder, stem+time.Now().UTC().Format(".20060102T150405.000000000Z")+extension)
}

// moveByCopy is for another file system. The copy is on the disk before the file is removed.
func moveByCopy(from, to string, v version) (isMoved bool, err error) {
	copied, err := os.CreateTemp(filepath.Dir(to), ".exmlqld-*.tmp")
	if err != nil {
		return false, err
	}
	defer os.Remove(copied.Name())
	err = errors.Join(copyInto(copied, from), copied.Sync(), copied.Close())
	if !isUnchanged(from, v) {
		return false, nil
	}
	if err == nil {
		_ = os.Chtimes(copied.Name(), time.Time{}, time.Unix(0, v.modified)) // Not every file system keeps times.
		err = os.Rename(copied.Name(), to)
	}
	if err != nil {
		return false, err
	}
	if folder, err := os.Open(filepath.Dir(to)); err == nil {
		_ = errors.Join(folder.Sync(), folder.Close()) // Not every system can flush a folder.
	}
	if !isUnchanged(from, v) {
		return false, nil
	}
	if err := os.Remove(from); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, errors.Join(err, os.Remove(to))
	}
	return true, nil
}

func copyInto(to *os.File, path string) error {
	from, err := os.Open(path)
	if err != nil {
		return err
	}
	defer from.Close()
	if info, err := from.Stat(); err == nil {
		_ = to.Chmod(info.Mode().Perm()) // Not every file system keeps modes.
	}
	_, err = io.Copy(to, from)
	return err
}
