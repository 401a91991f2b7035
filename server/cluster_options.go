package server

import (
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"

	natsserver "github.com/nats-io/nats-server/v2/server"
)

var notInNodeName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// completeCluster checks the options about clusters, and fills in their defaults.
func (o *Options) completeCluster() error {
	switch {
	case o.Partitions < 0 || o.Partitions > maxPartitions:
		return fmt.Errorf("--partitions can be from 1 to %d", maxPartitions)
	case o.Replicas < 0 || o.Replicas > maxReplicas:
		return fmt.Errorf("--replicas can be from 1 to %d", maxReplicas)
	case o.Site.Name != "" && (o.Partitions > 0 || o.Cluster != ""):
		return errors.New("--site does not go with --partitions or --cluster: a site is one server")
	case o.Cluster != "" && o.Connect != "":
		return errors.New("--cluster is for the embedded NATS, and does not go with --connect")
	case (o.Cluster == "") != (len(o.Routes) == 0):
		return errors.New("--cluster and --routes go together: this node's address for the others, and theirs")
	case o.Replicas > 1 && o.Cluster == "" && o.Connect == "":
		return errors.New("--replicas needs a cluster: give --cluster and --routes, or --connect")
	case o.GrowFrom != "" && (o.Partitions == 0 || o.Cluster == "" && o.Connect == ""):
		return errors.New("--grow-from needs --partitions, and --cluster or --connect")
	case notInNodeName.MatchString(o.Node):
		return fmt.Errorf("--node %q: use letters, digits, _ and -", o.Node)
	}
	host, _ := os.Hostname() // The rest of the name will do.
	suffix := rand.Text()[:8]
	if o.Cluster != "" { // NATS knows a node by its name, which must therefore last.
		_, suffix, _ = net.SplitHostPort(o.Cluster)
	}
	o.Node = cmp.Or(o.Node, notInNodeName.ReplaceAllString(host+"-"+suffix, "-"))
	return nil
}

// setCluster makes the embedded NATS a node. Authentication and TLS between nodes come from the configuration file.
func setCluster(config *natsserver.Options, options *Options) error {
	host, digits, err := net.SplitHostPort(options.Cluster)
	port, badPort := strconv.ParseUint(digits, 10, 16)
	if err != nil || badPort != nil || port == 0 {
		return fmt.Errorf("--cluster %q: want a host and a port, such as 127.0.0.1:6222", options.Cluster)
	}
	c := &config.Cluster
	c.Name, c.Host, c.Port = cmp.Or(c.Name, "exmlqld"), cmp.Or(host, natsserver.DEFAULT_HOST), int(port)
	isGuarded := c.Password != "" || c.TLSConfig != nil && c.TLSConfig.ClientAuth == tls.RequireAndVerifyClientCert && c.TLSConfig.ClientCAs != nil
	if !isGuarded && !isLoopback(c.Host) && !options.Insecure {
		return fmt.Errorf("--cluster %s is beyond loopback, with no authentication; "+
			"give --nats-config a cluster block with a user and a password, or allow this with --insecure", options.Cluster)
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
