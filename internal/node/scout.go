package node

import (
	"context"
	"errors"
	"time"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/durable/task"
	"github.com/exmlql/exmlqld/internal/journal"
)

// During a warm start, and while commands come one after another, the scout reads every entry, in runs that end at one of these.
const (
	scoutEntries = 4096
	scoutBytes   = 4 << 20
)

// commandSubjects are those of the commands that a partition must foresee outside a warm start.
var commandSubjects = []string{wire.LogPrefix + "sub.*", wire.LogPrefix + string(journal.WarmBegin)}

// scout gives the partition each command about a subscription as soon as it is in the log.
func (o *owner) scout(ctx context.Context) error {
	for {
		began := time.Now()
		last, lastCommand := o.roster.reader.feed.Extent()
		if err := o.scoutThrough(ctx, last, lastCommand); errors.Is(err, wire.ErrNewerFormat) {
			return err
		} // The next turn makes up for any other failure.
		// A lane that keeps up will have had the command after this pause. A flood of commands makes it longer.
		pause := min(max(4*time.Since(began), 10*time.Millisecond), 200*time.Millisecond)
		select {
		case <-o.commands:
		case <-time.After(time.Second):
		case <-ctx.Done():
			return nil
		}
		task.Sleep(ctx, pause)
	}
}

func (o *owner) scoutThrough(ctx context.Context, last, lastCommand uint64) error {
	p := o.partition
	for next, isWarming, isDense := o.foreseen.Load()+1, false, false; next <= last; {
		run, err := []journal.Entry{{Position: wire.Position{Sequence: last}}}, error(nil)
		if fed := o.fedRun(next, last, isWarming || next <= lastCommand); len(fed) > 0 {
			run = fed
		} else if isWarming || isDense && next <= lastCommand {
			run, err = o.readRun(ctx, next, last)
		} else if next <= lastCommand {
			run[0], err = o.nextCommand(ctx, next, last)
		}
		if err != nil || len(run) == 0 {
			return err
		}
		isDense = run[0].Sequence == next && run[len(run)-1].Kind.IsOfSubscription()
		if err := o.do(ctx, func() {
			if isWarming || !p.IsWarming() { // Otherwise it needs the entries that were passed over.
				for i := range run {
					p.Foresee(&run[i])
				}
			}
			next, isWarming = p.Foreseen()+1, p.IsWarming()
		}); err != nil {
			return err
		}
	}
	return nil
}

// fedRun returns the first entries from one through another, if they are wanted and the feed has them.
func (o *owner) fedRun(first, last uint64, isWanted bool) (run []journal.Entry) {
	var entry journal.Entry
	for next := first; isWanted && next <= min(last, first+scoutEntries); next++ {
		if isFound, _ := o.roster.reader.feed.Get(next, &entry); !isFound {
			break
		}
		run = append(run, entry)
	}
	return run
}

// nextCommand returns the first from one entry through another or, if there is none, an empty entry at the end.
func (o *owner) nextCommand(ctx context.Context, first, last uint64) (journal.Entry, error) {
	entry := journal.Entry{Position: wire.Position{Sequence: last}}
	for _, subject := range commandSubjects {
		message, err := o.roster.log.Next(ctx, first, subject)
		if err == nil && message.Sequence <= entry.Sequence {
			entry, err = journal.Decode(message)
		}
		if err != nil && !errors.Is(err, stream.ErrNoMessage) {
			return entry, err
		}
	}
	return entry, nil
}

func (o *owner) readRun(ctx context.Context, first, last uint64) (run []journal.Entry, err error) {
	bytes := 0
	_, err = o.roster.log.Read(ctx, first, min(last, first+scoutEntries), func(message wire.Message) error {
		entry, err := journal.Decode(message)
		run, bytes = append(run, entry), bytes+len(message.Data)
		if err == nil && bytes >= scoutBytes {
			return stream.ErrEnough
		}
		return err
	})
	return run, err
}
