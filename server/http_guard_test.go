package server

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
)

// httpStatus asks the rig's own server, whatever name the header Host gives.
func (r *rig) httpStatus(route string, header ...string) int {
	r.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(r.context(), method, r.server.HTTPURL()+path, strings.NewReader("{}"))
	r.must(err)
	for _, line := range header {
		name, value, _ := strings.Cut(line, ": ")
		if request.Header.Set(name, value); name == "Host" {
			request.Host = value
		}
	}
	response, err := http.DefaultClient.Do(request)
	r.must(err)
	defer response.Body.Close()
	return response.StatusCode
}

func (r *rig) wantStatus(want int, route string, header ...string) {
	r.t.Helper()
	if got := r.httpStatus(route, header...); got != want {
		r.t.Errorf("%s with %q gave %d, want %d", route, header, got, want)
	}
}

var guardedRoutes = []string{"GET /metrics", "GET /api/subscriptions", "POST /api/workbench"}

func TestHTTPChecksHostAndOrigin(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{HTTP: "127.0.0.1:0", HTTPHosts: []string{"events.example"}})
	for _, route := range append([]string{"GET /"}, guardedRoutes...) {
		r.wantStatus(200, route)
		r.wantStatus(200, route, "Origin: "+r.server.HTTPURL())
		r.wantStatus(200, route, "Host: localhost:4280")
		r.wantStatus(200, route, "Host: [::1]:4280")
		r.wantStatus(200, route, "Host: Events.example", "Origin: https://events.example")
		r.wantStatus(403, route, "Host: other.example", "Origin: http://other.example")
		r.wantStatus(403, route, "Host: localhost.other.example")
		r.wantStatus(403, route, "Origin: http://other.example")
		r.wantStatus(403, route, "Origin: http://127.0.0.1:1")
		r.wantStatus(403, route, "Origin: null")
	}
	r.wantStatus(403, "POST /publish/xml.in", "Origin: http://other.example")
	r.wantStatus(403, "GET /api/status", "Sec-Fetch-Site: cross-site")
	r.wantStatus(200, "GET /", "Sec-Fetch-Site: cross-site")
	r.wantStatus(200, "GET /healthz", "Host: other.example")
	r.wantStatus(200, "GET /readyz", "Host: other.example")
}

func TestHTTPNeedsItsToken(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{HTTP: "127.0.0.1:0", HTTPToken: "sesame"})
	for _, route := range guardedRoutes {
		r.wantStatus(401, route)
		r.wantStatus(401, route, "Authorization: Bearer sesam")
		r.wantStatus(200, route, "Authorization: Bearer sesame")
		r.wantStatus(403, route, "Authorization: Bearer sesame", "Origin: http://other.example")
	}
	r.wantStatus(200, "GET /console/main.js")
	r.wantStatus(401, "GET /console/../api/status")
	r.wantStatus(404, "GET /console/..%2fapi/status")
}

func TestHTTPIsNoWayAroundTheCredentialsOfNATS(t *testing.T) {
	t.Parallel()
	config := filepath.Join(t.TempDir(), "nats.conf")
	if err := os.WriteFile(config, []byte(`authorization { users: [{user: u, password: p}] }`), 0o600); err != nil {
		t.Fatal(err)
	}
	login := nats.UserInfo("u", "p")
	r := startRig(t, Options{HTTP: "127.0.0.1:0", NATSConfig: config}, login)
	for _, route := range guardedRoutes {
		r.wantStatus(403, route)
	}
	r.wantStatus(403, "POST /publish/xml.in")
	r.wantStatus(200, "GET /readyz")
	if !strings.Contains(r.output.String(), "--http-token") {
		t.Error("the log does not say why HTTP is closed")
	}
	r.stop()
	r.options.HTTPToken = "sesame"
	r.start()
	r.wantStatus(200, "GET /api/subscriptions", "Authorization: Bearer sesame")
}
