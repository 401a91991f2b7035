package source

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"
	mqtt "github.com/eclipse/paho.mqtt.golang"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/connect"
	"github.com/exmlql/exmlqld/internal/connect/dial"
	"github.com/exmlql/exmlqld/internal/durable/task"
)

// The keys of an MQTT source's cursor, and the beginnings of those for each packet id and topic.
const (
	clientKey, filtersKey, countKey, reuseKey = "client", "filters", "count", "reuse"
	packetPrefix, topicPrefix                 = "packet ", "topic "
)

const (
	// packetWindow is for how many messages a packet id is taken to mean the same one. There are 65,535.
	packetWindow = 1 << 14
	// rememberedKeys has room for all packet ids, and for some topics.
	rememberedKeys = 1 << 17
)

var topicFilter = regexp.MustCompile(`^((\+|[^+#/\x00]*)/)*(\+|#|[^+#/\x00]*)$`)

// mqttSource has a session that the broker keeps, and acknowledges a message once it is in the log.
//
// MQTT has no offsets. After a kill between the two steps, the broker sends the message again, with the same packet id
// and the flag DUP. So the cursor has the content of the latest packet ids, by which such a message is known.
type mqttSource struct {
	options       mqtt.ClientOptions
	filters       []string
	subject       string
	skipsRetained bool
}

func newMQTT(s *connect.Settings) connect.Connector {
	m := &mqttSource{options: dial.MQTT(s), filters: s.Strings("topic"), subject: readSubject(s)}
	m.skipsRetained = s.Choice("retained", "once", "skip") == "skip"
	s.Require("topic")
	if slices.ContainsFunc(m.filters, func(filter string) bool { return !topicFilter.MatchString(filter) }) {
		s.Fail("topic", "+ stands for a whole level, and # for the last, as in plant/+/alarms/#")
	}
	if m.options.ClientID != "" {
		s.Exclusive("client_id", fmt.Sprint("MQTT client ", m.options.Servers[0].Host, m.options.ClientID))
	}
	return m
}

// A session is an MQTT source while it is connected.
type session struct {
	*mqttSource
	env   *connect.Env
	batch *batch
	// count numbers the messages that have packet ids, and reuse is that of the last whose id had come within the window.
	count, reuse uint64
	taken        []mqtt.Message
	lastTopic    string
}

func (m *mqttSource) Run(ctx context.Context, env *connect.Env) error {
	const queued, quiesceMilliseconds = 1024, 250
	b, err := openBatch(ctx, env)
	if err != nil {
		return err
	}
	s, options := &session{mqttSource: m, env: env, batch: b}, m.options
	if options.ClientID == "" { // It is this log's own, so it moves to another node and is shared with no other server.
		if b.get(clientKey) == "" {
			b.set(clientKey, "exmlqld"+rand.Text()[:16])
		}
		options.ClientID = b.get(clientKey)
	}
	if err := b.flush(ctx); err != nil {
		return err
	}
	connected, lose := context.WithCancelCause(ctx)
	messages := make(chan mqtt.Message, queued)
	options.SetCleanSession(false).SetAutoAckDisabled(true)
	options.SetConnectionLostHandler(func(_ mqtt.Client, err error) { lose(fmt.Errorf("the connection to the broker has ended: %w", err)) })
	options.SetDefaultPublishHandler(func(_ mqtt.Client, message mqtt.Message) { _ = task.Send(connected, messages, message) })
	client := mqtt.NewClient(&options)
	defer client.Disconnect(quiesceMilliseconds)
	defer lose(nil)
	token := client.Connect()
	if err := dial.Await(ctx, token); err != nil {
		return fmt.Errorf("connecting to %s: %w", options.Servers[0].Host, err)
	}
	before := s.resume(token.(*mqtt.ConnectToken).SessionPresent())
	subscribed := make(chan error, 1)
	go func() { subscribed <- m.subscribe(connected, client, before) }() // The answer may come behind many messages.
	return s.read(ctx, connected, messages, subscribed)
}

// resume returns the filters that the broker has.
func (s *session) resume(isPresent bool) []string {
	s.count, _ = strconv.ParseUint(s.batch.get(countKey), 10, 64)
	s.reuse, _ = strconv.ParseUint(s.batch.get(reuseKey), 10, 64)
	before := s.batch.get(filtersKey)
	if isPresent {
		return strings.FieldsFunc(before, func(r rune) bool { return r == 0 })
	}
	if before != "" {
		s.env.SetAside(errors.New("the broker has not kept the session, so what was published meanwhile is lost"))
	}
	s.count += packetWindow // Its packet ids begin again.
	s.batch.set(filtersKey, "")
	return nil
}

// subscribe leaves alone the filters that the session has, as the broker would send their retained messages again.
func (m *mqttSource) subscribe(ctx context.Context, client mqtt.Client, before []string) error {
	for _, filter := range m.filters {
		if slices.Contains(before, filter) {
			continue
		}
		token := client.Subscribe(filter, 1, nil)
		if err := dial.Await(ctx, token); err != nil {
			return fmt.Errorf("subscribing to %s: %w", filter, err)
		}
		for _, granted := range token.(*mqtt.SubscribeToken).Result() {
			if granted > 2 {
				return fmt.Errorf("the broker refuses the subscription to %s", filter)
			}
		}
	}
	if unwanted := slices.DeleteFunc(before, func(filter string) bool { return slices.Contains(m.filters, filter) }); len(unwanted) > 0 {
		return dial.Await(ctx, client.Unsubscribe(unwanted...))
	}
	return nil
}

// read stores what has arrived even after the connection has ended, since a message at QoS 0 does not come again.
func (s *session) read(ctx, connected context.Context, messages <-chan mqtt.Message, subscribed <-chan error) (err error) {
	for isSubscribed := false; err == nil; {
		select {
		case err = <-subscribed:
			if err == nil {
				isSubscribed = true
				s.batch.set(filtersKey, strings.Join(s.filters, "\x00"))
			}
		case message := <-messages:
			if err := s.take(ctx, message); err != nil {
				return err
			}
		case <-connected.Done():
			err = context.Cause(connected)
		}
		for range len(messages) {
			if err := s.take(ctx, <-messages); err != nil {
				return err
			}
		}
		if err := s.flush(ctx); err != nil {
			return err
		}
		if isSubscribed && err == nil {
			s.env.Progress(cmp.Or(s.lastTopic, "subscribed"), uint64(len(messages)))
		}
	}
	return err
}

func (s *session) take(ctx context.Context, m mqtt.Message) error {
	s.lastTopic = headerText(m.Topic())
	document := wire.Message{Subject: s.subject, Header: wire.Header{"Mqtt-Topic": {s.lastTopic}}, Data: m.Payload()}
	if s.batch.isFullFor(document) {
		if err := s.flush(ctx); err != nil {
			return err
		}
	}
	s.taken = append(s.taken, m)
	topic := hexadecimal(xxhash.Sum64String(m.Topic()))
	content := hexadecimal(xxhash.Sum64String(m.Topic()) + xxhash.Sum64(m.Payload()))
	if s.isRedelivered(m, content) || m.Retained() && (s.skipsRetained || s.batch.get(topicPrefix+topic) == content) || len(m.Payload()) == 0 {
		return nil
	}
	if m.Retained() {
		document.Header.Set("Mqtt-Retained", "true")
	}
	s.batch.set(topicPrefix+topic, content)
	if err := s.batch.checkSize(document); err != nil {
		s.env.SetAside(fmt.Errorf("a message on %s: %w", s.lastTopic, err))
	} else {
		s.batch.add(document)
	}
	return nil
}

// isRedelivered notes a message's packet id. If the broker uses ids again soon, an equal message may be a new one, and is stored.
func (s *session) isRedelivered(m mqtt.Message, content string) bool {
	if m.Qos() == 0 {
		return false
	}
	key := packetPrefix + strconv.Itoa(int(m.MessageID()))
	digits, had, _ := strings.Cut(s.batch.get(key), " ")
	at, _ := strconv.ParseUint(digits, 10, 64)
	isRecent := func(number uint64) bool { return number > 0 && s.count-number < packetWindow }
	if isRecent(at) && m.Duplicate() && had == content && !isRecent(s.reuse) {
		return true
	}
	if isRecent(at) {
		s.reuse = s.count
		s.batch.set(reuseKey, strconv.FormatUint(s.reuse, 10))
	}
	s.count++
	s.batch.set(key, strconv.FormatUint(s.count, 10)+" "+content)
	return false
}

func (s *session) flush(ctx context.Context) error {
	s.batch.set(countKey, strconv.FormatUint(s.count, 10))
	if err := s.batch.flush(ctx); err != nil {
		return err
	}
	for _, m := range s.taken {
		m.Ack()
	}
	clear(s.taken)
	s.taken = s.taken[:0]
	return s.batch.forgetOldest(ctx, rememberedKeys, 0, func(key string) bool { return !strings.Contains(key, " ") })
}
