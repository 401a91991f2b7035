package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/client"
	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/site"
	"github.com/exmlql/exmlqld/internal/sitenet"
	"github.com/exmlql/exmlqld/internal/stream"
	"github.com/exmlql/exmlqld/internal/wire"
	"github.com/exmlql/exmlqld/placement"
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
	// LinkConfig is a NATS configuration file, whose leafnodes block gives the links authentication and TLS.
	LinkConfig string
	// Timeout is how long a silent site holds this one up.
	Timeout time.Duration
	// Friction scales what resists the moving of a detector. With a negative one, those of this site's subscriptions stay at home.
	Friction float64
}

func (o *Options) checkSite() error {
	switch site := o.Site; {
	case site.Name == "" && site.Upstream+site.Downstream+site.LinkConfig != "":
		return errors.New("--upstream, --downstream and --link-config need --site, which names this site")
	case site.Name == "":
	case !exmlql.ValidName(site.Name) || site.Name == "upstream":
		return fmt.Errorf("--site %q: want a name of letters, digits, _ and -, other than upstream", site.Name)
	case site.Timeout != 0 && site.Timeout < minSiteTimeout:
		return fmt.Errorf("--site-timeout must be at least %v", minSiteTimeout)
	case o.Connect != "" || o.ResetClock:
		return errors.New("--site does not go with --connect or --reset-clock")
	}
	return nil
}

// logInputs are the subjects that the log takes documents on. At a site, the intake does.
func (o *Options) logInputs() []string {
	if o.Site.Name != "" {
		return nil
	}
	return o.Inputs
}

// openSite comes before the log is set up.
func (s *Server) openSite(ctx context.Context) (err error) {
	o := &s.options
	if err := s.checkSiteData(ctx); err != nil || o.Site.Name == "" {
		return err
	}
	if carried, wanted := s.link.conn.MaxPayload(), int64(largestBody(o.Limits)+payloadSlack); carried < wanted {
		return optionError{fmt.Errorf("a site needs a max_payload of %d for its limits, and --nats-config sets %d", wanted, carried)}
	}
	links, err := o.Site.links(o.Insecure)
	if err != nil {
		return optionError{err}
	}
	s.log.site, err = sitenet.Open(ctx, sitenet.Config{
		Settings: site.Settings{
			Name: o.Site.Name, HasUpstream: links.Upstream != nil,
			Timeout: cmp.Or(o.Site.Timeout, DefaultSiteTimeout), Friction: cmp.Or(o.Site.Friction, placement.DefaultFriction),
		},
		Links: links, Conn: s.link.conn, Inputs: o.Inputs, MaxBytes: o.MaxBytes, SnapshotInterval: o.SnapshotInterval, Logger: s.logger,
	})
	return err
}

// checkSiteData keeps a site's data from being used without the site, and the other way round.
func (s *Server) checkSiteData(ctx context.Context) error {
	if !s.isAlone() {
		return nil
	}
	wasSite, err := sitenet.Exists(ctx, s.link.conn)
	if err != nil {
		return err
	}
	log, err := s.log.State(ctx)
	switch isSite := s.options.Site.Name != ""; {
	case err != nil && !errors.Is(err, jetstream.ErrStreamNotFound):
		return err
	case wasSite && !isSite:
		return optionError{fmt.Errorf("the data in %s is that of a site; start it with --site", s.options.DataDir)}
	case !wasSite && isSite && log.Last > 0:
		return optionError{fmt.Errorf("the data in %s is that of a server that was no site; give the site a new --data", s.options.DataDir)}
	}
	return nil
}

// siteStreams are those that a site's backup has as well. The first comes before the log.
var siteStreams = []string{sitenet.SnapshotStream, wire.SiteStream}

func backUpSite(ctx context.Context, conn *nats.Conn, archive *archiveWriter, needed map[string]uint64) error {
	export := func(name string) error {
		return exportStream(ctx, stream.Stream{Conn: conn, Name: name}, archive, needed[name])
	}
	for _, name := range []string{wire.StateStream, wire.OutStream} {
		if err := export(name); err != nil {
			return err
		}
	}
	if err := sitenet.BackUp(ctx, conn, export); err != nil {
		return err
	}
	return archive.close()
}

// detachSite follows a restore.
func (s *Server) detachSite(ctx context.Context) error {
	if isSite, err := sitenet.Exists(ctx, s.link.conn); !isSite {
		return err
	}
	return sitenet.Detach(ctx, s.link.js)
}

// runSite returns once the site has caught up with its intake, and listens.
func (s *Server) runSite(ctx context.Context) error {
	if s.log.site == nil {
		return nil
	}
	ready := newSignal()
	s.spawn("running the site", func(ctx context.Context) error { return s.log.site.Run(ctx, ready.raise) })
	_, err := receive(ctx, ready)
	return err
}

// links puts the flags and the leafnodes block together, and divides that between the two ends.
func (o SiteOptions) links(insecure bool) (links sitenet.LinkConfig, err error) {
	var down natsserver.LeafNodeOpts
	if o.LinkConfig != "" {
		config, err := readConfigFile(o.LinkConfig)
		if err != nil {
			return links, fmt.Errorf("--link-config: %w", err)
		}
		down = config.LeafNode
	}
	remotes, err := o.remotes(down.Remotes)
	if err != nil {
		return links, err
	}
	if down.Remotes = nil; len(remotes) > 0 {
		links.Upstream = &natsserver.LeafNodeOpts{Remotes: remotes, ReconnectInterval: down.ReconnectInterval}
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
	if !isLoopback(down.Host) && !guardsLinks(&down) && !insecure {
		return links, fmt.Errorf("--downstream would listen on %q, beyond loopback, with no authentication; "+
			"give it users with passwords in --link-config, or allow this with --insecure", down.Host)
	}
	return links, nil
}

func (o SiteOptions) remotes(configured []*natsserver.RemoteLeafOpts) ([]*natsserver.RemoteLeafOpts, error) {
	if len(configured) > 1 {
		return nil, errors.New("--link-config has several remotes, and a site has one upstream")
	}
	if o.Upstream == "" {
		return configured, nil
	}
	text := o.Upstream
	if !strings.Contains(text, "://") {
		text = "nats://" + text
	}
	address, err := url.Parse(text)
	if err != nil || address.Port() == "" || !slices.Contains(linkSchemes, address.Scheme) { // the error would quote a password
		return nil, errors.New("--upstream: want a URL such as nats://host:7422, with any punctuation in a password as %XX")
	}
	remote := append(configured, &natsserver.RemoteLeafOpts{})[0]
	remote.URLs, remote.TLS = []*url.URL{address}, remote.TLS || address.Scheme == "tls"
	return []*natsserver.RemoteLeafOpts{remote}, nil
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

// elsewhere says where a subscription's matches in progress are, if the engine does not have them.
func (s *Server) elsewhere(name string) string {
	if s.log.site == nil {
		return ""
	}
	if where := s.log.site.Elsewhere(name); where != "" {
		return "its detector runs " + where
	}
	return ""
}

var errNoSite = refuse(http.StatusNotFound, "this server is no site; it becomes one with --site")

func (s *Server) getSite(context.Context, request) (any, error) {
	if s.log.site == nil {
		return nil, errNoSite
	}
	return s.log.site.Status(), nil
}

func (s *Server) forgetSite(ctx context.Context, r request) (any, error) {
	if s.log.site == nil {
		return nil, errNoSite
	}
	found, err := s.log.site.Forget(ctx, r.name)
	if !found {
		err = refuse(http.StatusNotFound, "this site has no neighbour %q", r.name)
	}
	return client.Change{Name: r.name, Outcome: "deleted"}, err
}
