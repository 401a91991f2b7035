// Package dial reads the settings by which a source or a sink reaches a broker.
package dial

import (
	"crypto/tls"
	"net"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/exmlql/exmlqld/internal/connect"
)

// Kafka reads kafka, tls, tls_ca, tls_cert, tls_key, sasl, user and password.
func Kafka(s *connect.Settings) []kgo.Opt {
	var brokers []string
	for broker := range strings.SplitSeq(strings.Join(s.Strings("kafka"), ","), ",") {
		broker = strings.TrimSpace(broker)
		if _, _, err := net.SplitHostPort(broker); err != nil || strings.ContainsAny(broker, "/@") {
			s.Fail("kafka", "want each broker as HOST:PORT")
		}
		brokers = append(brokers, broker)
	}
	options := []kgo.Opt{kgo.SeedBrokers(brokers...), kgo.ClientID("exmlqld-" + s.Name), kgo.DisableClientMetrics()}
	isSecure, config := s.Bool("tls"), s.TLS()
	if isSecure && config == nil {
		config = &tls.Config{MinVersion: tls.VersionTLS12}
	}
	if config != nil {
		options = append(options, kgo.DialTLSConfig(config))
	}
	mechanism, user, password := s.Choice("sasl", "plain", "scram-sha-256", "scram-sha-512"), s.String("user"), s.Secret("password")
	if !s.Has("sasl") && user+password == "" {
		return options
	}
	s.Require("user", "password")
	switch mechanism {
	case "scram-sha-256":
		return append(options, kgo.SASL(scram.Auth{User: user, Pass: password}.AsSha256Mechanism()))
	case "scram-sha-512":
		return append(options, kgo.SASL(scram.Auth{User: user, Pass: password}.AsSha512Mechanism()))
	}
	return append(options, kgo.SASL(plain.Auth{User: user, Pass: password}.AsMechanism()))
}
