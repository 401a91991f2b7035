package site

import (
	"errors"
	"fmt"

	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/base/codec"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/site/placement"
)

// snapshotFormat is a snapshot's first byte. The rest is the fields that this file lists, in that order.
// The migration in internal/node writes the same order.
const snapshotFormat = 2

// Snapshot returns the site's state. The outputs so far must be stored before it is.
func (s *Site) Snapshot() []byte {
	c := &coder{w: codec.Writer{Bytes: []byte{snapshotFormat}}}
	s.code(c)
	return c.w.Bytes
}

// Restore returns the site that a snapshot holds.
func Restore(snapshot []byte) (*Site, error) {
	if len(snapshot) > 0 && snapshot[0] > snapshotFormat {
		return nil, fmt.Errorf("the snapshot has format %d, %w", snapshot[0], wire.ErrNewerFormat)
	} else if len(snapshot) == 0 || snapshot[0] != snapshotFormat {
		return nil, fmt.Errorf("%w: it does not begin with its format", core.ErrDamagedSnapshot)
	}
	s, c := &Site{}, &coder{r: codec.NewReader(snapshot[1:])}
	s.code(c)
	if err := c.r.Err(); errors.Is(err, wire.ErrNewerFormat) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("%w: %w", core.ErrDamagedSnapshot, err)
	}
	s.sieve.replace(s.demands())
	s.needsRouting = true // Commands may have left that to the next tick.
	return s, nil
}

func (s *Site) code(c *coder) {
	c.values(&s.Settings.Name, &s.Settings.HasUpstream, &s.Settings.Timeout, &s.Settings.Friction, &s.Settings.Format, &s.Settings.ShadowBytes)
	c.values(&s.Limits, &s.At.Sequence, &s.At.Time, &s.Now, &s.Horizon, &s.LastTick, &s.Serial)
	codeList(c, &s.Links, optional(codeLink))
	codeKinds(c, &s.Produced)

	codeList(c, (*[]*item)(&s.Order.Waiting), optional(codeItem))
	codeList(c, (*[]*item)(&s.Order.Ready), optional(codeItem))
	c.values(&s.Order.Detected, &s.Order.Logged, &s.Order.Gaps, &s.Order.Missing)
	codeList(c, (*[]*item)(&s.Order.Fed), optional(codeItem))
	c.values(&s.Order.Combined)

	codeList(c, &s.Homes.List, optional(codeHome))
	codeList(c, &s.Homes.Commands, optional(func(c *coder, command *command) {
		optional(codeItem)(c, &command.Item)
		optional(codePromise)(c, &command.Promise)
	}))
	c.values(&s.Homes.Last)

	codeList(c, &s.Detectors, optional(s.codeDetector))
	codeList(c, &s.Departed, func(c *coder, d *departure) {
		codeCharter(c, &d.Charter)
		c.values(&d.Behind)
	})
	codeMap(c, &s.Meter.Flows, optional(func(c *coder, f *placement.Flow) { c.values(&f.From, &f.Readers, &f.Kept, &f.Onward, &f.Rate) }))
	c.values(&s.Meter.Seconds, &s.Meter.Lifetime, &s.Meter.LastRound)
	codeList(c, &s.History, func(c *coder, h *apitype.SiteStep) { c.values(&h.Time, &h.Step, &h.What, &h.Site) })
	c.values(&s.Twins, &s.Homes.Staged.ID, &s.Homes.Staged.Bytes, &s.Homes.Retried)
}

func codeLink(c *coder, l *link) {
	c.values(&l.ID, &l.Name, &l.IsUpstream, &l.Hello, &l.Greeting, &l.Received, &l.Given, &l.Taken, &l.HasDiverged)
	for _, m := range []*mark{&l.Mark, &l.Sent} {
		c.values(&m.Clock, &m.Documents, &m.Results, &m.Missing, &m.Digest, &m.Feeds)
	}
	c.values(&l.Heard, &l.IsOut, &l.Answered, &l.Asking, &l.Granted, &l.Below)
	codeKinds(c, &l.Offers)
	codeKinds(c, &l.Told)
	codeMap(c, &l.Wants, codeFilter)
	codeMap(c, &l.Asked, codeFilter)
	codeList(c, &l.Answers, codePromise)
	codeList(c, &l.Grants, codePromise)
	for _, t := range []*traffic{&l.In, &l.Out} {
		c.values(&t.Documents, &t.Bytes, &t.Recent)
	}
	c.values(&l.Partial)
}

func codeKinds(c *coder, k *kinds) {
	list := k.List
	codeList(c, &list, func(c *coder, a *placement.Advertisement) { c.values(&a.Subject, &a.Element) })
	if c.isReading() {
		k.add(list)
	}
}

func codePromise(c *coder, p *promise) {
	c.values(&p.Serial)
	codeMap(c, &p.Needs, codeValue)
}

func codeFilter(c *coder, f *placement.Filter) {
	codeBound := optional(func(c *coder, b *placement.Bound) { c.values(&b.Value, &b.Open) })
	c.values(&f.Subject, &f.Element, &f.Rest)
	codeList(c, &f.Tests, func(c *coder, t *placement.Test) {
		c.values(&t.Path, &t.Equals)
		codeBound(c, &t.Low)
		codeBound(c, &t.High)
	})
}

func codeItem(c *coder, it *item) {
	c.values(&it.At, &it.Serial, &it.IsLate, &it.Subject, &it.Header, &it.Data, &it.Gaps)
	c.values(&it.IsRelayed, &it.Replica, &it.For, &it.Begins, &it.Ends, &it.Fatal)
	optional(func(c *coder, d *journal.Travelling) {
		c.values(&d.Origin, &d.Finish, &d.Sequence, &d.Subject, (*map[string][]string)(&d.Header), &d.XML)
	})(c, &it.Document)
	optional(func(c *coder, e *edit) { c.values(&e.ID, &e.Text) })(c, &it.Edit)
	codeList(c, &it.Feeds, func(c *coder, f *feed) { c.values(&f.ID, &f.Trail, &f.Gaps, &f.Data) })
}

func codeHome(c *coder, h *home) {
	c.values(&h.ID, &h.Name, &h.Text, &h.Reads, &h.HasDetector, &h.IsReplicated, &h.Host, &h.IsEnding, &h.IsServing)
	codeList(c, &h.Filters, codeFilter)
}

func codeCharter(c *coder, charter *Charter) {
	c.values(&charter.ID, &charter.Name, &charter.Text, &charter.Limits, &charter.Trail, &charter.IsReplica, &charter.IsRecalled)
}

func (s *Site) codeDetector(c *coder, d *detector) {
	var engine, cut []byte
	var sharesWith string
	if d.piece != nil {
		engine, cut = d.piece.Save()
		sharesWith = s.firstSharer(d)
	}
	codeCharter(c, &d.Charter)
	codeList(c, &d.Filters, codeFilter)
	codeList(c, &d.Backlog, optional(codeItem))
	c.values(&d.From, &d.Giver, &d.Taker, &d.LeavesAt, &d.IsWithdrawn, &d.IsShadow, &d.ResultBytes, &engine, &cut)
	codeList(c, &d.Others, codeValue)
	codeList(c, &d.Parts, optional(func(c *coder, p *apart) { c.values(&p.ID, &p.Title, &p.Host, &p.FeedBytes) }))
	codeMap(c, &d.Weights, codeValue)
	c.values(&d.Gaps, &d.JoinsAt, &d.Cuts, &d.SettlesAt, &sharesWith)
	if !c.isReading() || len(engine) == 0 {
		return
	}
	var err error
	if d.piece, err = core.RestorePiece(d.Name, engine, cut, s.configFor(d)); err != nil {
		c.r.Fail(fmt.Errorf("detector %s: %w", d.ID, err))
		return
	}
	for _, earlier := range s.Detectors { // The later ones are nil.
		if earlier != nil && earlier != d && earlier.ID == sharesWith && earlier.piece != nil {
			earlier.piece.Share(d.piece)
		}
	}
}
