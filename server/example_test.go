package server_test

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/server"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func Example() {
	dir := must(os.MkdirTemp("", "exmlqld"))
	defer os.RemoveAll(dir)
	running := must(server.Start(context.Background(), server.Options{
		DataDir:       dir,
		Listen:        "127.0.0.1:0",
		Subscriptions: map[string]string{"hot": `WHERE <reading room=$r t=$t/> #R, $t > 30 CONSTRUCT <hot room=$r/>`},
	}))
	defer func() { fmt.Println("stopped:", running.Stop()) }()

	conn := must(nats.Connect(running.URL()))
	defer conn.Close()
	results := must(conn.SubscribeSync("exmlql.out.hot"))
	must(conn.Request("xml.readings", []byte(`<reading room="lab" t="31"/>`), time.Minute))
	fmt.Println(string(must(results.NextMsg(time.Minute)).Data))
	// Output:
	// <hot room="lab"/>
	// stopped: <nil>
}
