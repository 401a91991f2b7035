package client

import (
	"context"

	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/base/wire"
)

// Site describes a server that is one of a tree of sites.
// It has Name, Merged, Missing, Links, Detectors and Steps.
type Site = apitype.Site

// SiteLink is the link to a neighbour.
// It has Site, Upstream, Up, In, Out, FiltersThere and FiltersHere.
type SiteLink = apitype.SiteLink

// SiteTraffic counts one direction of a link, before NATS frames it. Rate is in bytes a second, over about a minute.
// It has Documents, Bytes and Rate.
type SiteTraffic = apitype.SiteTraffic

// SiteDetector says where a subscription of the site Home detects.
// It has Subscription, Home, Site, Fixed, Replicated, MovingTo, StoredBytes and Forces.
type SiteDetector = apitype.SiteDetector

// SiteForce is the pull of a neighbour, in bytes a second. A detector moves when Selectivity exceeds the other three together.
// It has Toward, With, Selectivity, Tension, Storage and Friction.
type SiteForce = apitype.SiteForce

// SiteStep is a decomposition, replication, migration or recombination, which put a filter or a detector at a site.
// It has Time, Step, What and Site.
type SiteStep = apitype.SiteStep

// Site describes the server as a site. The error for one that is none matches ErrNotFound.
func (c *Client) Site(ctx context.Context) (Site, error) {
	return call[Site](ctx, c, wire.SiteGet, nil)
}

// ForgetSite makes the server give up a neighbour, and drop the documents that it owes it.
func (c *Client) ForgetSite(ctx context.Context, name string) error {
	subject, err := named(wire.SiteForget, name)
	if err == nil {
		_, err = call[Change](ctx, c, subject, nil)
	}
	return err
}
