package intake

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/base/wire"
)

// read checks a publisher's message, and takes its documents into the batch.
func (in *Intake) read(msg *nats.Msg) (a arrival) {
	if wire.IsClientReply(msg.Reply, in.config.Inputs) {
		a.reply = msg.Reply
	}
	first := len(in.messages)
	if len(msg.Header) == 0 || msg.Header.Get(wire.Pack) == "" {
		in.messages = append(in.messages, wire.Message{Subject: msg.Subject, Header: wire.Header(msg.Header), Data: msg.Data})
	} else if len(msg.Data) > 2*wire.PackBytes { // Unpacked, it can take forty times as much.
		a.err = badRequest("the header %s is set, and the message is too large for a pack", wire.Pack)
	} else if unpacked, err := wire.Unpack(in.messages, msg.Data); err != nil || len(unpacked) == first {
		a.err = badRequest("the header %s is set, and the message is no pack", wire.Pack)
	} else {
		in.messages = unpacked
	}
	a.messages = in.messages[first:]
	for i := 0; i < len(a.messages) && a.err == nil; i++ {
		document := &a.messages[i]
		if isChecked := document.Subject == msg.Subject || i > 0 && document.Subject == a.messages[i-1].Subject; !isChecked {
			a.err = in.checkSubject(document.Subject)
		}
		a.err = cmp.Or(a.err, in.checkHeader(document.Header))
	}
	return a
}

// checkSubject is for a document in a pack, whose subject NATS has not seen.
func (in *Intake) checkSubject(subject string) error {
	isInput := slices.ContainsFunc(in.config.Inputs, func(input string) bool { return wire.Matches(input, subject) })
	if in.config.Packing != wire.PackAny || !isInput || len(subject) > wire.MaxSubjectBytes || !natsserver.IsValidPublishSubject(subject) {
		return badRequest("this pack cannot hold a document for %.80q", subject)
	}
	return nil
}

// checkHeader refuses what asks JetStream for something that the intake does not do.
func (in *Intake) checkHeader(header wire.Header) error {
	_, isResult := wire.ParseIdentity(header.Get(nats.MsgIdHdr))
	for name := range header {
		switch {
		case isResult: // It is relayed from a cluster, and those headers have done their work there.
		case name == jetstream.ExpectedStreamHeader && header.Get(name) == in.config.Stream:
		case wire.IsCondition(name):
			return badRequest("the header %.80s cannot be met; send the document without it", name)
		}
	}
	return nil
}

func badRequest(format string, args ...any) error {
	return &jetstream.APIError{Code: http.StatusBadRequest, ErrorCode: jetstream.JSErrCodeBadRequest, Description: fmt.Sprintf(format, args...)}
}

// lackOfRoom begins as JetStream's error for a full stream does.
func lackOfRoom(why string) error {
	return &jetstream.APIError{
		Code: http.StatusServiceUnavailable, ErrorCode: jetstream.ErrorCode(natsserver.JSStreamStoreFailedF), Description: "maximum bytes exceeded: " + why,
	}
}

// answer gives JetStream's acknowledgement. That of a pack has its last entry, and the number of duplicates as its value.
func (in *Intake) answer(a *arrival) {
	if a.reply == "" {
		if refusal, ok := errors.AsType[*jetstream.APIError](a.err); ok {
			in.config.Dropped(max(len(a.messages), 1), refusal.Description)
		} else if a.err != nil {
			in.config.Dropped(len(a.messages), a.err.Error())
		}
		return
	}
	text := append(append(in.line.scratch[:0], `{"stream":"`...), in.config.Stream...)
	text = strconv.AppendUint(append(text, `","seq":`...), a.last, 10)
	if a.err != nil {
		refusal, ok := errors.AsType[*jetstream.APIError](a.err)
		if !ok {
			refusal = &jetstream.APIError{Code: http.StatusServiceUnavailable, Description: "it may not be stored; send it again: " + a.err.Error()}
		}
		text = append(append(text, `,"error":`...), wire.JSON(refusal)...)
	} else if a.duplicates > 0 && len(a.messages) == 1 {
		text = append(text, `,"duplicate":true`...)
	} else if a.duplicates > 0 {
		text = fmt.Appendf(text, `,"val":"%d"`, a.duplicates)
	}
	in.line.scratch = append(text, '}')
	_ = in.line.conn.Publish(a.reply, in.line.scratch) // The publisher then times out, and sends it again.
}
