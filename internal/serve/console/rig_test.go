package console_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/server"
)

// rig is a real server, with a client.
type rig struct {
	*testing.T
	url string
	api *client.Client
}

func startRig(t *testing.T, token string) *rig {
	return startRigWith(t, server.Options{HTTPToken: token})
}

func startRigWith(t *testing.T, options server.Options) *rig {
	r := &rig{T: t}
	options.DataDir, options.Listen, options.HTTP = t.TempDir(), "127.0.0.1:0", "127.0.0.1:0"
	running, err := server.Start(t.Context(), options)
	r.must(err)
	t.Cleanup(func() { r.must(running.Stop()) })
	conn, err := nats.Connect(running.URL())
	r.must(err)
	t.Cleanup(conn.Close)
	r.url = running.HTTPURL()
	r.api, err = client.New(conn, client.Options{})
	r.must(err)
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) subscribe(name, text string) {
	r.Helper()
	_, err := r.api.PutSubscription(r.Context(), name, text)
	r.must(err)
}

func (r *rig) publish(documents ...string) {
	r.Helper()
	for _, xml := range documents {
		_, err := r.api.Publish(r.Context(), client.Document{Subject: "xml.in", XML: []byte(xml)})
		r.must(err)
	}
}

// call gets a path, or posts a request if there is one, and decodes the reply.
func (r *rig) call(path string, request, reply any) (status int, header http.Header) {
	r.Helper()
	method, body := http.MethodGet, io.Reader(nil)
	if request != nil {
		text, err := json.Marshal(request)
		r.must(err)
		method, body = http.MethodPost, bytes.NewReader(text)
	}
	sent, err := http.NewRequestWithContext(r.Context(), method, r.url+path, body)
	r.must(err)
	response, err := http.DefaultClient.Do(sent)
	r.must(err)
	defer response.Body.Close()
	if reply != nil {
		r.must(json.NewDecoder(response.Body).Decode(reply))
	}
	return response.StatusCode, response.Header
}
