package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/inspect/corpus"
)

// retryTime is the pause before a file that could not be read or moved is tried again.
const retryTime = 10 * time.Second

// A version tells that a file has not changed, without reading it. Times are in Unix nanoseconds.
type version struct{ size, modified, changed int64 }

func versionOf(info fs.FileInfo) version {
	return version{info.Size(), info.ModTime().UnixNano(), changeTime(info)}
}

// isLike leaves out the time that a rename or a change of mode alters.
func (v version) isLike(other version) bool {
	return v.size == other.size && v.modified == other.modified
}

// An openFile can be read several times, and tells a failure of the disk from a fault in its text.
type openFile struct {
	*os.File
	failure error
}

func (o *openFile) ReadAt(p []byte, at int64) (int, error) {
	n, err := o.File.ReadAt(p, at)
	if err != nil && !errors.Is(err, io.EOF) {
		o.failure = err
	}
	return n, err
}

func (o *openFile) source(f *file) corpus.Source {
	open := func() (io.ReadCloser, error) { return io.NopCloser(io.NewSectionReader(o, 0, f.version.size)), nil }
	return corpus.Source{Name: headerText(f.name), Size: f.version.size, Open: open}
}

func (o *openFile) isStill(v version) bool {
	info, err := o.Stat()
	return err == nil && versionOf(info) == v
}

// take adds those of a file's documents to the batch that are not stored yet. Its error is the log's.
func (in *inbox) take(ctx context.Context, f *file) error {
	f.due = time.Now().Add(in.settle)
	opened, err := os.OpenFile(in.pathOf(f.name), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		f.due = time.Now().Add(retryTime)
		in.report(f, err)
		return nil
	}
	defer opened.Close()
	o := &openFile{File: opened}
	if isOpenForWriting(opened) || !o.isStill(f.version) {
		return nil
	}
	if !corpus.LooksLikeXML(o.source(f)) {
		f.due = time.Time{}
		in.report(f, fmt.Errorf("%s is not XML, and stays where it is; name the files to read with match", headerText(f.name)))
		return nil
	}
	return in.read(ctx, f, o)
}

func (in *inbox) read(ctx context.Context, f *file, o *openFile) error {
	r := &reading{inbox: in, file: f, source: o.source(f), header: wire.Header{fileHeader: {headerText(f.name)}}}
	if known := in.recall(f.name); len(known.runs) > 0 && (!in.repeats || !known.isWhole || known.version.isLike(f.version)) {
		r.findStored(ctx, known)
		if ctx.Err() != nil || !o.isStill(f.version) {
			return nil
		}
	}
	if o.failure == nil && r.faults.count == 0 {
		if err := r.store(ctx); err != nil {
			return err
		}
	}
	f.due = time.Time{}
	switch {
	case o.failure != nil:
		f.due = time.Now().Add(retryTime)
		in.report(f, o.failure)
	case r.faults.count > 0:
		in.report(f, fmt.Errorf("%w; the file stays where it is", r.faults.err()))
	default:
		r.account.isWhole, r.account.version, f.fault = true, f.version, ""
		if in.done != "" {
			in.finished = append(in.finished, f)
		}
	}
	r.note()
	return nil
}

// A reading is one of a file.
type reading struct {
	*inbox
	file   *file
	source corpus.Source
	header wire.Header
	faults faults
	// account has the documents that have been passed, and ahead the runs further on that were stored before.
	account account
	ahead   []placedRun
}

// findStored looks for the documents that were stored under the file's name. It notes a fault if they seem to be on their way again.
func (r *reading) findStored(ctx context.Context, known account) {
	var hashes []uint64
	var lastFault error
	for document, err := range r.splitter.split(r.source, r.header) {
		lastFault = err
		if err == nil {
			hashes = append(hashes, xxhash.Sum64(document.Data))
		}
		if ctx.Err() != nil {
			return
		}
	}
	r.ahead = known.locate(hashes)
	if lastFault != nil && len(r.ahead) == 0 && known.mayBeginWith(hashes) {
		r.faults.add(lastFault)
	}
}

func (r *reading) store(ctx context.Context) error {
	index, storedUntil := 0, 0
	for document, err := range r.splitter.split(r.source, r.header) {
		if err != nil {
			r.faults.add(err)
			r.account.interrupt()
			continue
		}
		hash := xxhash.Sum64(document.Data)
		if index == 0 {
			r.account.first = hash
		}
		if len(r.ahead) > 0 && r.ahead[0].at == index {
			r.account.add(r.ahead[0].run)
			storedUntil, r.ahead = index+r.ahead[0].count, r.ahead[1:]
		}
		index++
		if index <= storedUntil {
			continue
		}
		if r.batch.isFullFor(document) {
			r.note()
			if err := r.flush(ctx); err != nil {
				return err
			}
		}
		r.batch.add(document)
		r.account.add(run{1, hash})
		r.last = r.file.name
	}
	if index > 0 {
		r.confirmEach()
	} else if r.faults.count == 0 {
		r.explainEmpty()
	}
	return nil
}

// explainEmpty lets a batch be empty only once another file has shown that each is spelled right.
func (r *reading) explainEmpty() {
	switch {
	case r.options.Each == "" || r.source.Size == 0:
		r.faults.add(fmt.Errorf("%s holds no document", r.source.Name))
	case r.hasFoundEach:
		r.env.Infof("%s holds no <%s>", r.source.Name, r.options.Each)
	default:
		r.faults.add(fmt.Errorf("%s holds no <%s>, nor has any file since the start, so check the setting each", r.source.Name, r.options.Each))
		r.file.awaitsEach = true
	}
}

func (in *inbox) confirmEach() {
	if in.hasFoundEach {
		return
	}
	in.hasFoundEach = true
	for _, f := range in.files {
		if f.awaitsEach && f.due.IsZero() {
			f.due = time.Now()
			in.changed.Raise()
		}
	}
}

// note puts in the cursor all that is stored of the file once the batch is. Until there is some, the last account stands.
func (r *reading) note() {
	a := r.account
	if len(a.runs) == 0 && !a.isWhole {
		return
	}
	for _, later := range r.ahead {
		a.runs, a.hasGaps = append(a.runs[:len(a.runs):len(a.runs)], later.run), true
	}
	r.batch.set(r.file.name, a.encode())
}

func (in *inbox) recall(name string) account { return decodeAccount(in.batch.get(name)) }
