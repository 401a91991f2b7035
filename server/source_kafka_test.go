package server

import (
	"crypto/tls"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/engine"
	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

// ordersTopic is one with three partitions, in franz-go's own Kafka.
type ordersTopic struct {
	*kgo.Client
	t       *testing.T
	brokers string
}

func startOrdersTopic(t *testing.T, options ...kfake.Opt) ordersTopic {
	cluster, err := kfake.NewCluster(append(options, kfake.NumBrokers(2), kfake.SeedTopics(3, "orders"))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	return ordersTopic{t: t, brokers: strings.Join(cluster.ListenAddrs(), ",")}.connect()
}

func (o ordersTopic) connect(options ...kgo.Opt) ordersTopic {
	var err error
	o.Client, err = kgo.NewClient(append(options,
		kgo.SeedBrokers(strings.Split(o.brokers, ",")...), kgo.DefaultProduceTopic("orders"), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	o.must(nil, err)
	o.t.Cleanup(o.Close)
	return o
}

func (o ordersTopic) must(_ any, err error) {
	o.t.Helper()
	if err != nil {
		o.t.Fatal(err)
	}
}

func (o ordersTopic) produce(partition int32, values ...string) {
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Partition: partition, Value: []byte(value)})
	}
	o.must(nil, o.ProduceSync(o.t.Context(), records...).FirstErr())
}

func TestKafkaIsReadOnce(t *testing.T) {
	t.Parallel()
	topic := startOrdersTopic(t)
	topic.produce(0, numberedDocuments(0, 500)...)
	r := startSourceRig(t, Options{Limits: engine.Limits{DocumentBytes: 100}}, "kafka: %q, topic: orders", topic.brokers)
	r.expect(numberedDocuments(0, 500)...)
	topic.produce(1, "<one/>")
	r.expect("<one/>")
	r.abort()
	topic.produce(2, strings.Repeat("x", 101))
	headers := []kgo.RecordHeader{{Key: "trace", Value: []byte("a\r\nb")}, {Key: "Nats-Msg-Id", Value: []byte("1")}, {Key: "bad name"}}
	topic.must(nil, topic.ProduceSync(t.Context(), &kgo.Record{Partition: 2, Key: []byte("gone")},
		&kgo.Record{Partition: 2, Key: []byte("k"), Value: []byte("<two/>"), Headers: headers}).FirstErr())
	r.start()
	header := r.expect("<two/>").Document.Header
	if len(header) != 5 || header["trace"][0] != "a%0D%0Ab" || header["Kafka-Key"][0] != "k" || header["Kafka-Offset"][0] != "2" {
		t.Errorf("the headers are %q", header)
	}
	r.awaitError("orders/2 at offset 0: the document size limit")

	transactions := topic.connect(kgo.TransactionalID("t"))
	for _, commits := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit} {
		topic.must(nil, transactions.BeginTransaction())
		transactions.produce(1, map[kgo.TransactionEndTry]string{kgo.TryAbort: "<aborted/>", kgo.TryCommit: "<committed/>"}[commits])
		topic.must(nil, transactions.EndTransaction(t.Context(), commits))
	}
	r.expect("<committed/>")
	r.awaitStatus("it is at the end", func(c client.Connector) bool { return c.Position == "orders/0@500 orders/1@5 orders/2@3" && c.Lag == 0 })
}

func TestKafkaChangesWhileTheServerIsDown(t *testing.T) {
	t.Parallel()
	topic := startOrdersTopic(t)
	admin := kadm.NewClient(topic.Client)
	topic.produce(0, "<old/>")
	r := startSourceRig(t, Options{}, "kafka: %q, topic: [orders], start: latest", topic.brokers)
	r.awaitRunning()
	r.stop()
	topic.produce(0, "<deleted/>", "<kept/>")
	topic.must(admin.DeleteRecords(t.Context(), kadm.OffsetsList{{Topic: "orders", At: 2}}.Offsets()))
	r.start()
	r.expect("<kept/>")
	r.awaitError("orders/0: Kafka has deleted the offsets 1 to 1")

	r.stop()
	topic.must(admin.CreatePartitions(t.Context(), 1, "orders"))
	topic.connect().produce(3, "<added/>")
	r.start()
	r.expect("<added/>")

	r.stop()
	topic.must(admin.DeleteTopic(t.Context(), "orders"))
	r.start()
	r.awaitError("UNKNOWN_TOPIC")
	r.stop()
	topic.must(admin.CreateTopic(t.Context(), 1, 1, nil, "orders"))
	topic.connect().produce(0, numberedDocuments(0, 5)...)
	r.start()
	r.expect(numberedDocuments(0, 5)...)
}

func TestKafkaWithTLSAndAPassword(t *testing.T) {
	t.Parallel()
	certificate, key := servertest.WriteCertificate(t)
	pair, err := tls.LoadX509KeyPair(certificate, key)
	if err != nil {
		t.Fatal(err)
	}
	topic := startOrdersTopic(t, kfake.TLS(&tls.Config{Certificates: []tls.Certificate{pair}}), kfake.EnableSASL(),
		kfake.Superuser("SCRAM-SHA-512", "me", "hush"))
	const settings = "kafka: %q, topic: orders, sasl: SCRAM-SHA-512, user: me, password: hush, "
	r := startSourceRig(t, Options{}, settings+"tls: true", topic.brokers)
	r.awaitError("certificate")
	r.configure(settings+"tls_ca: %q", topic.brokers, certificate)
	r.restart()
	r.awaitStatus("it has found the partitions", func(c client.Connector) bool { return strings.Contains(c.Position, "orders/2@0") })
}
