package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/bench/internal/race"
	"github.com/exmlql/exmlqld/bench/internal/workload"
	"github.com/exmlql/exmlqld/server"
)

// A pipeline takes documents on xml.shop, and stores a result for each under exmlql.out.
type pipeline func(ctx context.Context, folder string, w workload.Workload) (url string, stop func() error, err error)

func durableServer(ctx context.Context, folder string, w workload.Workload) (string, func() error, error) {
	options := server.Options{DataDir: folder, Listen: "127.0.0.1:0", Subscriptions: map[string]string{}}
	for i := range w.Subscriptions {
		options.Subscriptions[workload.Name(i)] = w.Query(i)
	}
	s, err := server.Start(ctx, options)
	if err != nil {
		return "", nil, err
	}
	return s.URL(), s.Stop, nil
}

// bareJetStream only copies from a stream, through a consumer, to a stream. Like the server, it is connected in process.
func bareJetStream(ctx context.Context, folder string, _ workload.Workload) (string, func() error, error) {
	s, err := natsserver.NewServer(&natsserver.Options{Host: "127.0.0.1", Port: -1, JetStream: true, StoreDir: folder, NoSigs: true})
	if err != nil {
		return "", nil, err
	}
	if s.Start(); !s.ReadyForConnections(time.Minute) {
		return "", nil, errors.New("NATS did not start")
	}
	conn, js, err := connect("", nats.InProcessServer(s))
	if err != nil {
		return "", nil, err
	}
	_, inErr := js.CreateStream(ctx, jetstream.StreamConfig{Name: "IN", Subjects: []string{"xml.>"}})
	_, outErr := js.CreateStream(ctx, jetstream.StreamConfig{Name: "OUT", Subjects: []string{"exmlql.out.>"}})
	consumer, err := js.OrderedConsumer(ctx, "IN", jetstream.OrderedConsumerConfig{})
	if err := errors.Join(inErr, outErr, err); err != nil {
		return "", nil, err
	}
	var failure error
	copying, err := consumer.Consume(func(jetstream.Msg) {
		if _, err := js.PublishAsync("exmlql.out.bare", []byte(`<large id="o000000001"/>`), jetstream.WithStallWait(time.Minute)); err != nil {
			failure = err
		}
	})
	return s.ClientURL(), func() error {
		copying.Stop()
		<-copying.Closed()
		conn.Close()
		s.Shutdown()
		return failure
	}, err
}

func connect(url string, options ...nats.Option) (*nats.Conn, jetstream.JetStream, error) {
	conn, err := nats.Connect(url, options...)
	if err != nil {
		return nil, nil, err
	}
	js, err := jetstream.New(conn, jetstream.WithPublishAsyncMaxPending(2048))
	return conn, js, err
}

// A load is a client that publishes with acknowledgements, and listens for the results.
type load struct {
	workload.Workload
	js      jetstream.JetStream
	results chan time.Time
	sent    int
	// spent is the time that its bursts took, and delays are those of single documents.
	spent  time.Duration
	delays []time.Duration
}

const burst, singles = 50_000, 500

func startLoad(ctx context.Context, p pipeline, filters int) (l *load, stop func() error, err error) {
	folder, err := os.MkdirTemp("", "exmlqld-bench-")
	if err != nil {
		return nil, nil, err
	}
	l = &load{Workload: workloads["filters"](filters), results: make(chan time.Time, burst)}
	url, stopPipeline, err := p(ctx, folder, l.Workload)
	if err != nil {
		return nil, nil, errors.Join(err, os.RemoveAll(folder))
	}
	conn, js, err := connect(url)
	stop = func() error {
		conn.Close()
		return errors.Join(stopPipeline(), os.RemoveAll(folder))
	}
	if l.js = js; err == nil {
		_, err = conn.Subscribe("exmlql.out.>", func(*nats.Msg) { l.results <- time.Now() })
	}
	return l, stop, err
}

// send publishes n documents, and returns the time until the result of the last.
func (l *load) send(ctx context.Context, n int) (time.Duration, error) {
	l.sent += n
	began := time.Now()
	for range n {
		document, _ := l.Next()
		if _, err := l.js.PublishAsync("xml.shop", document, jetstream.WithStallWait(time.Minute)); err != nil {
			return 0, err
		}
	}
	var last time.Time
	for received := range n {
		select {
		case last = <-l.results:
		case <-ctx.Done():
			return 0, fmt.Errorf("%d results came, where %d were expected", received, n)
		}
	}
	return last.Sub(began), nil
}

// verify checks that there is one result for each document, both live and stored.
func (l *load) verify(ctx context.Context) error {
	name, err := l.js.StreamNameBySubject(ctx, "exmlql.out.any")
	if err != nil {
		return err
	}
	// A subscriber may get a result before the stream does.
	stored := 0
	for deadline := time.Now().Add(10 * time.Second); stored < l.sent && time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		out, err := l.js.Stream(ctx, name)
		if err != nil {
			return err
		}
		stored = int(out.CachedInfo().State.Msgs)
	}
	return errors.Join(race.Counted(stored, l.sent), race.Counted(l.sent+len(l.results), l.sent))
}

func (l *load) round(ctx context.Context) error {
	for range singles {
		delay, err := l.send(ctx, 1)
		if l.delays = append(l.delays, delay); err != nil {
			return err
		}
		time.Sleep(time.Millisecond) // This makes the load light.
	}
	spent, err := l.send(ctx, burst)
	l.spent += spent
	return err
}

// measureServer gives the server and the bare pipeline turns, on all cores and by the wall clock.
func measureServer(t *table) (err error) {
	const rounds = 6
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	var loads []*load
	for _, p := range []pipeline{durableServer, bareJetStream} {
		l, stop, failure := startLoad(ctx, p, 10_000)
		if stop != nil {
			defer func() { err = errors.Join(err, stop()) }()
		}
		if loads = append(loads, l); failure != nil {
			return failure
		}
	}
	for round := range 2 * rounds {
		if err := loads[round%2].round(ctx); err != nil {
			return err
		}
	}
	ours, bare := loads[0], loads[1]
	if err := errors.Join(ours.verify(ctx), bare.verify(ctx)); err != nil {
		return err
	}
	t.plain("durable server, 10,000 filters, two cores", rounds*burst/ours.spent.Seconds(),
		fmt.Sprintf("%.2f times bare JetStream; p99 %.2f ms, %.1f times its", bare.spent.Seconds()/ours.spent.Seconds(), p99(ours.delays), p99(ours.delays)/p99(bare.delays)))
	t.plain("bare JetStream, stream to consumer to stream", rounds*burst/bare.spent.Seconds(), fmt.Sprintf("p99 %.2f ms", p99(bare.delays)))
	return nil
}
