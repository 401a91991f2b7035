package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/site"
	"github.com/exmlql/exmlqld/internal/site/placement"
	"github.com/exmlql/exmlqld/internal/sitenet"
	"github.com/exmlql/exmlqld/internal/stream"
)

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
