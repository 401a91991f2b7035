package server

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

func writeFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func as(role string) []nats.Option {
	return []nats.Option{nats.UserInfo(role, "s3cret-"+role), nats.CustomInboxPrefix("_INBOX_" + role)}
}

func startWithRoles(t *testing.T) *rig {
	for _, role := range []string{"publisher", "subscriber", "author", "admin"} {
		t.Setenv(strings.ToUpper(role)+"_PASSWORD", "s3cret-"+role)
	}
	return startRig(t, Options{NATSConfig: "../deploy/nats.conf"}, as("admin")...)
}

func TestRolesCanDoTheirWork(t *testing.T) {
	r := startWithRoles(t)
	_, author := r.connect(as("author")...)
	_, subscriber := r.connect(as("subscriber")...)
	_, publisher := r.connect(as("publisher")...)
	_, err := author.PutSubscription(r.context(), "alerts", echoQuery)
	r.must(err)
	live, err := subscriber.Watch(r.context(), client.WatchOptions{Subscription: "alerts", Asides: true}) // as "exmlqld watch" asks
	r.must(err)
	defer live.Close()
	_, err = publisher.Publish(r.context(), client.Document{Subject: "xml.in", XML: []byte(`<a n="1"/>`)})
	r.must(err)
	for _, watcher := range []*client.Watcher{live, r.watch(client.WatchOptions{FromStart: true})} {
		if m := r.next(watcher); string(m.XML) != `<b n="1"/>` {
			t.Errorf("got %s", m.XML)
		}
	}
	r.must(Backup(r.context(), r.conn, io.Discard))
}

func TestLiveWatcherThatFallsBehindIsTold(t *testing.T) {
	r := startWithRoles(t)
	conn, subscriber := r.connect(as("subscriber")...)
	live, err := subscriber.Watch(r.context(), client.WatchOptions{Subscription: "alerts"})
	r.must(err)
	defer live.Close()
	for !errors.Is(conn.LastError(), nats.ErrSlowConsumer) {
		r.must(r.server.link.conn.Publish("exmlql.out.alerts", nil))
	}
	if _, err := live.Next(r.context()); !errors.Is(err, nats.ErrSlowConsumer) {
		t.Errorf("got %v", err)
	}
}

func TestRolesAreRefusedTheRest(t *testing.T) {
	r := startWithRoles(t)
	const everyone = "publisher subscriber author admin"
	for _, test := range []struct{ roles, verb, subject string }{
		{everyone, "publish", "exmlql.log.tick"},
		{everyone, "publish", "exmlql.log.sub.put"},
		{everyone, "publish", "exmlql.out.alerts"},
		{everyone, "publish", "exmlql.aside.late"},
		{everyone, "publish", manifestSubject},
		{everyone, "publish", "exmlql.inbox.x"},
		{everyone, "publish", "$JS.API.STREAM.PURGE.EXMLQL_LOG"},
		{everyone, "publish", "$JS.API.STREAM.UPDATE.EXMLQL_OUT"},
		{everyone, "publish", "$JS.API.STREAM.CREATE.OTHER"},
		{everyone, "publish", "$JS.API.CONSUMER.CREATE.EXMLQL_LOG"},
		{everyone, "subscribe", "exmlql.inbox.>"},
		{everyone, "subscribe", "exmlql.api.>"},
		{everyone, "subscribe", ">"},
		{"publisher subscriber author", "publish", "$JS.API.CONSUMER.CREATE.EXMLQL_OUT.x"},
		{"publisher subscriber author", "publish", "$JS.API.STREAM.MSG.GET.EXMLQL_OUT"},
		{"publisher subscriber author", "subscribe", "_INBOX_admin.>"},
		{"publisher subscriber author", "subscribe", "xml.>"},
		{"publisher subscriber", "publish", "exmlql.api.sub.put.x"},
		{"publisher subscriber", "publish", "exmlql.api.table.get.x"},
		{"publisher subscriber", "subscribe", "exmlql.out.other"},
		{"publisher subscriber", "subscribe", "exmlql.out.>"},
		{"publisher subscriber", "subscribe", "exmlql.aside.>"},
		{"subscriber author", "publish", "xml.in"},
		{"publisher", "subscribe", "exmlql.out.alerts"},
	} {
		for role := range strings.FieldsSeq(test.roles) {
			conn, _ := r.connect(as(role)...)
			if test.verb == "publish" {
				r.must(conn.Publish(test.subject, nil))
			} else {
				_, err := conn.SubscribeSync(test.subject)
				r.must(err)
			}
			r.must(conn.Flush())
			if !errors.Is(conn.LastError(), nats.ErrPermissionViolation) {
				t.Errorf("%s may %s %s", role, test.verb, test.subject)
			}
			conn.Close()
		}
	}
}

// NATS acknowledges on whatever reply subject a client gives, with no check of its permissions.
func TestAcknowledgementsAreNotTakenForAnythingElse(t *testing.T) {
	r := startWithRoles(t)
	r.subscribe("alerts", echoQuery)
	r.publish(`<a n="1"/>`)
	r.settle()
	publisher, _ := r.connect(as("publisher")...)
	for _, reply := range []string{"exmlql.log.sub.delete", "exmlql.log.reset-clock", "exmlql.api.sub.delete.alerts", manifestSubject, "exmlql.out.alerts"} {
		r.must(publisher.PublishRequest("xml.in", reply, []byte("<other/>")))
		r.must(publisher.PublishRequest(wire.Status, reply, nil))
	}
	r.must(publisher.Flush())
	r.publish(`<other/>`) // its acknowledgement follows theirs
	r.publishMany(`<a n="%d"/>`, 2, 4)
	want := []string{`<b n="1"/>`, `<b n="2"/>`, `<b n="3"/>`}
	r.wantStored(want...)
	r.abort()
	r.start()
	r.wantStored(want...)
	servertest.CheckAgainstReplay(t, r.server.link.conn)
}

func TestRepliesOfTheAPINeverEnterTheLog(t *testing.T) {
	r := startWithRoles(t)
	conn, subscriber := r.connect(as("subscriber")...)
	r.must(conn.PublishRequest(wire.Status, "xml.in", nil))
	_, err := subscriber.Status(r.context()) // it is answered after that one
	r.must(err)
	r.subscribe("alerts", echoQuery)
	r.wantStored()
}

func TestLogins(t *testing.T) {
	t.Parallel()
	key, _ := nkeys.CreateUser()
	public, _ := key.PublicKey()
	stranger, _ := nkeys.CreateUser()
	for name, test := range map[string]struct {
		config, account string
		right, wrong    nats.Option
	}{
		"user":  {`authorization { user: me, password: s3cret }`, "", nats.UserInfo("me", "s3cret"), nats.UserInfo("me", "s3cret-not")},
		"token": {`authorization { token: s3cret }`, "", nats.Token("s3cret"), nats.Token("s3cret-not")},
		"nkey":  {`authorization { users: [{nkey: ` + public + `}] }`, "", nats.Nkey(public, key.Sign), nats.Nkey(public, stranger.Sign)},
		"account": {
			"accounts { A { jetstream: on, users: [{user: a, password: s3cret}] }, B { jetstream: on, users: [{user: b, password: s3cret}] } }",
			"B", nats.UserInfo("b", "s3cret"), nats.UserInfo("b", "s3cret-not"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := startRig(t, Options{NATSConfig: writeFile(t, "trace: true\ndebug: true\n"+test.config), Account: test.account}, test.right)
			r.subscribe("echo", echoQuery)
			for _, login := range []nats.Option{test.wrong, nats.Name("no one")} {
				if _, err := nats.Connect(r.server.URL(), login); !errors.Is(err, nats.ErrAuthorization) {
					t.Errorf("a wrong login gave %v", err)
				}
			}
			r.wantOutput("authentication error")
			if strings.Contains(r.output.String(), "s3cret") {
				t.Error("a secret is in the log output")
			}
		})
	}
}

func TestPasswordsFromTheEnvironment(t *testing.T) {
	const config = "# not $UNUSED\nauthorization { users: [{user: a, password: $PASSWORD}] }"
	t.Setenv("UNUSED", "")
	for password, refusal := range map[string]string{
		"": "is empty", `""`: "is empty", "s3cret}": "only the beginning", "s3cret #more": "only the beginning",
		"$s3cret": "double quotes", "more s3cret": "double quotes",
		"s3cret#more": "", `"s3cret}more"`: "", "$2a$11$pBwUBpza8vdJ7tWZcP5GRO13qRgh4dwNn8g67k5i/41yIKBp.sHke": "",
	} {
		t.Setenv("PASSWORD", password)
		_, err := readConfigFile(writeFile(t, config))
		if text := fmt.Sprint(err); (err == nil) != (refusal == "") || !strings.Contains(text, refusal) || strings.Contains(text, "s3cret") {
			t.Errorf("%s gave %v", password, err)
		}
	}
	_, err := readConfigFile(writeFile(t, `leafnodes { remotes: [{url: "nats://a:s3cret%@127.0.0.1:1"}] }`))
	if err == nil || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("a bad URL gave %v", err)
	}
}

func writeCertificate(t *testing.T) (certificateFile, keyFile string) {
	web := httptest.NewTLSServer(nil) // for its certificate, which is good for 127.0.0.1
	web.Close()
	key, err := x509.MarshalPKCS8PrivateKey(web.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	asPEM := func(kind string, der []byte) string {
		return writeFile(t, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	return asPEM("CERTIFICATE", web.Certificate().Raw), asPEM("PRIVATE KEY", key)
}

func TestTLS(t *testing.T) {
	t.Parallel()
	certificate, key := writeCertificate(t)
	config := fmt.Sprintf("tls { cert_file: %q, key_file: %q }\nauthorization { token: t }", certificate, key)
	r := startRig(t, Options{NATSConfig: writeFile(t, config)}, nats.RootCAs(certificate), nats.Token("t"))
	r.subscribe("echo", echoQuery)
	_, err := nats.Connect(r.server.URL(), nats.Token("t"))
	if !errors.As(err, new(*tls.CertificateVerificationError)) {
		t.Errorf("a client that does not trust the certificate got %v", err)
	}
}

// These servers are configured and never started, so nothing listens beyond loopback.
func TestExposureNeedsAuthentication(t *testing.T) {
	t.Parallel()
	const users = "authorization { users: [{user: a, password: b}] }\n"
	certificate, key := writeCertificate(t)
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
		options := Options{DataDir: t.TempDir(), Listen: test.listen, NATSConfig: writeFile(t, "max_connections: 9\n"+test.config)}
		e, err := newEmbedded(&options)
		if err != nil {
			t.Fatal(err)
		}
		if err := checkExposure(e.config); (err == nil) != (test.refusal == "") || err != nil && !strings.Contains(err.Error(), test.refusal) {
			t.Errorf("%q with %q gave %v", test.listen, test.config, err)
		}
		e.nats.Shutdown()
	}
}

func TestStartRefusals(t *testing.T) {
	t.Parallel()
	first := startRig(t, Options{})
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	first.must(err)
	defer taken.Close()
	for want, options := range map[string]Options{
		"another server is using the data folder": {DataDir: first.options.DataDir},
		"another address with --listen":           {Listen: taken.Addr().String()},
		"another address with --http":             {HTTP: taken.Addr().String()},
		"want a host and a port":                  {Listen: "4222"},
		"--nats-config":                           {NATSConfig: writeFile(t, "nonsense: 1")},
		"with --account":                          {NATSConfig: writeFile(t, "accounts { A {}, B {} }")},
		"overlap":                                 {Inputs: []string{"a.>", "a.b"}},
		"bad:1:":                                  {Subscriptions: map[string]string{"bad": "WHERE"}},
	} {
		_ = newRig(t, options).refusesToStart(want)
	}
}

func TestDataOfAnotherAccountIsMovedByBackup(t *testing.T) {
	t.Parallel()
	r := startRig(t, Options{})
	r.subscribe("echo", echoQuery)
	var backup bytes.Buffer
	r.must(Backup(r.context(), r.conn, &backup))
	r.stop()
	r.options.NATSConfig, r.login = writeFile(t, "accounts { A { jetstream: on, users: [{user: a, password: b}] } }"), []nats.Option{nats.UserInfo("a", "b")}
	_ = r.refusesToStart("belongs to the NATS account $G")
	moved := newRig(t, Options{NATSConfig: r.options.NATSConfig}, r.login...)
	r.must(Restore(r.context(), moved.options, bytes.NewReader(backup.Bytes())))
	moved.start()
	moved.publish(`<a n="1"/>`)
	moved.wantStored(`<b n="1"/>`)
}
