package server

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/node/broker"
	"github.com/exmlql/exmlqld/internal/node/sitenet"
	"github.com/exmlql/exmlqld/internal/site"
	"github.com/exmlql/exmlqld/internal/site/placement"
)

// DefaultSiteTimeout is the default of SiteOptions.Timeout.
const DefaultSiteTimeout = 5 * time.Second

const minSiteTimeout = 200 * time.Millisecond

var linkSchemes = []string{"nats", "nats-leaf", "tls", "ws", "wss"}

// SiteOptions make a server one of a tree of sites, whose subscriptions see the documents of all.
type SiteOptions struct {
	// Name is the site's own in the whole tree, for good.
	Name string
	// Upstream is the URL of the parent's Downstream, which is the host and port on which a site accepts others.
	Upstream, Downstream string
	// Standby is the URL of the Downstream of a sibling or of the grandparent. A link among the three that is cut then takes a detour.
	Standby string
	// LinkConfig is a NATS configuration file, whose leafnodes block gives the links authentication and TLS.
	LinkConfig string
	// Timeout is how long a silent site holds this one up.
	Timeout time.Duration
	// Friction scales what resists the moving of a detector. With a negative one, those of this site's subscriptions stay at home.
	Friction float64
}

func (o *Options) checkSite() error {
	switch site := o.Site; {
	case site.Name == "" && site.Upstream+site.Standby+site.Downstream+site.LinkConfig != "":
		return errors.New("--upstream, --standby, --downstream and --link-config need --site, which names this site")
	case site.Name == "":
	case !exmlql.ValidName(site.Name) || site.Name == "upstream":
		return fmt.Errorf("--site %q: want a name of letters, digits, _ and -, other than upstream", site.Name)
	case site.Timeout != 0 && site.Timeout < minSiteTimeout:
		return fmt.Errorf("--site-timeout must be at least %v", minSiteTimeout)
	case site.Standby != "" && site.Standby == site.Upstream:
		return errors.New("--standby is the same as --upstream; name a sibling or the grandparent")
	case o.Connect != "" || o.ResetClock:
		return errors.New("--site does not go with --connect or --reset-clock")
	}
	return nil
}

// siteConfig returns nil unless the server is a site.
func (o *Options) siteConfig(conn *nats.Conn) (*sitenet.Config, error) {
	if o.Site.Name == "" {
		return nil, nil
	}
	if carried, wanted := conn.MaxPayload(), int64(largestBody(o.Limits)+payloadSlack); carried < wanted {
		return nil, broker.BadOption("a site needs a max_payload of %d for its limits, and --nats-config sets %d", wanted, carried)
	}
	links, err := o.Site.links(o.Insecure)
	if err != nil {
		return nil, broker.BadOption("%w", err)
	}
	return &sitenet.Config{Links: links, Settings: site.Settings{
		Name: o.Site.Name, HasUpstream: links.Upstream != nil,
		Timeout: cmp.Or(o.Site.Timeout, DefaultSiteTimeout), Friction: cmp.Or(o.Site.Friction, placement.DefaultFriction),
	}}, nil
}

// links puts the flags and the leafnodes block together, and divides that among the ends.
func (o SiteOptions) links(insecure bool) (links sitenet.LinkConfig, err error) {
	var down natsserver.LeafNodeOpts
	if o.LinkConfig != "" {
		config, err := broker.ReadConfigFile(o.LinkConfig)
		if err != nil {
			return links, fmt.Errorf("--link-config: %w", err)
		}
		down = config.LeafNode
	}
	if len(down.Remotes) > 2 {
		return links, errors.New("--link-config has more than two remotes, and a site has one upstream and one standby")
	}
	remotes := append(down.Remotes, nil, nil)
	down.Remotes = nil
	if links.Upstream, err = dialling(down, "--upstream", o.Upstream, remotes[0]); err != nil {
		return links, err
	}
	if links.Standby, err = dialling(down, "--standby", o.Standby, remotes[1]); err != nil {
		return links, err
	}
	if links.Standby != nil && links.Upstream == nil {
		return links, errors.New("--standby needs --upstream")
	}
	if o.Downstream != "" {
		host, digits, err := net.SplitHostPort(o.Downstream)
		port, badPort := strconv.ParseUint(digits, 10, 16)
		if err != nil || badPort != nil || port == 0 {
			return links, fmt.Errorf("--downstream %q: want a host and a port, such as 127.0.0.1:7422", o.Downstream)
		}
		down.Host, down.Port = cmp.Or(host, natsserver.DEFAULT_HOST), int(port)
	}
	if down.Port == 0 {
		return links, nil
	}
	// Otherwise NATS would send its children to the addresses that it sees for itself, past any proxy or tunnel.
	down.NoAdvertise, down.Host, links.Downstream = true, cmp.Or(down.Host, "127.0.0.1"), &down
	if !broker.IsLoopback(down.Host) && !guardsLinks(&down) && !insecure {
		return links, fmt.Errorf("--downstream would listen on %q, beyond loopback, with no authentication; "+
			"give it users with passwords in --link-config, or allow this with --insecure", down.Host)
	}
	return links, nil
}

// dialling returns the end that a flag and a remote of the leafnodes block describe, or nil if there is neither.
func dialling(block natsserver.LeafNodeOpts, flag, text string, remote *natsserver.RemoteLeafOpts) (*natsserver.LeafNodeOpts, error) {
	if text == "" && remote == nil {
		return nil, nil
	}
	remote = cmp.Or(remote, &natsserver.RemoteLeafOpts{})
	if text != "" {
		if !strings.Contains(text, "://") {
			text = "nats://" + text
		}
		address, err := url.Parse(text)
		if err != nil || address.Port() == "" || !slices.Contains(linkSchemes, address.Scheme) { // the error would quote a password
			return nil, fmt.Errorf("%s: want a URL such as nats://host:7422, with any punctuation in a password as %%XX", flag)
		}
		remote.URLs, remote.TLS = []*url.URL{address}, remote.TLS || address.Scheme == "tls"
	}
	return &natsserver.LeafNodeOpts{Remotes: []*natsserver.RemoteLeafOpts{remote}, ReconnectInterval: block.ReconnectInterval}, nil
}

func guardsLinks(o *natsserver.LeafNodeOpts) bool {
	if c := o.TLSConfig; c != nil && c.ClientAuth == tls.RequireAndVerifyClientCert && c.ClientCAs != nil {
		return true
	}
	for _, user := range o.Users {
		if user.Password == "" {
			return false
		}
	}
	return len(o.Users) > 0 || o.Password != "" || o.Nkey != ""
}
