package site

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/site/placement"
)

// These bound the lists of a status, so that it fits in a reply.
const shown, shownSharers = 200, 8

// Merged is the time through which the outputs so far complete the log, or zero.
func (s *Site) Merged() time.Time {
	if s.Order.Logged <= 0 {
		return time.Time{}
	}
	return timeOf(s.Order.Logged)
}

// Elsewhere says where a subscription of this site detects, such as "at site plant", unless that is in the server's engine.
func (s *Site) Elsewhere(name string) string {
	h := s.Homes.find(func(h *home) bool { return h.Name == name && h.IsServing })
	if h == nil || !h.HasDetector {
		return ""
	}
	switch d := s.detector(h.ID); {
	case h.IsReplicated:
		return "at every site"
	case d != nil && d.IsShadow:
		return ""
	case d != nil && len(d.Parts) > 0:
		return "in parts, at several sites"
	}
	return "at site " + h.Host
}

// Status describes the site, apart from Merged, which holds only once the outputs are stored.
func (s *Site) Status() apitype.Site {
	status := apitype.Site{Name: s.Name(), Missing: slices.Clone(s.Order.Missing), Steps: slices.Clone(s.History)}
	for _, l := range s.Links {
		status.Links = append(status.Links, apitype.SiteLink{
			Site: l.Name, Upstream: l.IsUpstream, Up: l.Mark.Clock != 0 && !l.IsOut,
			In: s.describeTraffic(l.In), Out: s.describeTraffic(l.Out),
			FiltersThere: describeAll(l.Asked), FiltersHere: describeAll(l.Wants),
		})
	}
	for _, h := range s.Homes.List {
		if d := s.detector(h.ID); h.IsServing && (d == nil || d.piece == nil) && (h.HasDetector || len(status.Detectors) < shown) {
			status.Detectors = append(status.Detectors, apitype.SiteDetector{Subscription: h.Name, Home: s.Name(), Site: h.Host, Fixed: !h.HasDetector})
		}
	}
	forces := s.springs().Forces()
	for _, d := range s.Detectors {
		if d.piece != nil {
			status.Detectors = append(status.Detectors, s.describeDetector(d, forces))
		}
		for _, p := range d.Parts {
			if part := s.detector(p.ID); part == nil || part.piece == nil {
				status.Detectors = append(status.Detectors, apitype.SiteDetector{Subscription: d.Name, Home: homeOf(d.ID), Site: p.Host, Part: p.Title})
			}
		}
	}
	slices.SortStableFunc(status.Detectors, func(a, b apitype.SiteDetector) int { return strings.Compare(a.Subscription, b.Subscription) })
	return status
}

func (s *Site) describeTraffic(t traffic) apitype.SiteTraffic {
	return apitype.SiteTraffic{Documents: t.Documents, Bytes: t.Bytes, Rate: t.Recent / max(s.Meter.Lifetime, 1)}
}

func describeAll(filters map[string]placement.Filter) (texts []string) {
	for _, text := range slices.Sorted(maps.Keys(filters))[:min(len(filters), shown)] {
		texts = append(texts, describe(filters[text]))
	}
	return texts
}

func (s *Site) describeDetector(d *detector, forces []placement.Force) apitype.SiteDetector {
	described := apitype.SiteDetector{
		Subscription: d.Name, Home: homeOf(d.ID), Site: s.Name(), Part: d.partTitle(), Replicated: d.IsReplica, Fixed: !s.isFree(d) && !d.IsReplica,
		MovingTo: d.Taker, StoredBytes: d.piece.Memory(),
	}
	for _, other := range s.Detectors {
		if other != d && other.piece != nil && other.piece.SharesWith(d.piece) && len(described.SharedWith) < shownSharers {
			described.SharedWith = append(described.SharedWith, other.Name)
		}
	}
	strongest := map[string]placement.Force{}
	for _, f := range forces {
		if best, has := strongest[f.Toward]; slices.Contains(f.Detectors, d.ID) && (!has || f.Net() > best.Net()) {
			strongest[f.Toward] = f
		}
	}
	for _, toward := range slices.Sorted(maps.Keys(strongest)) {
		f := strongest[toward]
		force := apitype.SiteForce{Toward: toward, Selectivity: f.Selectivity, Tension: f.Tension, Storage: f.Storage, Friction: f.Friction}
		for _, id := range f.Detectors[:min(len(f.Detectors), shownSharers)] {
			if id != d.ID {
				force.With = append(force.With, s.detector(id).title())
			}
		}
		described.Forces = append(described.Forces, force)
	}
	return described
}

func homeOf(id string) string {
	home, _, _ := strings.Cut(id, "/")
	return home
}

// Away returns the IDs of those of this site's subscriptions that detect outside the server's engine, by name.
func (s *Site) Away(names []string) map[string]string {
	ids := map[string]string{}
	for _, h := range s.Homes.List {
		if h.HasDetector && h.IsServing && slices.Contains(names, h.Name) && s.Elsewhere(h.Name) != "" {
			ids[h.Name] = h.ID
		}
	}
	return ids
}

// Running is a detector, or a piece of one, at a site.
type Running struct {
	// Whole is the ID of the subscription, and Parts are those of the parts that have been cut from this piece.
	ID, Whole, Name string
	Parts           []string
	IsReplica       bool
	Piece           *core.Piece `json:"-"`
}

// Find returns what runs here of some subscriptions, and the links behind which there is more of them.
func (s *Site) Find(ids []string) (here []Running, further []Link) {
	isReplicated := false
	for _, d := range s.Detectors {
		if d.piece == nil || !slices.Contains(ids, wholeOf(d.ID)) {
			continue
		}
		r := Running{ID: d.ID, Whole: wholeOf(d.ID), Name: d.Name, IsReplica: d.IsReplica, Piece: d.piece}
		for _, p := range d.Parts {
			r.Parts = append(r.Parts, p.ID)
		}
		here, isReplicated = append(here, r), isReplicated || d.IsReplica
	}
	for _, l := range s.Links {
		leadsOn := func(gone departure) bool {
			return gone.Behind == l.Name && slices.Contains(ids, wholeOf(gone.Charter.ID))
		}
		if !l.IsOut && (isReplicated || slices.ContainsFunc(s.Departed, leadsOn)) {
			further = append(further, l.Link)
		}
	}
	return here, further
}
