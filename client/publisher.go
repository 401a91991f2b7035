package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/durable/stream"
)

const (
	// A Publisher's window stays far below what a server or NATS queues.
	windowMessages, windowDocuments, windowBytes = 2048, 8192, 16 << 20
	// A pack is sent when it has packDocuments, and after packDelay at the latest.
	packDocuments, packDelay = 512, time.Millisecond
)

// Publisher sends documents in order without waiting for each acknowledgement. Where the
// server allows that, it sends many in one message. It is for one goroutine.
type Publisher struct {
	client *Client
	// server is nil until the first document.
	server *Status

	// mu guards what the timer of the pack touches.
	mu    sync.Mutex
	timer *time.Timer
	// pack will be sent on subject.
	pack      wire.Packer
	subject   string
	unsettled []parcel
	documents int
	bytes     int

	settled, acknowledged, duplicates int
}

// A parcel is a message that has been sent, or has failed to be.
type parcel struct {
	msg       *nats.Msg
	documents int
	answer    jetstream.PubAckFuture
	err       error
}

// Publisher returns a new Publisher.
func (c *Client) Publisher() *Publisher { return &Publisher{client: c} }

// Publish sends a copy of a document, and waits only if too many are unacknowledged.
// An error may be that of an earlier document, and then this one was not sent. Documents
// that were sent after the one that failed may have been stored, and the error says so.
func (p *Publisher) Publish(ctx context.Context, document Document) error {
	if err := checkSubject(document.Subject); err != nil {
		return err
	}
	if p.server == nil {
		status, _ := p.client.Status(ctx) // Without it, each document is a message.
		p.server = &status
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.unsettled) >= windowMessages || p.documents >= windowDocuments || p.bytes >= windowBytes {
		if err := p.settleOldest(ctx); err != nil {
			return err
		}
	}
	if p.canPack(document) {
		p.addToPack(document)
		return nil
	}
	p.sendPack()
	msg := &nats.Msg{Subject: document.Subject, Header: maps.Clone(nats.Header(document.header())), Data: slices.Clone(document.XML)}
	sent := p.send(msg, 1)
	if sent.err != nil {
		return p.client.explainPublish(ctx, msg, sent.err)
	}
	p.keep(sent)
	return nil
}

// canPack leaves a document that may be refused to itself.
func (p *Publisher) canPack(d Document) bool {
	for name := range d.Header {
		if wire.IsCondition(name) || name == wire.Pack {
			return false
		}
	}
	return p.server.Packing != wire.NoPacks && d.packedSize() < p.server.PackBytes/2 &&
		slices.ContainsFunc(p.server.Inputs, func(input string) bool { return wire.Matches(input, d.Subject) })
}

func (d Document) packedSize() int { return wire.PackedSize(d.Subject, d.Header, d.XML) }

func (p *Publisher) addToPack(d Document) {
	if len(p.pack.Bytes())+d.packedSize() > p.server.PackBytes || p.server.Packing != wire.PackAny && d.Subject != p.subject {
		p.sendPack()
	}
	if p.pack.Count == 0 {
		p.subject, p.timer = d.Subject, time.AfterFunc(packDelay, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.sendPack()
		})
	}
	p.pack.Add(d.Subject, d.header(), d.XML)
	if p.pack.Count == packDocuments {
		p.sendPack()
	}
}

// sendPack sends a document that has stayed alone as it is.
func (p *Publisher) sendPack() {
	if p.pack.Count == 0 {
		return
	}
	p.timer.Stop()
	msg := &nats.Msg{Subject: p.subject, Header: nats.Header{wire.Pack: {strconv.Itoa(p.pack.Count)}}, Data: slices.Clone(p.pack.Bytes())}
	if p.pack.Count == 1 {
		alone, _ := wire.Unpack(nil, msg.Data) // It has just been packed.
		msg = stream.Msg(alone[0])
	}
	p.keep(p.send(msg, p.pack.Count))
	p.pack.Reset()
}

func (p *Publisher) send(msg *nats.Msg, documents int) parcel {
	answer, err := p.client.js.PublishMsgAsync(msg, jetstream.WithRetryAttempts(0)) // A retry could overtake later documents.
	return parcel{msg, documents, answer, err}
}

func (p *Publisher) keep(sent parcel) {
	p.unsettled, p.documents, p.bytes = append(p.unsettled, sent), p.documents+sent.documents, p.bytes+len(sent.msg.Data)
}

// Flush waits until every document sent is stored, or returns the error of the first that is not.
func (p *Publisher) Flush(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sendPack()
	for len(p.unsettled) > 0 {
		if err := p.settleOldest(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Acknowledged counts the documents that are known to be in the log.
func (p *Publisher) Acknowledged() int { return p.acknowledged }

// Duplicates counts those of them that were there already, under the same subject and Nats-Msg-Id.
func (p *Publisher) Duplicates() int { return p.duplicates }

// settleOldest waits for one answer. After a failure it settles the rest too, so that the count is true.
func (p *Publisher) settleOldest(ctx context.Context) error {
	failed := p.settled + 1
	oldest := p.takeOldest()
	var err error
	if oldest.err == nil && len(oldest.answer.Ok()) > 0 {
		err = p.await(ctx, oldest)
	} else {
		err = p.client.await(ctx, oldest.msg.Subject, func(ctx context.Context) error { return p.await(ctx, oldest) })
	}
	if err == nil {
		return nil
	}
	p.sendPack()
	later, before := p.documents+oldest.documents-1, p.acknowledged
	p.settleRest(ctx, err)
	err = p.client.explainPublish(ctx, oldest.msg, err)
	if later == 0 {
		return err
	}
	return fmt.Errorf("document %d: %w; of the %d sent after it, %d are known to be stored", failed, err, later, p.acknowledged-before)
}

func (p *Publisher) settleRest(ctx context.Context, failure error) {
	patience := p.client.timeout
	if errors.Is(failure, nats.ErrPermissionViolation) || errors.Is(failure, context.DeadlineExceeded) {
		patience = refusalPoll // No more answers are to be expected.
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for len(p.unsettled) > 0 {
		_ = p.await(ctx, p.takeOldest()) // The first failure stands for all.
	}
}

func (p *Publisher) takeOldest() parcel {
	oldest := p.unsettled[0]
	p.unsettled[0], p.unsettled = parcel{}, p.unsettled[1:]
	p.documents, p.bytes, p.settled = p.documents-oldest.documents, p.bytes-len(oldest.msg.Data), p.settled+oldest.documents
	return oldest
}

// await counts a parcel's documents once they are stored. The answer to a pack has the number of duplicates as its value.
func (p *Publisher) await(ctx context.Context, sent parcel) error {
	if sent.err != nil {
		return sent.err
	}
	var ack *jetstream.PubAck
	select {
	case ack = <-sent.answer.Ok():
	case err := <-sent.answer.Err():
		return err
	case <-ctx.Done():
		if len(sent.answer.Ok()) == 0 {
			return ctx.Err()
		}
		ack = <-sent.answer.Ok()
	}
	duplicates, _ := strconv.Atoi(cmp.Or(ack.Value, "0"))
	if ack.Duplicate {
		duplicates = 1
	}
	p.acknowledged, p.duplicates = p.acknowledged+sent.documents, p.duplicates+duplicates
	return nil
}
