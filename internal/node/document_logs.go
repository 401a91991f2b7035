package node

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/durable/stream"
	"github.com/exmlql/exmlqld/internal/node/broker"
	"github.com/exmlql/exmlqld/internal/node/intake"
)

// An answer of the document logs vouches for them for documentLogsTrust, and one that takes documentLogsPatience is an outage.
const documentLogsTrust, documentLogsPatience = 50 * time.Millisecond, time.Second

// checkLogs refuses a number of logs that the system cannot have, and a system with some where there is no intake to divide the input.
func (n *Node) checkLogs() error {
	has, wanted := max(n.system.Logs, 1), n.config.Logs
	switch {
	case n.system.Partitions > 1 && wanted != 0 && wanted != has:
		return broker.BadOption("--logs %d: this system was created with %d, and that cannot be changed in place", wanted, has)
	case has > 1 && n.config.Broker == nil:
		return broker.BadOption("this system has --logs %d, which needs the embedded NATS", has)
	}
	return nil
}

// openDocumentLogs comes once it is settled whether the system has any.
func (n *Node) openDocumentLogs(ctx context.Context) error {
	if n.system.Logs == 0 {
		if n.link.IsShared {
			n.log.Ends.Fix()
		}
		return nil
	}
	for number := range n.system.Logs {
		n.log.documentLogs = append(n.log.documentLogs, n.link.Stream(wire.DocumentLog(number)))
	}
	return n.link.WhileStarting(ctx, func(ctx context.Context) error {
		for number, log := range n.log.documentLogs {
			err := n.link.Configure(ctx, log.Name, func(config *jetstream.StreamConfig) {
				config.Description = "exmlqld: the documents of some subjects"
				config.Subjects = []string{wire.DocumentsSubject(number, "*", "*")}
				config.AllowDirect, config.DenyDelete = true, true
			})
			if err != nil {
				return err
			}
		}
		if _, err := n.log.measureDocumentLogs(ctx); err != nil {
			return err
		}
		return n.log.intake.Divide(ctx, n.group, intake.Division{Logs: n.system.Logs, Partitions: n.system.Partitions, Node: n.config.Name})
	})
}

// DocumentLogs names those of a stored system.
func DocumentLogs(ctx context.Context, link *durable.Link) (names []string, err error) {
	s, err := readSystem(ctx, link)
	for number := range s.Logs {
		names = append(names, wire.DocumentLog(number))
	}
	return names, err
}

// measureDocumentLogs returns their bytes. That all answer shows too that documents can be stored.
func (l *Log) measureDocumentLogs(ctx context.Context) (bytes int64, err error) {
	if len(l.documentLogs) == 0 {
		return 0, nil
	}
	ctx, cancel := l.link.Attempt(ctx)
	defer cancel()
	asked := time.Now()
	states, failures := make([]stream.State, len(l.documentLogs)), make([]error, len(l.documentLogs))
	var all sync.WaitGroup
	for i, log := range l.documentLogs {
		all.Go(func() { states[i], failures[i] = log.State(ctx) })
	}
	all.Wait()
	err = cmp.Or(failures...)
	if l.link.IsShared {
		l.contact.withDocumentLogs.Store(&asked)
		l.contact.lacksDocumentLog.Store(err != nil)
	}
	if err != nil {
		return 0, err
	}
	for _, state := range states {
		bytes += state.Bytes
	}
	l.documentBytes.Store(bytes)
	return bytes, nil
}

// confirmDocumentLogs comes before anything is put in the log. That goes on, and fires deadlines, while a document log is out.
func (l *Log) confirmDocumentLogs(ctx context.Context) {
	asked := l.contact.withDocumentLogs.Load()
	if asked == nil || time.Since(*asked) < documentLogsTrust || l.contact.lacksDocumentLog.Load() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, documentLogsPatience)
	defer cancel()
	_, _ = l.measureDocumentLogs(ctx) // The contact notes a failure.
}

// A writtenBy names the packs that one node has stored in one document log. Their stubs are in the same order.
type writtenBy struct {
	log  int
	node string
}

// trimWithDocuments removes the entries before one, and then the documents that they name, with any that their nodes stored in vain before.
func (k *keeper) trimWithDocuments(ctx context.Context, keepFrom uint64) error {
	var last map[writtenBy]uint64
	if len(k.log.documentLogs) > 0 {
		last = map[writtenBy]uint64{}
		err := k.log.HeadersBelow(ctx, keepFrom, func(header wire.Header) {
			for _, p := range wire.StoredPacks(header) {
				last[writtenBy{p.Log, p.Node}] = max(last[writtenBy{p.Log, p.Node}], p.Sequence)
			}
		})
		if err != nil {
			return err
		}
	}
	if err := cmp.Or(k.log.TrimBelow(ctx, keepFrom), k.link.Flush(wire.LogStream)); err != nil {
		return err
	}
	maps.Copy(k.unnamed, last)
	return k.trimDocuments(ctx)
}

func (k *keeper) trimDocuments(ctx context.Context) error {
	for by, last := range k.unnamed {
		log := k.link.Stream(wire.DocumentLog(by.log))
		if err := log.TrimSubjects(ctx, wire.DocumentsSubject(by.log, "*", by.node), last+1); err != nil {
			return err
		}
		delete(k.unnamed, by)
	}
	return nil
}
