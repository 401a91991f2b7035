// Package source has the connectors that bring documents in: a folder, a poller, Kafka and MQTT.
package source

import "github.com/exmlql/exmlqld/internal/connect"

// Kinds are the kinds of source.
var Kinds = []connect.Kind{}
