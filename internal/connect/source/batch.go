package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/connect"
	"github.com/exmlql/exmlqld/internal/durable/task"
	"github.com/exmlql/exmlqld/internal/node"
)

// A batch gathers documents, and changes to the cursor. At each flush the cursor must account for exactly the documents so far.
type batch struct {
	env    *connect.Env
	inflow *node.Inflow
	// cursor includes the changes. A value begins with a serial number, which says how old it is.
	cursor, changes map[string]string
	serial          uint64

	documents []wire.Message
	xml       []byte
	bytes     int

	mostDocuments, mostBytes, largest int
}

func openBatch(ctx context.Context, env *connect.Env) (b *batch, err error) {
	b = &batch{env: env, changes: map[string]string{}}
	if b.inflow, b.cursor, err = env.Node.OpenInflow(ctx, env.Name); err != nil {
		return nil, fmt.Errorf("reading the cursor: %w", err)
	}
	b.mostDocuments, b.mostBytes, b.largest = b.inflow.Bounds()
	for key := range b.cursor {
		b.serial = max(b.serial, b.serialOf(key))
	}
	return b, nil
}

const serialBase = 36

func (b *batch) serialOf(key string) uint64 {
	digits, _, _ := strings.Cut(b.cursor[key], " ")
	serial, _ := strconv.ParseUint(digits, serialBase, 64)
	return serial
}

// get returns "" for a key that the cursor lacks.
func (b *batch) get(key string) string {
	_, value, _ := strings.Cut(b.cursor[key], " ")
	return value
}

// set removes a key whose value is "".
func (b *batch) set(key, value string) {
	if value == b.get(key) {
		return
	}
	if value == "" {
		delete(b.cursor, key)
	} else {
		b.serial++
		value = strconv.FormatUint(b.serial, serialBase) + " " + value
		b.cursor[key] = value
	}
	if _, isChanged := b.changes[key]; !isChanged {
		b.bytes += len(key) + len(value) + 4
	}
	b.changes[key] = value
}

// checkSize fails for a document that cannot be stored.
func (b *batch) checkSize(d wire.Message) error {
	if limit := b.env.Limits.DocumentBytes; len(d.Data) > limit {
		return fmt.Errorf("the document size limit of %d bytes is passed", limit)
	}
	if wire.PackedSize(d.Subject, d.Header, d.Data) > b.largest {
		return fmt.Errorf("it is over the %d bytes that NATS's max_payload and --max-bytes leave for a document and its headers", b.largest)
	}
	return nil
}

// isFullFor reports whether a flush must come before a document is added.
func (b *batch) isFullFor(d wire.Message) bool {
	return b.bytes > 0 && (len(b.documents) >= b.mostDocuments || b.bytes+wire.PackedSize(d.Subject, d.Header, d.Data) > b.mostBytes)
}

// add copies the document's XML.
func (b *batch) add(d wire.Message) {
	b.xml = append(b.xml, d.Data...)
	d.Data = b.xml[len(b.xml)-len(d.Data):]
	b.documents, b.bytes = append(b.documents, d), b.bytes+wire.PackedSize(d.Subject, d.Header, d.Data)
}

// flush waits for as long as the server refuses documents.
func (b *batch) flush(ctx context.Context) error {
	const pause = 250 * time.Millisecond
	for hasTold := false; b.bytes > 0; hasTold = true {
		switch err := b.inflow.Store(ctx, b.documents, b.changes); {
		case err == nil:
			b.env.Moved(len(b.documents))
			clear(b.documents)
			b.documents, b.xml, b.bytes, b.changes = b.documents[:0], b.xml[:0], 0, map[string]string{}
			return nil
		case !errors.Is(err, node.ErrNoRoom):
			return err
		case !hasTold:
			b.env.Trouble(err)
		}
		if !task.Sleep(ctx, pause) {
			return context.Cause(ctx)
		}
	}
	return nil
}

// remove takes keys out of the cursor, and flushes.
func (b *batch) remove(ctx context.Context, keys []string) error {
	for _, key := range keys {
		if b.bytes >= b.mostBytes {
			if err := b.flush(ctx); err != nil {
				return err
			}
		}
		b.set(key, "")
	}
	return b.flush(ctx)
}

// forgetOldest keeps at least spare keys, beside the number of those that are needed. It lets a tenth more gather, as it has to sort.
func (b *batch) forgetOldest(ctx context.Context, spare, needed int, isNeeded func(key string) bool) error {
	if len(b.cursor) <= needed+spare+spare/10 {
		return nil
	}
	var keys []string
	for key := range b.cursor {
		if !isNeeded(key) {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, func(x, y string) int { return cmp.Compare(b.serialOf(y), b.serialOf(x)) })
	return b.remove(ctx, keys[min(spare, len(keys)):])
}
