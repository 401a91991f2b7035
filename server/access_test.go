package server

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/node/broker"
	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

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
		r.must(r.server.link.Conn.Publish("exmlql.out.alerts", nil))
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
	servertest.CheckAgainstReplay(t, r.server.link.Conn)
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
			r := startRig(t, Options{NATSConfig: servertest.WriteFile(t, "trace: true\ndebug: true\n"+test.config), Account: test.account}, test.right)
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
		_, err := broker.ReadConfigFile(servertest.WriteFile(t, config))
		if text := fmt.Sprint(err); (err == nil) != (refusal == "") || !strings.Contains(text, refusal) || strings.Contains(text, "s3cret") {
			t.Errorf("%s gave %v", password, err)
		}
	}
	_, err := broker.ReadConfigFile(servertest.WriteFile(t, `leafnodes { remotes: [{url: "nats://a:s3cret%@127.0.0.1:1"}] }`))
	if err == nil || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("a bad URL gave %v", err)
	}
}

func TestTLS(t *testing.T) {
	t.Parallel()
	certificate, key := servertest.WriteCertificate(t)
	config := fmt.Sprintf("tls { cert_file: %q, key_file: %q }\nauthorization { token: t }", certificate, key)
	r := startRig(t, Options{NATSConfig: servertest.WriteFile(t, config)}, nats.RootCAs(certificate), nats.Token("t"))
	r.subscribe("echo", echoQuery)
	_, err := nats.Connect(r.server.URL(), nats.Token("t"))
	if !errors.As(err, new(*tls.CertificateVerificationError)) {
		t.Errorf("a client that does not trust the certificate got %v", err)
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
		"--nats-config":                           {NATSConfig: servertest.WriteFile(t, "nonsense: 1")},
		"with --account":                          {NATSConfig: servertest.WriteFile(t, "accounts { A {}, B {} }")},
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
	r.options.NATSConfig, r.login = servertest.WriteFile(t, "accounts { A { jetstream: on, users: [{user: a, password: b}] } }"), []nats.Option{nats.UserInfo("a", "b")}
	_ = r.refusesToStart("belongs to the NATS account $G")
	moved := newRig(t, Options{NATSConfig: r.options.NATSConfig}, r.login...)
	r.must(Restore(r.context(), moved.options, bytes.NewReader(backup.Bytes())))
	moved.start()
	moved.publish(`<a n="1"/>`)
	moved.wantStored(`<b n="1"/>`)
}
