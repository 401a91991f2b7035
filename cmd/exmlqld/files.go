package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/internal/disk"
	"github.com/exmlql/exmlqld/internal/inspect/corpus"
)

const (
	queryExtension = ".exmlql"
	stdinArgument  = "-"
	stdinName      = "<stdin>"
)

func isQueryFile(path string) bool { return strings.EqualFold(filepath.Ext(path), queryExtension) }

// baseName is a file's name without its folder and extension.
func baseName(path string) string { return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)) }

// findQueries lists the query files in folders. A file that is named is taken whatever it is called.
func findQueries(args []string) ([]string, error) {
	var found []string
	for _, arg := range args {
		if arg == stdinArgument {
			found = append(found, arg)
			continue
		}
		files, isFolder, err := corpus.Walk(disk.FS, arg)
		if err != nil {
			return nil, err
		}
		if isFolder {
			if files = slices.DeleteFunc(files, func(file string) bool { return !isQueryFile(file) }); len(files) == 0 {
				return nil, fmt.Errorf("%s holds no %s files", arg, queryExtension)
			}
		}
		found = append(found, files...)
	}
	return found, nil
}

// findInputs lists the corpora that args name. From a folder it takes the files that look like XML.
func findInputs(args []string, stdin io.Reader) ([]corpus.Source, error) {
	return findSources(args, stdin, "XML", corpus.LooksLikeXML)
}

func findSources(args []string, stdin io.Reader, kind string, isWanted func(corpus.Source) bool) ([]corpus.Source, error) {
	var found []corpus.Source
	for _, arg := range args {
		if arg == stdinArgument {
			found = append(found, corpus.Stream(stdinName, stdin))
			continue
		}
		files, isFolder, err := corpus.Walk(disk.FS, arg)
		if err != nil {
			return nil, err
		}
		before := len(found)
		for _, file := range files {
			source, err := corpus.File(disk.FS, file)
			if err != nil {
				return nil, err
			}
			if !isFolder || !isQueryFile(file) && isWanted(source) {
				found = append(found, source)
			}
		}
		if len(found) == before {
			return nil, fmt.Errorf("%s holds no %s files", arg, kind)
		}
	}
	return found, nil
}

// sortArguments tells queries from inputs. A folder that holds queries is also
// the input if nothing else is, so that an example can live in one folder.
func sortArguments(args []string) (queries, inputs []string, err error) {
	var folders []string
	for _, arg := range args {
		var files []string
		var isFolder bool
		if arg != stdinArgument {
			if files, isFolder, err = corpus.Walk(disk.FS, arg); err != nil {
				return nil, nil, err
			}
		}
		if !slices.ContainsFunc(files, isQueryFile) {
			inputs = append(inputs, arg)
			continue
		}
		if queries = append(queries, arg); isFolder {
			folders = append(folders, arg)
		}
	}
	if len(inputs) == 0 {
		inputs = folders
	}
	return queries, inputs, nil
}

// readFile reads a file, or standard input for "-".
func readFile(path string, stdin io.Reader) ([]byte, error) {
	if path == stdinArgument {
		return io.ReadAll(stdin)
	}
	data, err := os.ReadFile(path)
	if inPath, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("%s: %w", path, inPath.Err)
	}
	return data, err
}

// replaceFile changes a file's content in one step, so that a full disk cannot leave half of it.
func replaceFile(path string, data []byte) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	temporary, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path))
	if err != nil {
		return err
	}
	defer os.Remove(temporary.Name())
	_, err = temporary.Write(data)
	if err = errors.Join(err, temporary.Chmod(info.Mode().Perm()), temporary.Close()); err != nil {
		return err
	}
	return os.Rename(temporary.Name(), path)
}
