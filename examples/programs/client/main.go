// Client adds a subscription to the server at NATS_URL, publishes two documents and prints the result.
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/client"
)

const paid = `WHERE <order id=$id/> #O, <payment order=$id/> #P, #O ; #P WITHIN 1h CONSTRUCT <paid id=$id/>`

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := nats.Connect(cmp.Or(os.Getenv("NATS_URL"), nats.DefaultURL))
	if err != nil {
		return err
	}
	defer conn.Close()
	server, err := client.New(conn, client.Options{})
	if err != nil {
		return err
	}
	if _, err := server.PutSubscription(ctx, "paid", paid); err != nil {
		return err
	}
	results, err := server.Watch(ctx, client.WatchOptions{Subscription: "paid"})
	if err != nil {
		return err
	}
	defer results.Close()
	for _, xml := range []string{`<order id="42"/>`, `<payment order="42"/>`} {
		if _, err := server.Publish(ctx, client.Document{Subject: "xml.shop", XML: []byte(xml)}); err != nil {
			return err
		}
	}
	result, err := results.Next(ctx)
	if err == nil {
		fmt.Printf("%s %s\n", result.Subject, result.XML)
	}
	return err
}
