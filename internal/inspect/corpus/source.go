package corpus

import (
	"bytes"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
)

// Source is a stream of documents, plain or compressed with gzip.
type Source struct {
	Name string
	// Size is in bytes, or -1 for a pipe or a terminal.
	Size int64
	Open func() (io.ReadCloser, error)
}

// MayWait reports whether a read may have to wait for a writer.
func (s Source) MayWait() bool { return s.Size < 0 }

// Bytes is a source in memory.
func Bytes(name string, data []byte) Source {
	return Source{name, int64(len(data)), func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }}
}

// Stream is a source that may be live, such as standard input.
func Stream(name string, r io.Reader) Source {
	return Source{name, -1, func() (io.ReadCloser, error) { return io.NopCloser(r), nil }}
}

// File is the source at path, whatever its name or content.
func File(files fs.FS, path string) (Source, error) {
	info, err := fs.Stat(files, path)
	if err != nil {
		return Source{}, fileError(path, err)
	}
	size := info.Size()
	if !info.Mode().IsRegular() {
		size = -1
	}
	return Source{path, size, func() (io.ReadCloser, error) { return files.Open(path) }}, nil
}

// LooksLikeXML reports whether a file that was found in a folder should be read:
// its name ends in .xml or .xml.gz, or its text starts with a "<" or with framing. A file that
// cannot be read counts too, so that the failure is reported.
func LooksLikeXML(source Source) bool {
	switch filepath.Ext(strings.TrimSuffix(strings.ToLower(source.Name), ".gz")) {
	case ".xml":
		return true
	case ".md":
		return false
	}
	file, err := source.Open()
	if err != nil {
		return true
	}
	defer file.Close()
	text, err := decompress(file)
	if err != nil {
		return true
	}
	const enough = 4 << 10
	head, _ := io.ReadAll(io.LimitReader(text, enough))
	form, mark := sniff(head, plain)
	head = trimLeftSpace((&narrower{form: form}).append(nil, head)[mark:])
	head = bytes.TrimLeft(head, "\x00")
	return len(head) == 0 || head[0] == '<' || looksFramed(head)
}

// ReadWhole returns the text of a source that holds one document, as it is.
func ReadWhole(source Source) ([]byte, error) {
	const maxBytes = 1 << 30
	file, err := source.Open()
	if err != nil {
		return nil, fileError(source.Name, err)
	}
	defer file.Close()
	text, err := decompress(file)
	if err != nil {
		return nil, fileError(source.Name, err)
	}
	data, err := io.ReadAll(io.LimitReader(text, maxBytes))
	switch {
	case err != nil:
		return nil, fileError(source.Name, err)
	case len(data) == maxBytes:
		return nil, &Error{Place: Place{File: source.Name}, Cause: "the file is too large to be one document", Oversized: true}
	}
	return data, nil
}
