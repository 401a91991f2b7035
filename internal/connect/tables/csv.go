package tables

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/exmlql/exmlqld/internal/connect"
	"github.com/exmlql/exmlqld/internal/durable/task"
	"github.com/exmlql/exmlqld/internal/xml/rows"
)

// settleTime is how long a file that has changed must stay the same, as it may be half written.
const settleTime = time.Second

type csvTable struct {
	path, key string
	every     time.Duration
}

func newCSV(s *connect.Settings) connect.Connector {
	return &csvTable{path: s.Path("csv"), key: s.String("key"), every: s.Duration("every", usualInterval)}
}

func (t *csvTable) Run(ctx context.Context, env *connect.Env) error {
	var loaded fs.FileInfo
	return follow(ctx, env, t.every, func() (*content, error) {
		data, info, err := t.readSettled(ctx, loaded)
		if err != nil || info == nil {
			return nil, err
		}
		sheet, err := rows.ReadCSV(data, t.key)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", t.path, err)
		}
		c := &content{rows: map[string][]byte{}, faults: map[string]error{}}
		for _, row := range sheet.Rows {
			c.rows[row.Key] = row.XML
		}
		loaded = info
		return c, nil
	})
}

// readSettled returns nothing if the file is as it was.
func (t *csvTable) readSettled(ctx context.Context, known fs.FileInfo) ([]byte, fs.FileInfo, error) {
	for {
		before, err := os.Stat(t.path)
		if err != nil || known != nil && isSame(known, before) {
			return nil, nil, err
		}
		if !task.Sleep(ctx, min(settleTime-time.Since(before.ModTime()), settleTime)) {
			return nil, nil, ctx.Err()
		}
		data, err := os.ReadFile(t.path)
		if err != nil {
			return nil, nil, err
		}
		if after, err := os.Stat(t.path); err != nil || isSame(before, after) {
			return data, after, err
		}
	}
}

func isSame(a, b fs.FileInfo) bool {
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}
