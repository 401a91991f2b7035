package server

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	mqtt "github.com/eclipse/paho.mqtt.golang"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/exmlql/exmlqld/internal/connect/dial"
	"github.com/exmlql/exmlqld/internal/durable/task"
	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

func TestKafkaSink(t *testing.T) {
	t.Parallel()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(3, "alerts"))
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	cluster.ControlKey(kmsg.Produce.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) { // Once, it lacks the permission.
		response := request.ResponseKind().(*kmsg.ProduceResponse)
		asked := request.(*kmsg.ProduceRequest).Topics[0]
		refused := kmsg.ProduceResponseTopicPartition{Partition: asked.Partitions[0].Partition, ErrorCode: kerr.TopicAuthorizationFailed.Code}
		response.Topics = []kmsg.ProduceResponseTopic{{Topic: asked.Topic, TopicID: asked.TopicID, Partitions: []kmsg.ProduceResponseTopicPartition{refused}}}
		return response, nil, true
	})
	r := newRig(t, Options{})
	r.useConnectors(`sinks: {out: {from: echo, kafka: %q, topic: alerts, max_bytes: 20000}}`, cluster.ListenAddrs()[0])
	r.start()
	r.subscribe("echo", echoQuery)
	r.publish(`<a n="0"/>`)
	r.awaitError("out", "TOPIC_AUTHORIZATION_FAILED")
	r.publishMany(`<a n="%d"/>`, 1, 300)
	r.publish(`<a n="%s"/>`, strings.Repeat("x", 30_000))
	r.publishMany(`<a n="%d"/>`, 300, 600)
	r.awaitMoved("out", 600)
	r.awaitError("out", "MESSAGE_TOO_LARGE")
	r.restart()
	r.publish(`<a n="600"/>`)

	consumer, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.ConsumeTopics("alerts"))
	r.must(err)
	defer consumer.Close()
	for n := 0; n <= 600; {
		fetched := consumer.PollFetches(r.context())
		r.must(fetched.Err())
		for _, record := range fetched.Records() {
			hasID := slices.ContainsFunc(record.Headers, func(h kgo.RecordHeader) bool {
				return h.Key == "Exmlql-Id" && bytes.HasPrefix(h.Value, []byte("echo:0:"))
			})
			if string(record.Value) != fmt.Sprintf(`<b n="%d"/>`, n) || string(record.Key) != "echo" || !hasID {
				t.Fatalf("record %d is %s %.80s %q", n, record.Key, record.Value, record.Headers)
			}
			n++
		}
	}
}

func TestMQTTSink(t *testing.T) {
	t.Parallel()
	broker := servertest.StartMosquitto(t, "persistence true")
	arrivals := make(chan mqtt.Message, 1000)
	options := mqtt.NewClientOptions().AddBroker("tcp://" + broker.Address).SetClientID("reader").SetCleanSession(false).SetAutoReconnect(false)
	options.SetDefaultPublishHandler(func(_ mqtt.Client, m mqtt.Message) { arrivals <- m })
	r := newRig(t, Options{})
	reader := mqtt.NewClient(options)
	r.must(dial.Await(r.context(), reader.Connect()))
	r.must(dial.Await(r.context(), reader.Subscribe("alerts/#", 1, nil)))
	reader.Disconnect(1000)

	r.useConnectors(`sinks: {out: {from: ">", mqtt: "tcp://%s", topic: "alerts/{subject}", max_bytes: 1000}}`, broker.Address)
	r.start()
	r.subscribe("echo", `WHERE <a n=$n/> CONSTRUCT <b n=$n/> TO "x.y"`)
	r.publishMany(`<a n="%d"/>`, 0, 50)
	r.awaitMoved("out", 50)
	broker.Stop()
	r.publishMany(`<a n="%d"/>`, 50, 100)
	r.awaitError("out", "connecting to")
	broker.Start()
	r.awaitMoved("out", 100)
	r.publish(`<a n="%s"/>`, strings.Repeat("x", 1000))
	r.awaitError("out", "max_bytes is 1000")

	reader = mqtt.NewClient(options)
	r.must(dial.Await(r.context(), reader.Connect()))
	defer reader.Disconnect(1000)
	for n := range 100 {
		m, err := task.Receive(r.context(), arrivals)
		r.must(err)
		if !bytes.HasPrefix(m.Payload(), fmt.Appendf(nil, `<b n="%d"/><?exmlql-id echo:0:`, n)) || m.Topic() != "alerts/echo/x/y" || m.Qos() != 1 {
			t.Fatalf("message %d is %s on %s", n, m.Payload(), m.Topic())
		}
	}
}
