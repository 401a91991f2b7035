package connect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core/warm"
	"github.com/exmlql/exmlqld/internal/durable/task"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/node/lease"
)

// Supervisor keeps connectors running, each while this node has it as a duty.
type Supervisor struct {
	duties     *lease.Duties
	node       string
	connectors []*supervised
}

type supervised struct {
	Connector
	duty string
	env  *Env
	// hindrance says why it may not run yet. It is nil for all but sources.
	hindrance func() error
}

// New returns a supervisor whose connectors wait for Run.
func New(file *File, host Host) *Supervisor {
	s := &Supervisor{duties: host.Node.Duties(), node: host.Node.Name()}
	for _, d := range file.declared {
		role := string(d.kind.Role)
		env := &Env{Host: host, Name: d.name, secrets: &file.secrets, logger: host.Link.Logger.With().Str(role, d.name).Logger()}
		env.meter.status = apitype.Connector{Role: role, Name: d.name, Kind: d.kind.Key, State: apitype.ConnectorWaiting}
		s.connectors = append(s.connectors, &supervised{Connector: d.connector, duty: role + "." + d.name, env: env})
	}
	return s
}

// Run works until ctx ends. No failure of a connector ends it.
func (s *Supervisor) Run(ctx context.Context) error {
	var running sync.WaitGroup
	for _, c := range s.connectors {
		report := func() []byte { return wire.JSON(c.env.meter.read()) }
		running.Go(func() {
			if c.env.meter.read().Role == string(Source) {
				s.awaitTables(ctx)
				c.hindrance = func() error { return s.checkTables(c.env) }
			}
			s.duties.Do(ctx, c.duty, report, func(ctx context.Context) { c.keepRunning(ctx, s.node) })
		})
	}
	running.Wait()
	return nil
}

// awaitTables lets each table have one try, so that the first documents do not meet one that is empty or stale.
func (s *Supervisor) awaitTables(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	isUntried := func(c apitype.Connector) bool {
		return c.Role == string(Table) && (c.State == apitype.ConnectorWaiting || c.State == apitype.ConnectorStarting)
	}
	for slices.ContainsFunc(s.Status(), isUntried) && ctx.Err() == nil {
		task.Sleep(ctx, 10*time.Millisecond)
	}
}

// checkTables fails while a subscription reads a table that has never been loaded, as documents would meet it empty.
func (s *Supervisor) checkTables(env *Env) (err error) {
	for _, c := range s.Status() {
		if c.Role != string(Table) || c.Position != "" {
			continue
		}
		env.Node.Look(func(d *journal.Directory) {
			if len(d.Tables().Keys(c.Name, "", 1)) > 0 {
				return
			}
			if reader, isRead := readerOf(d, c.Name); isRead {
				err = fmt.Errorf("it waits for the table %s, which %s reads and which has never been loaded", c.Name, reader)
			}
		})
	}
	return err
}

func readerOf(d *journal.Directory, table string) (name string, ok bool) {
	for _, name := range d.Subscriptions("", math.MaxInt32) {
		if text, _ := d.Text(name); strings.Contains(text, table) {
			compiled, err := (&exmlql.Compiler{Stored: true}).ParseOne(name, text)
			if err == nil && slices.Contains(warm.TiesOf(compiled).Reads, table) {
				return name, true
			}
		}
	}
	return "", false
}

func (c *supervised) keepRunning(ctx context.Context, node string) {
	c.env.meter.change(func(s *apitype.Connector) { s.State, s.Node = apitype.ConnectorStarting, node })
	defer c.env.meter.change(func(s *apitype.Connector) { s.State, s.Node, s.Lag = apitype.ConnectorWaiting, "", 0 })
	var pause Backoff
	for {
		began, before := time.Now(), c.env.meter.read().Moved
		err := c.runOnce(ctx)
		if ctx.Err() != nil {
			return
		}
		if c.env.meter.read().Moved > before || time.Since(began) > longestPause {
			pause.Reset()
		}
		c.env.Trouble(cmp.Or(err, errors.New("it has stopped")))
		if !pause.Wait(ctx) {
			return
		}
	}
}

func (c *supervised) runOnce(ctx context.Context) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer func() {
		if failure := recover(); failure != nil {
			err = fmt.Errorf("internal error: %v", failure)
		}
	}()
	if c.hindrance != nil {
		if err := c.hindrance(); err != nil {
			return err
		}
	}
	return c.Run(ctx, c.env)
}

const firstPause, longestPause = 100 * time.Millisecond, 30 * time.Second

// Backoff is a pause that doubles from 100 ms to 30 s. The zero value is ready.
type Backoff struct{ last time.Duration }

// Wait reports whether ctx has lasted.
func (b *Backoff) Wait(ctx context.Context) bool {
	b.last = min(max(2*b.last, firstPause), longestPause)
	return task.Sleep(ctx, b.last-rand.N(b.last/4))
}

// Reset follows a success.
func (b *Backoff) Reset() { b.last = 0 }
