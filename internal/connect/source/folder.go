package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/exmlql/exmlqld/internal/base/words"
	"github.com/exmlql/exmlqld/internal/connect"
	"github.com/exmlql/exmlqld/internal/durable/task"
	"github.com/exmlql/exmlqld/internal/inspect/corpus"
)

const (
	fileHeader = "Exmlql-File"
	// rememberedFiles is how many are remembered after they have left the folder.
	rememberedFiles = 100_000
)

// unfinished are the endings that programs give a file while they write it.
var unfinished = []string{".part", ".partial", ".filepart", ".tmp", ".temp", ".crdownload", "~"}

type folder struct {
	path, done, subject string
	match               []string
	options             corpus.Options
	settle, every       time.Duration
	isByName, repeats   bool
}

func newFolder(s *connect.Settings) connect.Connector {
	f := &folder{path: s.Path("folder"), subject: readSubject(s), done: s.Path("done"), match: s.Strings("match")}
	f.options = corpus.Options{Each: readEach(s), Framing: corpus.Framing(s.Choice("framing", "", string(corpus.Syslog), string(corpus.Netconf)))}
	f.settle, f.every = s.Duration("settle", time.Second), s.Duration("every", 2*time.Second)
	f.isByName, f.repeats = s.Choice("order", "time", "name") == "name", s.Bool("repeats")
	for _, pattern := range f.match {
		if _, err := path.Match(pattern, ""); err != nil || strings.Contains(pattern, "/") {
			s.Fail("match", `want a pattern for a file's own name, such as "*.xml"`)
		}
	}
	if f.done != "" && f.done == f.path {
		s.Fail("done", "it is the folder itself; name another, or leave it out to let files stay")
	}
	s.Uses("folder", connect.Folder{Path: f.path, Names: f.match, IsRead: true, Except: f.done})
	s.Uses("done", connect.Folder{Path: f.done, Names: f.match})
	return f
}

func (f *folder) wants(name string) bool {
	name = strings.ToLower(name)
	matches := func(pattern string) bool {
		ok, _ := path.Match(strings.ToLower(pattern), name)
		return ok
	}
	return !slices.ContainsFunc(unfinished, func(ending string) bool { return strings.HasSuffix(name, ending) }) &&
		(f.match == nil || slices.ContainsFunc(f.match, matches))
}

// A file is one that the last look has found.
type file struct {
	// name is the path within the folder, with slashes.
	name    string
	version version
	// due is when it is to be read if it stays as it is, or zero once that has been done.
	due time.Time
	// fault is the last that has been reported.
	fault string
	look  int
	// awaitsEach is set if it has no element of the name that each gives, and no other file had.
	awaitsEach bool
}

// An inbox is a folder while it is being read. Notices from the system only bring the next look forward, since they can be lost.
type inbox struct {
	*folder
	env      *connect.Env
	batch    *batch
	splitter *splitter
	notices  *fsnotify.Watcher // nil if the system has none to give
	changed  task.Signal

	files    map[string]*file
	looks    int
	doneInfo fs.FileInfo
	// finished are those to be moved after the next flush.
	finished []*file
	// sighted are those that the look at hand has found new or changed.
	sighted []*file
	last    string
	waiting int
	// hasFoundEach is set once a file has given a document.
	hasFoundEach bool
}

func (f *folder) Run(ctx context.Context, env *connect.Env) error {
	if _, err := os.Stat(f.path); err != nil { // It is not made, as it may be a share that has yet to be mounted.
		return err
	}
	b, err := openBatch(ctx, env)
	if err != nil {
		return err
	}
	in := &inbox{folder: f, env: env, batch: b, splitter: newSplitter(b, f.subject, f.options), files: map[string]*file{}, changed: task.NewSignal()}
	if in.notices, err = fsnotify.NewWatcher(); err == nil {
		defer in.notices.Close()
		go in.followNotices()
	}
	for ctx.Err() == nil {
		began := time.Now()
		due, next, err := in.look()
		rest := max(3*time.Since(began), min(f.settle/4, 50*time.Millisecond)) // A large or busy folder must not take a whole core.
		if err == nil {
			err = in.takeAll(ctx, due)
		}
		if err != nil {
			return err
		}
		task.Sleep(ctx, time.Until(began.Add(rest)))
		select {
		case <-in.changed:
		case <-time.After(time.Until(next)):
		case <-ctx.Done():
		}
	}
	return nil
}

func (in *inbox) followNotices() {
	for isOpen := true; isOpen; in.changed.Raise() {
		select {
		case _, isOpen = <-in.notices.Events:
		case _, isOpen = <-in.notices.Errors: // Some were lost.
		}
	}
}

// look returns the files that have settled, in order, and the time for the next look.
func (in *inbox) look() (due []*file, next time.Time, err error) {
	now := time.Now()
	in.looks, in.waiting, next = in.looks+1, 0, now.Add(in.every)
	if in.done != "" {
		if err := os.MkdirAll(in.done, 0o750); err != nil {
			return nil, next, err
		}
		in.doneInfo, _ = os.Stat(in.done)
	}
	if err := in.lookIn(""); err != nil {
		return nil, next, err
	}
	settled := time.Now().Add(in.settle) // Files that are found together settle together, and so keep their order.
	for _, f := range in.sighted {
		f.due = settled
	}
	in.sighted = nil
	maps.DeleteFunc(in.files, func(_ string, f *file) bool { return f.look != in.looks })
	for _, f := range in.files {
		switch {
		case f.due.IsZero():
			continue
		case !f.due.After(now):
			due = append(due, f)
		case f.due.Before(next):
			next = f.due
		}
		in.waiting++
	}
	slices.SortFunc(due, func(a, b *file) int {
		if in.isByName {
			return cmp.Compare(a.name, b.name)
		}
		return cmp.Or(cmp.Compare(a.version.modified, b.version.modified), cmp.Compare(a.name, b.name))
	})
	return due, next, nil
}

func (in *inbox) pathOf(name string) string { return filepath.Join(in.path, filepath.FromSlash(name)) }

func (in *inbox) lookIn(folder string) error {
	if in.notices != nil && notifiesOfFolders {
		_ = in.notices.Add(in.pathOf(folder)) // Past the system's limit, the looks alone find its files.
	}
	entries, err := os.ReadDir(in.pathOf(folder))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") || strings.HasPrefix(entry.Name(), "~$") || !entry.IsDir() && !in.wants(entry.Name()) {
			continue
		}
		name := path.Join(folder, entry.Name())
		info, err := entry.Info()
		switch {
		case err != nil:
		case info.Mode().IsRegular():
			in.sight(name, versionOf(info))
		case !info.IsDir():
			err = fmt.Errorf("%s is a link or a special file, and is not followed", name)
		case !os.SameFile(info, in.doneInfo) && entry.Name() != "lost+found":
			err = in.lookIn(name)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			f := in.note(name)
			f.version, f.due = version{}, time.Time{}
			in.report(f, err)
		}
	}
	return err
}

func (in *inbox) note(name string) *file {
	f := in.files[name]
	if f == nil {
		f = &file{name: name}
		in.files[name] = f
	}
	f.look = in.looks
	return f
}

func (in *inbox) sight(name string, v version) {
	f := in.note(name)
	if f.version == v {
		return
	}
	f.version, f.due, f.fault = v, time.Time{}, ""
	if known := in.recall(name); in.done != "" || !known.isWhole || known.version != v {
		in.sighted = append(in.sighted, f)
	}
}

func (in *inbox) report(f *file, fault error) {
	if fault.Error() != f.fault {
		f.fault = fault.Error()
		in.env.SetAside(fault)
	}
}

func (in *inbox) takeAll(ctx context.Context, due []*file) error {
	for _, f := range due {
		if err := cmp.Or(in.take(ctx, f), ctx.Err()); err != nil {
			return err
		}
		if f.due.IsZero() {
			in.waiting--
		}
		if in.batch.bytes >= in.batch.mostBytes || len(in.finished) >= in.batch.mostDocuments {
			if err := in.flush(ctx); err != nil {
				return err
			}
		}
	}
	if err := in.flush(ctx); err != nil || len(due) == 0 {
		return err
	}
	return in.batch.forgetOldest(ctx, rememberedFiles, len(in.files), func(name string) bool { return in.files[name] != nil })
}

// flush stores the batch, and only then moves the files that are in it.
func (in *inbox) flush(ctx context.Context) error {
	in.env.Lag(uint64(in.waiting + len(in.finished)))
	if err := in.batch.flush(ctx); err != nil {
		return err
	}
	if err := in.moveFinished(ctx); err != nil {
		return err
	}
	position := cmp.Or(headerText(in.last), "no new file since the start")
	faulty := 0
	for _, f := range in.files {
		if f.fault != "" {
			faulty++
		}
	}
	if faulty > 0 {
		position += "; faults in " + words.Count(faulty, "file")
	}
	in.env.Progress(position, uint64(in.waiting))
	return nil
}
