package stream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/nats-io/nats.go"
)

// exportSilence is how long an export may send nothing.
const exportSilence = 30 * time.Second

// Description is a stream's configuration and state, as NATS wrote them.
type Description struct {
	Config json.RawMessage `json:"config"`
	State  json.RawMessage `json:"state"`
}

// DropReplicas fits the description to a NATS that is no cluster.
func (d *Description) DropReplicas() {
	var config map[string]json.RawMessage
	if json.Unmarshal(d.Config, &config) == nil && config != nil { // NATS will say what is wrong with it.
		config["num_replicas"] = json.RawMessage("1")
		d.Config, _ = json.Marshal(config)
	}
}

// Export copies the stream, with its sequences, times and consumers. It calls begin once, and then write for each chunk.
func (s Stream) Export(ctx context.Context, begin func(Description) error, write func(chunk []byte) error) error {
	inbox, err := s.Conn.SubscribeSync(s.Conn.NewInbox())
	if err != nil {
		return err
	}
	defer func() { _ = inbox.Unsubscribe() }()
	var description Description
	if err := s.call(ctx, "STREAM.SNAPSHOT", map[string]any{"deliver_subject": inbox.Subject}, &description); err != nil {
		return err
	}
	if err := begin(description); err != nil {
		return err
	}
	for {
		wait, cancel := context.WithTimeout(ctx, exportSilence)
		chunk, err := inbox.NextMsgWithContext(wait)
		cancel()
		if err != nil {
			return fmt.Errorf("stream %s: %w", s.Name, err)
		}
		if len(chunk.Data) == 0 {
			if status := chunk.Header.Get("Status"); status != "" && status != "204" {
				return fmt.Errorf("stream %s: %s", s.Name, chunk.Header.Get("Description"))
			}
			return nil
		}
		if err = write(chunk.Data); err == nil && chunk.Reply != "" {
			err = chunk.Respond(nil)
		}
		if err != nil {
			return err
		}
	}
}

// Import creates the stream from what Export gave.
func (s Stream) Import(ctx context.Context, description Description, chunks iter.Seq2[[]byte, error]) error {
	var reply struct {
		Subject string `json:"deliver_subject"`
	}
	if err := s.call(ctx, "STREAM.RESTORE", description, &reply); err != nil {
		return err
	}
	for chunk, err := range chunks {
		if err == nil && len(chunk) == 0 {
			err = errors.New("an empty chunk would end the stream early")
		}
		if err == nil {
			err = s.sendChunk(ctx, reply.Subject, chunk)
		}
		if err != nil {
			return err
		}
	}
	// The answer to the last, empty chunk comes when all is stored, however long that takes.
	return s.exchangePatiently(ctx, reply.Subject, nil, nil)
}

// sendChunk waits for a cluster to spread the news that one of its nodes listens on the subject.
func (s Stream) sendChunk(ctx context.Context, subject string, chunk []byte) error {
	for began := time.Now(); ; time.Sleep(retryPause) {
		if err := s.exchange(ctx, subject, chunk, nil); !errors.Is(err, nats.ErrNoResponders) || time.Since(began) > requestTimeout {
			return err
		}
	}
}
