package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/connect"
	"github.com/exmlql/exmlqld/internal/connect/dial"
)

const (
	// surveyInterval is the time between questions for the topics' partitions and ends, which also show a broker that is down.
	surveyInterval = 5 * time.Second
	surveyTimeout  = 10 * time.Second
)

var (
	topicName  = regexp.MustCompile(`^[-._0-9A-Za-z]{1,249}$`)
	headerName = regexp.MustCompile(`^[-._0-9A-Za-z]+$`)
)

// kafka reads partitions from the offsets in its cursor. It is in no consumer group, whose offsets could not be stored with the documents.
type kafka struct {
	options  []kgo.Opt
	topics   []string
	subject  string
	isLatest bool
}

func newKafka(s *connect.Settings) connect.Connector {
	k := &kafka{options: dial.Kafka(s), topics: s.Strings("topic"), subject: readSubject(s), isLatest: s.Choice("start", "earliest", "latest") == "latest"}
	s.Require("topic")
	if slices.ContainsFunc(k.topics, func(topic string) bool { return !topicName.MatchString(topic) }) {
		s.Fail("topic", "want a name of letters, digits, ., _ and -, or a list such as [orders, payments]")
	}
	return k
}

// A consumer is a Kafka source while it runs. The cursor has each topic's id under its name, and the next offset under topic/partition.
type consumer struct {
	*kafka
	env    *connect.Env
	batch  *batch
	client *kgo.Client
	// ends has the partitions that are being read.
	ends map[string]int64
}

func partitionKey(topic string, partition int32) string {
	return topic + "/" + strconv.Itoa(int(partition))
}

func (c *consumer) next(key string) int64 {
	offset, _ := strconv.ParseInt(c.batch.get(key), 10, 64)
	return offset
}

func (k *kafka) Run(ctx context.Context, env *connect.Env) (err error) {
	c := &consumer{kafka: k, env: env, ends: map[string]int64{}}
	if c.batch, err = openBatch(ctx, env); err != nil {
		return err
	}
	c.client, err = kgo.NewClient(append(slices.Clip(k.options),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.FetchMaxBytes(8<<20), kgo.FetchMaxWait(time.Second),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()), kgo.MetadataMinAge(time.Second), kgo.RetryTimeout(surveyTimeout/4))...)
	if err != nil {
		return err
	}
	defer c.client.Close()
	for err == nil {
		if err = c.survey(ctx); err == nil {
			err = c.readUntil(ctx, time.Now().Add(surveyInterval))
		}
	}
	return err
}

// survey begins to read the partitions that are new.
func (c *consumer) survey(ctx context.Context) error {
	asking, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	admin := kadm.NewClient(c.client)
	topics, err := admin.ListTopics(asking, c.topics...)
	if err != nil {
		return fmt.Errorf("asking Kafka for its topics: %w", err)
	}
	for _, topic := range topics.Sorted() {
		if topic.Err != nil {
			return fmt.Errorf("the topic %s: %w", topic.Topic, topic.Err)
		}
	}
	starts, err := admin.ListStartOffsets(asking, c.topics...)
	ends, failure := admin.ListCommittedOffsets(asking, c.topics...)
	if err := cmp.Or(err, failure); err != nil && len(c.ends) == 0 {
		return fmt.Errorf("asking Kafka for offsets: %w", err)
	}
	for _, topic := range topics.Sorted() {
		if err := c.surveyTopic(topic, starts, ends); err != nil {
			return err
		}
	}
	return c.flush(ctx)
}

func (c *consumer) surveyTopic(topic kadm.TopicDetail, starts, ends kadm.ListedOffsets) error {
	name, known := topic.Topic, c.batch.get(topic.Topic)
	if id := topic.ID.String(); known == "" || topic.ID != (kadm.TopicID{}) && known != id {
		if _, isRead := c.ends[partitionKey(name, 0)]; isRead {
			return fmt.Errorf("the topic %s has been made anew", name)
		}
		for key := range c.batch.cursor {
			if strings.HasPrefix(key, name+"/") && known != (kadm.TopicID{}).String() {
				c.batch.set(key, "")
			}
		}
		c.batch.set(name, id)
	}
	for _, number := range topic.Partitions.Numbers() {
		key := partitionKey(name, number)
		start, hasStart := starts.Lookup(name, number)
		end, hasEnd := ends.Lookup(name, number)
		if err := cmp.Or(start.Err, end.Err); err != nil || !hasStart || !hasEnd { // The others go on, unless their place is yet to be chosen.
			err = fmt.Errorf("the partition %s: %w", key, cmp.Or(err, errors.New("its leader does not answer")))
			if known == "" {
				return err
			}
			c.env.Trouble(err)
			continue
		}
		if _, isRead := c.ends[key]; !isRead {
			offset := c.resume(key, start.Offset, end.Offset, known == "")
			c.batch.set(key, strconv.FormatInt(offset, 10))
			c.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{name: {number: kgo.NewOffset().At(offset)}})
		}
		c.ends[key] = end.Offset
	}
	return nil
}

// resume returns the offset to go on from, and reports what Kafka has lost.
func (c *consumer) resume(key string, start, end int64, isNewTopic bool) int64 {
	switch next := c.next(key); {
	case isNewTopic && c.isLatest:
		return end
	case c.batch.get(key) == "":
		return start
	case next < start:
		c.env.SetAside(fmt.Errorf("%s: Kafka has deleted the offsets %d to %d before they were read", key, next, start-1))
		return start
	case next > end:
		c.env.SetAside(fmt.Errorf("%s: Kafka has lost the offsets %d to %d, which were read; going on from its end", key, end, next-1))
		return end
	default:
		return next
	}
}

func (c *consumer) readUntil(ctx context.Context, until time.Time) error {
	polling, cancel := context.WithDeadline(ctx, until)
	defer cancel()
	for polling.Err() == nil {
		fetches := c.client.PollFetches(polling)
		for _, record := range inOrderOfTime(fetches) {
			if err := c.take(ctx, record); err != nil {
				return err
			}
		}
		if err := c.flush(ctx); err != nil {
			return err
		}
		for _, failure := range fetches.Errors() {
			if !errors.Is(failure.Err, polling.Err()) {
				return fmt.Errorf("reading %s: %w", partitionKey(failure.Topic, failure.Partition), failure.Err)
			}
		}
	}
	return ctx.Err()
}

// inOrderOfTime merges the partitions of one fetch, and keeps the order of each.
func inOrderOfTime(fetches kgo.Fetches) (records []*kgo.Record) {
	latest := map[string]time.Time{}
	fetches.EachRecord(func(r *kgo.Record) {
		key := partitionKey(r.Topic, r.Partition)
		if r.Timestamp.Before(latest[key]) {
			r.Timestamp = latest[key]
		}
		records, latest[key] = append(records, r), r.Timestamp
	})
	slices.SortStableFunc(records, func(a, b *kgo.Record) int { return a.Timestamp.Compare(b.Timestamp) })
	return records
}

func (c *consumer) take(ctx context.Context, r *kgo.Record) error {
	key := partitionKey(r.Topic, r.Partition)
	if r.Offset < c.next(key) {
		return nil
	}
	document := wire.Message{Subject: c.subject, Header: headerOf(r), Data: r.Value}
	if c.batch.isFullFor(document) {
		if err := c.flush(ctx); err != nil {
			return err
		}
	}
	if err := c.batch.checkSize(document); err != nil {
		c.env.SetAside(fmt.Errorf("%s at offset %d: %w", key, r.Offset, err))
	} else if !r.Attrs.IsControl() && r.Value != nil {
		c.batch.add(document)
	}
	c.batch.set(key, strconv.FormatInt(r.Offset+1, 10))
	return nil
}

// headerOf leaves out the names that NATS and the server give a meaning to, but for the start.
func headerOf(r *kgo.Record) wire.Header {
	header := wire.Header{}
	for _, h := range r.Headers {
		name := strings.ToLower(h.Key)
		isReserved := strings.HasPrefix(name, "nats-") || strings.HasPrefix(name, "exmlql-") && !strings.EqualFold(name, wire.Start)
		if !isReserved && !strings.HasPrefix(name, "kafka-") && headerName.MatchString(name) {
			header[h.Key] = append(header[h.Key], headerText(string(h.Value)))
		}
	}
	header.Set("Kafka-Topic", r.Topic)
	header.Set("Kafka-Partition", strconv.Itoa(int(r.Partition)))
	header.Set("Kafka-Offset", strconv.FormatInt(r.Offset, 10))
	if len(r.Key) > 0 {
		header.Set("Kafka-Key", headerText(string(r.Key)))
	}
	return header
}

func (c *consumer) flush(ctx context.Context) error {
	if err := c.batch.flush(ctx); err != nil {
		return err
	}
	var lag int64
	var places []string
	for _, key := range slices.Sorted(maps.Keys(c.ends)) {
		lag, places = lag+max(c.ends[key]-c.next(key), 0), append(places, key+"@"+c.batch.get(key))
	}
	c.env.Progress(strings.Join(places, " "), uint64(lag))
	return nil
}
