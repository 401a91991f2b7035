package server

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
)

const (
	// maxPartitions is the number of bits in a set of partitions.
	maxPartitions   = 32
	maxReplicas     = 5
	clusterReplicas = 3
)

var notInNodeName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// completeCluster checks the options about clusters, and fills in their defaults.
func (o *Options) completeCluster() error {
	switch {
	case o.Partitions < 0 || o.Partitions > maxPartitions:
		return fmt.Errorf("--partitions can be from 1 to %d", maxPartitions)
	case o.Logs < 0 || o.Logs > maxPartitions:
		return fmt.Errorf("--logs can be from 1 to %d", maxPartitions)
	case o.Partitions > 0 && o.Logs > o.Partitions:
		return errors.New("--logs cannot be more than --partitions, as each log needs a partition to read it")
	case o.Logs > 1 && (o.Connect != "" || o.Site.Name != ""):
		return errors.New("--logs does not go with --connect or --site")
	case o.Replicas < 0 || o.Replicas > maxReplicas:
		return fmt.Errorf("--replicas can be from 1 to %d", maxReplicas)
	case o.Site.Name != "" && o.Cluster != "":
		return errors.New("--site does not go with --cluster: a site is one server")
	case o.Cluster != "" && o.Connect != "":
		return errors.New("--cluster is for the embedded NATS, and does not go with --connect")
	case (o.Cluster == "") != (len(o.Routes) == 0):
		return errors.New("--cluster and --routes go together: this node's address for the others, and theirs")
	case o.Replicas > 1 && o.Cluster == "" && o.Connect == "":
		return errors.New("--replicas needs a cluster: give --cluster and --routes, or --connect")
	case o.GrowFrom != "" && (o.Partitions == 0 && o.Logs == 0 || o.Cluster == "" && o.Connect == ""):
		return errors.New("--grow-from needs --partitions or --logs, and --cluster or --connect")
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
