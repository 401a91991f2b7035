package connect

import (
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// A Folder is one that a connector takes files from, or puts them in.
type Folder struct {
	Path string
	// Names are patterns for the files' names, and nil stands for any.
	Names []string
	// IsRead says that its files are read, also in subfolders other than Except.
	IsRead bool
	Except string
}

type usedFolder struct {
	Folder
	settings *Settings
	key      string
}

// Uses notes the folder that a setting names. It is a mistake if another connector would read its files.
func (s *Settings) Uses(key string, folder Folder) {
	if folder.Path != "" {
		folder.Path, folder.Except = withoutLinks(folder.Path), withoutLinks(folder.Except)
		s.loader.folders = append(s.loader.folders, usedFolder{folder, s, key})
	}
}

// withoutLinks follows the symbolic links in as much of a path as exists.
func withoutLinks(path string) string {
	if path == "" || filepath.Dir(path) == path {
		return path
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return filepath.Join(withoutLinks(filepath.Dir(path)), filepath.Base(path))
}

func (l *loader) checkFolders() {
	for i, used := range l.folders {
		for j, reader := range l.folders {
			isToldLater := used.IsRead && used.Path == reader.Path && i < j
			if reader.settings != used.settings && !isToldLater && reader.reads(used.Folder) {
				used.settings.Fail(used.key, "the %s would read these files too, and store them again; use a folder outside its own, or tell them apart with match",
					reader.settings.what)
			}
		}
	}
}

func (f Folder) reads(other Folder) bool {
	if !f.IsRead || !leadsTo(f.Path, other.Path) || leadsTo(f.Path, f.Except) && leadsTo(f.Except, other.Path) {
		return false
	}
	return f.Names == nil || other.Names == nil || slices.ContainsFunc(f.Names, func(a string) bool {
		return slices.ContainsFunc(other.Names, func(b string) bool { return covers(a, b) || covers(b, a) })
	})
}

// leadsTo reports whether inner is outer, or is below it and not hidden.
func leadsTo(outer, inner string) bool {
	way, err := filepath.Rel(outer, inner)
	return err == nil && (way == "." || !strings.Contains("/"+filepath.ToSlash(way), "/."))
}

// covers takes the narrow pattern for a name, so it misses two that only cross, such as a* and *b.
func covers(wide, narrow string) bool {
	ok, _ := path.Match(strings.ToLower(wide), strings.ToLower(narrow))
	return ok
}
