package sink

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"unicode"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/connect"
	"github.com/exmlql/exmlqld/internal/connect/dial"
	"github.com/exmlql/exmlqld/internal/connect/result"
)

const (
	subjectField = "{subject}"
	// mostInFlight is within what brokers allow by default.
	mostInFlight = 10
)

// mqttTarget publishes at QoS 1. It needs no session at the broker, as the cursor says what to send again.
type mqttTarget struct {
	*sink
	options mqtt.ClientOptions
	topic   string
	most    int
}

func newMQTT(s *connect.Settings) connect.Connector {
	m := &mqttTarget{options: dial.MQTT(s), sink: newSink(s, false), topic: s.String("topic"), most: s.Int("max_bytes", 255<<20)}
	s.Require("topic")
	if strings.ContainsFunc(m.topic, isBarredFromTopic) || strings.HasPrefix(m.topic, "$SYS") {
		s.Fail("topic", "want one with no + or #, and no control characters")
	}
	if m.options.ClientID != "" && len(m.options.Servers) > 0 {
		s.Exclusive("client_id", fmt.Sprint("MQTT client ", m.options.Servers[0].Host, m.options.ClientID))
	}
	m.target, m.batch = m, mostInFlight
	return m.sink
}

// isBarredFromTopic tells the characters for which a broker may end the connection.
func isBarredFromTopic(r rune) bool {
	return r == '+' || r == '#' || unicode.IsControl(r) || unicode.Is(unicode.Noncharacter_Code_Point, r)
}

// topicOf makes a level of each token of the subject, after exmlql.out.
func (m *mqttTarget) topicOf(subject string) string {
	levels := strings.Map(func(r rune) rune {
		if r == '.' {
			return '/'
		} else if r == '/' || isBarredFromTopic(r) {
			return '_'
		}
		return r
	}, strings.TrimPrefix(subject, wire.OutPrefix))
	return strings.ReplaceAll(m.topic, subjectField, levels)
}

type mqttSession struct {
	*mqttTarget
	client mqtt.Client
}

func (m *mqttTarget) open(ctx context.Context) (session, error) {
	options := m.options
	options.ClientID = cmp.Or(options.ClientID, "exmlqld"+rand.Text()[:16])
	s := mqttSession{m, mqtt.NewClient(&options)}
	if err := dial.Await(ctx, s.client.Connect()); err != nil {
		s.close()
		return nil, fmt.Errorf("connecting to %s: %w", options.Servers[0].Host, err)
	}
	return s, nil
}

func (s mqttSession) close() {
	const quiesceMilliseconds = 250
	s.client.Disconnect(quiesceMilliseconds)
}

func (s mqttSession) send(ctx context.Context, items []item) (int, error) {
	var tokens []mqtt.Token
	for _, i := range items {
		payload := i.body
		if s.format == result.XML { // MQTT 3.1.1 has no headers.
			payload = fmt.Appendf(slices.Clip(payload), "<?exmlql-id %s?>", i.Key)
		}
		if len(payload) > s.most && len(tokens) == 0 {
			return 0, refusal{fmt.Errorf("it has %d bytes, and max_bytes is %d", len(payload), s.most)}
		} else if len(payload) > s.most || ctx.Err() != nil && len(tokens) > 0 {
			break
		}
		tokens = append(tokens, s.client.Publish(s.topicOf(i.Subject), 1, false, payload))
	}
	for n, token := range tokens {
		if err := dial.Await(ctx, token); err != nil {
			return n, err
		}
	}
	return len(tokens), nil
}
