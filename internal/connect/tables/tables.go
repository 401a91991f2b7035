// Package tables keeps a table of the engine equal to a query's rows, or to a CSV file.
//
// Each look compares what is there with the table itself, and logs the difference as one change. So there is no
// cursor to lose, a restart logs nothing, and a replay meets each row as the server did.
package tables

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/base/words"
	"github.com/exmlql/exmlqld/internal/connect"
	"github.com/exmlql/exmlqld/internal/durable/task"
	"github.com/exmlql/exmlqld/internal/journal"
)

// Kinds are the kinds of table.
var Kinds = []connect.Kind{
	{Role: connect.Table, Key: "sql", New: newSQL},
	{Role: connect.Table, Key: "csv", New: newCSV},
}

const (
	usualInterval = 10 * time.Second
	logTimeout    = time.Minute
)

// content is what a table should hold.
type content struct {
	rows map[string][]byte
	// faults has, by key, why a row cannot be used. The table keeps what it has under those.
	faults map[string]error
}

// follow looks at intervals, until a look fails. look returns nil if it knows that nothing has changed.
func follow(ctx context.Context, env *connect.Env, every time.Duration, look func() (*content, error)) error {
	var told map[string]error
	for {
		wanted, err := look()
		if err != nil {
			return err
		}
		if wanted != nil {
			if err := wanted.store(ctx, env); err != nil {
				return err
			}
			for _, key := range slices.Sorted(maps.Keys(wanted.faults)) {
				if told[key] == nil {
					env.SetAside(wanted.faults[key])
				}
			}
			told = wanted.faults
			env.Progress(words.Count(len(wanted.rows), "row")+" at "+time.Now().UTC().Format(time.RFC3339), 0)
		}
		if !task.Sleep(ctx, every) {
			return nil
		}
	}
}

func (c *content) store(ctx context.Context, env *connect.Env) error {
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	if err := env.Node.CatchUp(ctx); err != nil {
		return err
	}
	change := wire.TableChange{ID: rand.Text(), Entries: c.differences(env)}
	if len(change.Entries) == 0 {
		return nil
	}
	for _, part := range change.Parts(wire.TablePartBytes(env.Link.Conn.MaxPayload())) {
		applied, err := env.Node.Log().Submit(ctx, journal.Record{Kind: journal.ChangeTable, Name: env.Name, Body: part})
		if err = cmp.Or(err, applied.Refusal); err != nil {
			return err
		}
	}
	env.Moved(len(change.Entries))
	return nil
}

func (c *content) differences(env *connect.Env) (changes []wire.EntryChange) {
	present := map[string][]byte{}
	env.Node.Look(func(d *journal.Directory) {
		for _, key := range d.Tables().Keys(env.Name, "", math.MaxInt32) {
			present[key], _ = d.Tables().Entry(env.Name, key) // Entries are replaced, never changed.
		}
	})
	most := min(env.Limits.DocumentBytes, int(env.Link.Conn.MaxPayload())/3*2)
	for key, xml := range c.rows {
		if len(xml)+len(key) > most {
			c.faults[key] = fmt.Errorf("the row with the key %.80q has %d bytes, past the limit of %d", key, len(xml), most)
		}
		if c.faults[key] == nil && !bytes.Equal(xml, present[key]) {
			changes = append(changes, wire.EntryChange{Key: key, Payload: wire.PayloadOf(xml)})
		}
	}
	for key := range present {
		if c.rows[key] == nil {
			changes = append(changes, wire.EntryChange{Key: strings.ToValidUTF8(key, "\uFFFD"), Delete: true})
		}
	}
	slices.SortFunc(changes, func(a, b wire.EntryChange) int { return cmp.Compare(a.Key, b.Key) })
	return changes
}
