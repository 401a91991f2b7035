package corpus

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
)

// linkedFS is a tree that can have links.
type linkedFS interface {
	// RealPath returns the absolute path of a file, with no links in it.
	RealPath(name string) (string, error)
}

// Walk lists the files in and below a folder in name order, or just path if it is no folder. It leaves out
// hidden files and folders. It follows links, but reads no folder twice, and none that holds path.
func Walk(tree fs.FS, path string) (files []string, isFolder bool, err error) {
	info, err := fs.Stat(tree, path)
	if err != nil {
		return nil, false, fileError(path, err)
	}
	if !info.IsDir() {
		return []string{path}, false, nil
	}
	w := walker{tree: tree, roots: []string{path}, seen: map[string]bool{}}
	for above := w.realPath(path); above != filepath.Dir(above); {
		above = filepath.Dir(above)
		w.seen[above] = true
	}
	// Links come last, so that a folder is listed under its own name if it has one here.
	for i := 0; i < len(w.roots) && err == nil; i++ {
		err = w.walk(w.roots[i])
	}
	if len(w.roots) > 1 {
		separator := string(filepath.Separator)
		slices.SortFunc(w.files, func(a, b string) int { return slices.Compare(strings.Split(a, separator), strings.Split(b, separator)) })
	}
	return w.files, true, err
}

type walker struct {
	tree fs.FS
	// roots are the first folder, and the links to folders that have been met.
	roots []string
	// seen has the real paths of folders.
	seen  map[string]bool
	files []string
}

func (w *walker) realPath(name string) string {
	tree, hasLinks := w.tree.(linkedFS)
	if !hasLinks {
		return name
	}
	resolved, err := tree.RealPath(name)
	if err != nil { // Reading it will tell why.
		return name
	}
	return resolved
}

func (w *walker) walk(root string) error {
	return fs.WalkDir(w.tree, root, func(name string, entry fs.DirEntry, err error) error {
		file := filepath.Clean(name)
		hidden := name != root && strings.HasPrefix(filepath.Base(name), ".")
		switch {
		case err != nil:
			return fileError(file, err)
		case entry.IsDir():
			folder := w.realPath(name)
			if hidden || w.seen[folder] {
				return fs.SkipDir
			}
			w.seen[folder] = true
		case !hidden:
			w.add(file)
		}
		return nil
	})
}

// add lists a file that cannot be reached too, so that the failure is reported.
func (w *walker) add(file string) {
	info, err := fs.Stat(w.tree, file)
	if err != nil || info.Mode().IsRegular() {
		w.files = append(w.files, file)
	} else if info.IsDir() {
		w.roots = append(w.roots, file)
	}
}
