package broker

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"

	"github.com/exmlql/exmlqld/internal/durable/task"
)

// setCluster makes the embedded NATS a node. Authentication and TLS between nodes come from the configuration file.
func setCluster(config *natsserver.Options, options *Config) error {
	host, digits, err := net.SplitHostPort(options.Cluster)
	port, badPort := strconv.ParseUint(digits, 10, 16)
	if err != nil || badPort != nil || port == 0 {
		return fmt.Errorf("--cluster %q: want a host and a port, such as 127.0.0.1:6222", options.Cluster)
	}
	c := &config.Cluster
	c.Name, c.Host, c.Port = cmp.Or(c.Name, "exmlqld"), cmp.Or(host, natsserver.DEFAULT_HOST), int(port)
	isGuarded := c.Password != "" || c.TLSConfig != nil && c.TLSConfig.ClientAuth == tls.RequireAndVerifyClientCert && c.TLSConfig.ClientCAs != nil
	if !isGuarded && !IsLoopback(c.Host) && !options.Insecure {
		return fmt.Errorf("--cluster %s is beyond loopback, with no authentication; "+
			"give --nats-config a cluster block with a user and a password, or allow this with --insecure", options.Cluster)
	}
	// A document goes to the intake of the node that its publisher is connected to, and to no other.
	c.Permissions = cmp.Or(c.Permissions, &natsserver.RoutePermissions{})
	for _, way := range []**natsserver.SubjectPermission{&c.Permissions.Import, &c.Permissions.Export} {
		*way = cmp.Or(*way, &natsserver.SubjectPermission{})
		(*way).Deny = append((*way).Deny, options.Inputs...)
	}
	config.ServerName, config.Routes = options.Node, nil
	config.DontListen = false // NATS starts no routes before it listens for clients.
	for _, route := range options.Routes {
		if _, _, err := net.SplitHostPort(route); err != nil || strings.ContainsAny(route, "@/") {
			return errors.New("--routes: want the --cluster addresses of the nodes, such as one:6222,two:6222,three:6222")
		}
		address := &url.URL{Scheme: "nats-route", Host: route}
		if c.Username != "" {
			address.User = url.UserPassword(c.Username, c.Password)
		}
		config.Routes = append(config.Routes, address)
	}
	return nil
}

// HasCaughtUp lets a rolling restart wait until the loss of the next node costs no majority.
func (e *Broker) HasCaughtUp() bool { return e.config.Cluster.Port == 0 || e.hasCaughtUp.Load() }

// awaitReplicas ends when they have been current once. NATS calls them behind whenever it is a millisecond late.
func (e *Broker) awaitReplicas(ctx context.Context) error {
	// Asked about one stream, NATS would also want the consumers that other nodes have.
	for e.nats.Healthz(&natsserver.HealthzOptions{Account: e.account}).Error != "" {
		if !task.Sleep(ctx, 50*time.Millisecond) {
			return nil
		}
	}
	e.hasCaughtUp.Store(true)
	return nil
}
