package sink

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/connect"
	"github.com/exmlql/exmlqld/internal/connect/dial"
	"github.com/exmlql/exmlqld/internal/durable/task"
)

// kafka keys each record by its subscription, as Kafka keeps order only within a partition.
type kafka struct {
	*sink
	options []kgo.Opt
	most    int
}

// recordOverhead is more than a record's key and headers take.
const recordOverhead = 8 << 10

var kafkaTopic = regexp.MustCompile(`^[-.\w]{1,249}$`)

func newKafka(s *connect.Settings) connect.Connector {
	k := &kafka{options: dial.Kafka(s), sink: newSink(s, false)}
	topic, most := s.String("topic"), s.Int("max_bytes", 1_000_000)
	s.Require("topic")
	if !kafkaTopic.MatchString(topic) {
		s.Fail("topic", "want up to 249 letters, digits, dots, _ and -")
	}
	if most < 512 || most > 64<<20 {
		s.Fail("max_bytes", "want a number from 512 to %d", 64<<20)
	}
	k.options = append(k.options, kgo.DefaultProduceTopic(topic), kgo.ProducerBatchMaxBytes(int32(most)), kgo.ProducerLinger(0), kgo.AllowAutoTopicCreation())
	k.most, k.target, k.batch = most, k, 1024
	return k.sink
}

type kafkaSession struct {
	*kafka
	client *kgo.Client
}

func (k *kafka) open(ctx context.Context) (session, error) {
	client, err := kgo.NewClient(k.options...)
	if err != nil {
		return nil, err
	}
	if err := client.Ping(ctx); err != nil { // A producer would only go on trying, and not say why.
		client.Close()
		return nil, err
	}
	return kafkaSession{k, client}, nil
}

func (s kafkaSession) close() { s.client.Close() }

// send does not use ProduceSync, which outlasts its context while a request has no answer.
func (s kafkaSession) send(ctx context.Context, items []item) (int, error) {
	var outcomes []chan error
	for _, i := range items {
		record := &kgo.Record{Key: []byte(i.Header.Get(wire.Subscription)), Value: i.body}
		headers := i.headers(s.format)
		for _, name := range slices.Sorted(maps.Keys(headers)) {
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: name, Value: []byte(headers[name])})
		}
		// One that may be too large goes last, or those behind it would overtake the refusal and then come again.
		outcome := make(chan error, 1)
		outcomes = append(outcomes, outcome)
		s.client.Produce(ctx, record, func(_ *kgo.Record, err error) { outcome <- err })
		if len(i.body) > s.most-recordOverhead {
			break
		}
	}
	for n, outcome := range outcomes {
		failure, err := task.Receive(ctx, outcome)
		switch err = cmp.Or(err, failure); {
		case errors.Is(err, kerr.MessageTooLarge), errors.Is(err, kerr.RecordListTooLarge), errors.Is(err, kerr.InvalidRecord):
			return n, refusal{err}
		case err != nil:
			return n, err
		}
	}
	return len(outcomes), nil
}
