package node

import "github.com/exmlql/exmlqld/internal/node/lease"

// Duties returns the way to run a job on one node of the system.
func (n *Node) Duties() *lease.Duties { return n.roster.leases.Duties() }

// Name is the node's among the others.
func (n *Node) Name() string { return n.config.Name }
