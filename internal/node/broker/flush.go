package broker

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Flusher brings a stream's files to the disk.
//
// NATS writes a message to its file before it acknowledges it. It can flush too, but only after every message of every
// stream. So a single server leaves that off, and flushes the files itself when something is to rest on them.
type Flusher struct {
	// streams is the folder that has one for each stream.
	streams  string
	observer atomic.Pointer[func(path string)]

	mu sync.Mutex
	// flushed has, for each stream, the number of its last block and the time at its last whole flush.
	flushed map[string]flushMark
}

type flushMark struct {
	block int
	at    time.Time
}

// Flusher returns nil if NATS flushes by itself, or nothing is to be flushed.
func (e *Broker) Flusher() *Flusher { return e.flusher }

func newFlusher(dataDir, account string) *Flusher {
	return &Flusher{streams: filepath.Join(dataDir, "jetstream", account, "streams"), flushed: map[string]flushMark{}}
}

// Observe has a function called before each file or folder is flushed.
func (f *Flusher) Observe(observer func(path string)) { f.observer.Store(&observer) }

func (f *Flusher) sync(path string) error {
	if observer := f.observer.Load(); observer != nil {
		(*observer)(path)
	}
	return syncPath(path)
}

func syncPath(path string) error {
	flag := os.O_RDONLY
	if runtime.GOOS == "windows" { // It flushes no folders, and only files that are open for writing.
		if info, err := os.Stat(path); err != nil || info.IsDir() {
			return err
		}
		flag = os.O_RDWR
	}
	file, err := os.OpenFile(path, flag, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

func (f *Flusher) mark(stream string) flushMark {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.flushed[stream]
}

// FlushEnd flushes the messages that have been added to a stream. It is quick unless NATS has begun a new block.
func (f *Flusher) FlushEnd(stream string) error {
	block := func(number int) string { return filepath.Join(f.streams, stream, "msgs", strconv.Itoa(number)+".blk") }
	last := f.mark(stream).block
	if _, err := os.Lstat(block(last + 1)); err == nil {
		return f.Flush(stream)
	}
	if err := f.sync(block(last)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return f.Flush(stream)
}

// Flush flushes whatever has changed in a stream's folder.
func (f *Flusher) Flush(stream string) error {
	// The times of files are coarse, and no longer comparable once the wall clock has been set back.
	before, now := f.mark(stream), flushMark{at: time.Now()}
	since := before.at.Add(-2 * time.Second)
	if now.at.Round(0).Before(before.at.Round(0).Add(now.at.Sub(before.at) - time.Second)) {
		since = time.Time{}
	}
	err := filepath.WalkDir(filepath.Join(f.streams, stream), func(path string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		if err == nil {
			if number, bad := strconv.Atoi(strings.TrimSuffix(entry.Name(), ".blk")); bad == nil && !entry.IsDir() {
				now.block = max(now.block, number)
			}
			if !info.ModTime().Before(since) {
				err = f.sync(path)
			}
		}
		if errors.Is(err, fs.ErrNotExist) { // It has been trimmed meanwhile.
			return nil
		}
		return err
	})
	// A new stream must be found from the data folder down.
	for dir, depth := f.streams, 0; err == nil && before.at.IsZero() && depth < 4; dir, depth = filepath.Dir(dir), depth+1 {
		err = f.sync(dir)
	}
	if err != nil {
		return fmt.Errorf("flushing %s to the disk: %w", stream, err)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.flushed[stream] = now
	return nil
}
