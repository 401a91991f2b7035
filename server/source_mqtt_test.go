package server

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	mqtt "github.com/eclipse/paho.mqtt.golang"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/connect/dial"
	"github.com/exmlql/exmlqld/internal/durable"
	"github.com/exmlql/exmlqld/internal/durable/task"
	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

// publishMQTT sends at QoS 1, on a connection of its own.
func publishMQTT(t *testing.T, address, topic string, isRetained bool, payloads ...string) {
	t.Helper()
	device := mqtt.NewClient(mqtt.NewClientOptions().AddBroker("tcp://" + address))
	defer device.Disconnect(1000)
	err := dial.Await(t.Context(), device.Connect())
	for i := 0; i < len(payloads) && err == nil; i++ {
		err = dial.Await(t.Context(), device.Publish(topic, 1, isRetained, payloads[i]))
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestMQTTKeepsItsSession(t *testing.T) {
	t.Parallel()
	broker := servertest.StartMosquitto(t, "")
	publishMQTT(t, broker.Address, "plant/state", true, "<state/>")
	r := startSourceRig(t, Options{}, `mqtt: "tcp://%s", topic: "plant/#"`, broker.Address)
	if header := r.expect("<state/>").Document.Header; header["Mqtt-Topic"][0] != "plant/state" || header["Mqtt-Retained"] == nil {
		t.Errorf("the headers are %q", header)
	}
	r.awaitRunning()
	publishMQTT(t, broker.Address, "plant/a", false, "<same/>", "<same/>")
	r.expect("<same/>", "<same/>")
	r.abort()
	publishMQTT(t, broker.Address, "plant/a", false, numberedDocuments(0, 100)...)
	r.start()
	r.expect(numberedDocuments(0, 100)...)

	r.configure(`mqtt: "tcp://%s", topic: [plant/state, office/+]`, broker.Address)
	r.restart()
	r.awaitRunning()
	publishMQTT(t, broker.Address, "plant/a", false, "<unwanted/>")
	publishMQTT(t, broker.Address, "office/a", false, "<office/>")
	r.expect("<office/>")

	broker.Stop()
	broker.Start()
	r.awaitError("the broker has not kept the session")
	r.awaitRunning()
	publishMQTT(t, broker.Address, "office/a", false, "<office/>")
	r.expect("<office/>")
}

// A mute passes a client's bytes on to a broker, unless it is on.
type mute struct {
	io.Writer
	isOn *atomic.Bool
}

func (m mute) Write(p []byte) (int, error) {
	if m.isOn.Load() {
		return len(p), nil
	}
	return m.Writer.Write(p)
}

func startMutingProxy(t *testing.T, broker string, isOn *atomic.Bool) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far, err := net.Dial("tcp", broker)
			if err != nil {
				return
			}
			pass := func(to io.Writer, from net.Conn) {
				_, _ = io.Copy(to, from)
				_, _ = near.Close(), far.Close()
			}
			go pass(near, far)
			go pass(mute{far, isOn}, near)
		}
	}()
	return listener.Addr().String()
}

func TestMQTTKnowsAMessageThatComesAgain(t *testing.T) {
	t.Parallel()
	broker := servertest.StartMosquitto(t, "max_inflight_messages 3")
	var isMuted atomic.Bool
	r := startSourceRig(t, Options{}, `mqtt: "tcp://%s", topic: a`, startMutingProxy(t, broker.Address, &isMuted))
	r.awaitRunning()
	isMuted.Store(true) // So the broker hears no acknowledgement.
	publishMQTT(t, broker.Address, "a", false, "<same/>", "<same/>", "<same/>", "<same/>", "<last/>")
	r.expect("<same/>", "<same/>", "<same/>")
	r.abort()
	isMuted.Store(false)
	r.start()
	r.expect("<same/>", "<last/>")
}

func TestMQTTWithTLSAndAPassword(t *testing.T) {
	t.Parallel()
	users := servertest.WriteFile(t, "me:hush\n")
	if exec.CommandContext(t.Context(), "mosquitto_passwd", "-U", users).Run() != nil {
		t.Skip("Mosquitto is not installed")
	}
	certificate, key := servertest.WriteCertificate(t)
	secure := servertest.FreeAddress(t)
	host, port, _ := net.SplitHostPort(secure)
	broker := servertest.StartMosquitto(t, "password_file "+users+"\nlistener "+port+" "+host+"\ncertfile "+certificate+"\nkeyfile "+key)
	r := startSourceRig(t, Options{}, `mqtt: "mqtts://me:hush-not@%s", topic: a, tls_ca: %q`, secure, certificate)
	r.awaitError("not Authorized")
	r.configure(`mqtt: "mqtts://%s", topic: a, tls_ca: %q, user: me, password: hush, retained: skip`, secure, certificate)
	publishMQTT(t, broker.Address, "a", true, "<old/>")
	r.restart()
	r.awaitRunning()
	publishMQTT(t, broker.Address, "a", true, "<new/>")
	r.expect("<new/>")
	if strings.Contains(r.output.String(), "hush") {
		t.Error("the log output has a password")
	}
}

// TestTheOwnPortsOfNATS holds the manual to what they do.
func TestTheOwnPortsOfNATS(t *testing.T) {
	t.Parallel()
	ofMQTT, ofWebSocket := servertest.FreeAddress(t), servertest.FreeAddress(t)
	config := servertest.WriteFile(t, fmt.Sprintf("mqtt { listen: %q }\nwebsocket { listen: %q, no_tls: true }", ofMQTT, ofWebSocket))
	r := &sourceRig{rig: startRig(t, Options{NATSConfig: config})}
	publishOverWebSocket := func() error {
		conn, err := nats.Connect("ws://" + ofWebSocket)
		r.must(err)
		defer conn.Close()
		api, _ := client.New(conn, client.Options{})
		_, err = api.Publish(r.context(), client.Document{Subject: "xml.web", XML: []byte("<web/>")})
		return err
	}
	r.subscribe("echo", echoQuery)
	device, results := mqtt.NewClient(mqtt.NewClientOptions().AddBroker("tcp://"+ofMQTT)), make(chan mqtt.Message, 1)
	r.must(dial.Await(r.context(), device.Connect()))
	r.must(dial.Await(r.context(), device.Subscribe("exmlql/out/#", 1, func(_ mqtt.Client, m mqtt.Message) { results <- m })))
	publishMQTT(t, ofMQTT, "xml/plant/a", false, `<a n="1"/>`)
	result, err := task.Receive(r.context(), results)
	if err != nil || result.Qos() != 0 || string(result.Payload()) != `<b n="1"/>` {
		t.Errorf("the result is %+v, %v", result, err)
	}
	device.Disconnect(1000)
	if subject := r.expect(`<a n="1"/>`).Document.Subject; subject != "xml.plant.a" {
		t.Error(subject)
	}
	r.must(publishOverWebSocket())
	r.expect("<web/>")

	r.options.MinFreeBytes = 1 << 60
	r.restart()
	publishMQTT(t, ofMQTT, "xml/plant/a", false, "<acknowledged/>")
	if err := publishOverWebSocket(); !errors.Is(err, client.ErrFull) {
		t.Error(err)
	}
	r.expect()
	r.stop()
	r.offline(func(*durable.Link) { publishMQTT(t, ofMQTT, "xml/plant/a", false, "<early/>") }) // as during a recovery
	r.start()
	r.expect()
}

func TestNATSsOwnMQTTPortLosesNothingWhileTheServerRecovers(t *testing.T) {
	t.Parallel()
	address := servertest.FreeAddress(t)
	r := startRig(t, Options{NATSConfig: servertest.WriteFile(t, fmt.Sprintf("mqtt { listen: %q }", address)), Subscriptions: map[string]string{"echo": echoQuery}})
	r.stop()
	var once sync.Once
	r.options.Logger = r.options.Logger.Hook(zerolog.HookFunc(func(_ *zerolog.Event, _ zerolog.Level, message string) {
		if message == "took a partition" {
			once.Do(func() { publishMQTT(t, address, "xml/plant", false, `<a n="1"/>`) })
		}
	}))
	r.start()
	servertest.Eventually(t, "the document has its result", func() bool { return r.state(wire.OutStream).Last == 1 })
}
