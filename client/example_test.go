package client_test

import (
	"context"
	"fmt"
	"os"

	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/server"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func Example() {
	ctx := context.Background()
	dir := must(os.MkdirTemp("", "exmlqld"))
	defer os.RemoveAll(dir)
	running := must(server.Start(ctx, server.Options{DataDir: dir, Listen: "127.0.0.1:0"}))
	defer func() { _ = running.Stop() }()

	conn := must(nats.Connect(running.URL()))
	defer conn.Close()
	api := must(client.New(conn, client.Options{}))
	must(api.PutSubscription(ctx, "paid", `WHERE <order id=$i/> #O, <pay id=$i/> #P, #O ; #P WITHIN 1h CONSTRUCT <paid id=$i/>`))
	watcher := must(api.Watch(ctx, client.WatchOptions{Subscription: "paid"}))
	defer watcher.Close()

	must(api.Publish(ctx, client.Document{Subject: "xml.orders", XML: []byte(`<order id="42"/>`)}))
	must(api.Publish(ctx, client.Document{Subject: "xml.payments", XML: []byte(`<pay id="42"/>`)}))
	result := must(watcher.Next(ctx))
	fmt.Println(result.Subject, string(result.XML))
	// Output: exmlql.out.paid <paid id="42"/>
}
