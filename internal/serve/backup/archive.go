package backup

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"

	"github.com/exmlql/exmlqld/internal/base/wire"
)

// A backup is a tar file. Its first member holds the format, and its last the checksum of all the others.
const (
	formatMember   = "exmlqld-backup"
	checksumMember = "sha256"
	backupFormat   = "1"
	maxMemberBytes = 64 << 20
)

type archiveWriter struct {
	tar *tar.Writer
	sum hash.Hash
}

func newArchiveWriter(w io.Writer) (*archiveWriter, error) {
	a := &archiveWriter{tar.NewWriter(w), sha256.New()}
	return a, a.add(formatMember, []byte(backupFormat))
}

func (a *archiveWriter) add(name string, data []byte) error {
	hashMember(a.sum, name, data)
	if err := a.tar.WriteHeader(&tar.Header{Name: name, Size: int64(len(data)), Mode: 0o600}); err != nil {
		return err
	}
	_, err := a.tar.Write(data)
	return err
}

func (a *archiveWriter) close() error {
	return errors.Join(a.add(checksumMember, fmt.Appendf(nil, "%x", a.sum.Sum(nil))), a.tar.Close())
}

func hashMember(sum hash.Hash, name string, data []byte) {
	fmt.Fprintf(sum, "%s %d\n", name, len(data))
	sum.Write(data)
}

// archiveReader is at one member of a backup.
type archiveReader struct {
	tar  *tar.Reader
	name string
	data []byte
}

// openArchive reads the first member.
func openArchive(r io.ReadSeeker) (*archiveReader, error) {
	if _, err := r.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	a := &archiveReader{tar: tar.NewReader(r)}
	switch err := a.next(); {
	case err != nil || a.name != formatMember:
		return nil, errors.New("this is not a file that exmlqld backup wrote")
	case string(a.data) != backupFormat:
		return nil, fmt.Errorf("the backup has format %.20q, %w", a.data, wire.ErrNewerFormat)
	}
	return a, nil
}

func (a *archiveReader) next() error {
	header, err := a.tar.Next()
	if err == nil {
		a.name = header.Name
		a.data, err = io.ReadAll(io.LimitReader(a.tar, maxMemberBytes))
	}
	if err != nil {
		return fmt.Errorf("the backup is damaged or cut short: %w", err)
	}
	return nil
}

// Verify reads a whole backup, so that nothing is restored from a damaged one.
func Verify(r io.ReadSeeker) error {
	a, err := openArchive(r)
	sum := sha256.New()
	for ; err == nil && a.name != checksumMember; err = a.next() {
		hashMember(sum, a.name, a.data)
	}
	if err == nil && !bytes.Equal(a.data, fmt.Appendf(nil, "%x", sum.Sum(nil))) {
		err = errors.New("the backup is damaged: it fails its checksum")
	}
	return err
}
