package broker

import (
	"fmt"
	"strings"
	"testing"

	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

func TestNATSThatIsNotReadyIsNoFailedWrite(t *testing.T) {
	t.Parallel()
	e, err := configure(&Config{DataDir: t.TempDir(), Listen: "127.0.0.1:0"})
	if err != nil {
		t.Fatal(err)
	}
	defer e.stop()
	if err := e.StorageFailure(); err != nil {
		t.Error(err)
	}
}

// These servers are configured and never started, so nothing listens beyond loopback.
func TestExposureNeedsAuthentication(t *testing.T) {
	t.Parallel()
	const users = "authorization { users: [{user: a, password: b}] }\n"
	certificate, key := servertest.WriteCertificate(t)
	clientCertificates := fmt.Sprintf("tls { cert_file: %q, key_file: %q, ca_file: %[1]q, verify: true }\n", certificate, key)
	for _, test := range []struct{ listen, config, refusal string }{
		{"", "", ""},
		{"", "port: 4333", ""},
		{"[::1]:1", "", ""},
		{"0.0.0.0:1", users, ""},
		{"0.0.0.0:1", "", "NATS would"},
		{":1", "", "NATS would"},
		{"", "listen: 0.0.0.0:1", "NATS would"},
		{"0.0.0.0:1", "authorization { users: [{user: a, password: b}, {user: c}] }", "NATS would"},
		{"0.0.0.0:1", "authorization { user: a }", "NATS would"},
		{"0.0.0.0:1", clientCertificates, ""},
		{"0.0.0.0:1", clientCertificates + "allow_non_tls: true", "NATS would"},
		{"0.0.0.0:1", users + "no_auth_user: a", "NATS would"},
		{"0.0.0.0:1", "accounts { SYS { users: [{user: a, password: b}] } }\nsystem_account: SYS", "NATS would"},
		{"", "websocket { port: 1, no_tls: true }", "websocket"},
		{"", users + "websocket { port: 1, no_tls: true }", ""},
		{"", "server_name: s\nmqtt { port: 1 }", "MQTT"},
		{"", "leafnodes { port: 1 }", "leaf node"},
		{"", users + "http: 0.0.0.0:1", "monitoring"},
	} {
		options := Config{DataDir: t.TempDir(), Listen: test.listen, NATSConfig: servertest.WriteFile(t, "max_connections: 9\n"+test.config)}
		_, err := configure(&options)
		if (err == nil) != (test.refusal == "") || err != nil && !strings.Contains(err.Error(), test.refusal) {
			t.Errorf("%q with %q gave %v", test.listen, test.config, err)
		}
	}
}
