package dial

import (
	"cmp"
	"context"
	"net"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"github.com/exmlql/exmlqld/internal/connect"
)

var mqttPorts = map[string]string{"tcp": "1883", "mqtt": "1883", "ssl": "8883", "tls": "8883", "mqtts": "8883", "ws": "80", "wss": "443"}

// MQTT reads mqtt, client_id, user, password, tls_ca, tls_cert and tls_key. The client does not reconnect by itself.
func MQTT(s *connect.Settings) mqtt.ClientOptions {
	const version311 = 4
	u := s.URL("mqtt", "tcp", "mqtt", "ssl", "tls", "mqtts", "ws", "wss")
	password, _ := u.User.Password()
	options := mqtt.NewClientOptions().SetClientID(s.String("client_id")).SetProtocolVersion(version311).
		SetUsername(cmp.Or(s.String("user"), u.User.Username())).SetPassword(cmp.Or(s.Secret("password"), password)).
		SetAutoReconnect(false).SetConnectTimeout(10 * time.Second).SetWriteTimeout(30 * time.Second)
	if options.Password != "" && options.Username == "" {
		s.Require("user")
	}
	if config := s.TLS(); config != nil {
		options.SetTLSConfig(config)
		if port := mqttPorts[u.Scheme]; port == "1883" || port == "80" {
			s.Fail("mqtt", "with the tls_ settings, want a URL that begins with mqtts:// or wss://")
		}
	}
	u.User, u.Host = nil, net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), mqttPorts[u.Scheme]))
	options.Servers = append(options.Servers, u)
	return *options
}

// Await waits for the outcome of an MQTT client's call.
func Await(ctx context.Context, token mqtt.Token) error {
	select {
	case <-token.Done():
		return token.Error()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
