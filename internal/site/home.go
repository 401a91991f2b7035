package site

import (
	"fmt"
	"slices"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/lang/plan"
	"github.com/exmlql/exmlqld/internal/site/placement"
)

// mostDetectors bounds a site's subscriptions that can move, as each has an engine of its own. Further ones stay at home.
const mostDetectors = 256

// A home is a subscription that was added at this site.
type home struct {
	ID, Name, Text string
	Filters        []placement.Filter
	// Reads are the subjects of the results that it reads.
	Reads []string
	// HasDetector is set if it can run elsewhere, and Host then names the site where it does.
	HasDetector, IsReplicated bool
	Host                      string
	// IsEnding is set once a command that ends it has come, and IsServing from when the log has it until then.
	IsEnding, IsServing bool
}

type homes struct {
	List []*home
	// Commands wait, in order, until all sites send what they need. Last is the time of the one before.
	Commands []*command
	Last     int64
	Staged   staging
	// Retried has the keys of the documents that have been retried here, in order.
	Retried []string
	// chains refuses the cycles that the server's engine will refuse.
	chains *core.Engine
}

type command struct {
	Item    *item
	Promise *promise
}

func (h *homes) find(test func(*home) bool) *home {
	if i := slices.IndexFunc(h.List, test); i >= 0 {
		return h.List[i]
	}
	return nil
}

func (h *homes) withID(id string) *home { return h.find(func(x *home) bool { return x.ID == id }) }

func (h *homes) isServing(id string) bool {
	found := h.withID(id)
	return found != nil && found.IsServing
}

// isRead reports whether a subscription here reads the results of the one with a name.
func (h *homes) isRead(name string) bool {
	reads := func(subject string) bool {
		return wire.Overlap(subject, wire.OutPrefix+name) || wire.Overlap(subject, wire.OutPrefix+name+".>")
	}
	return h.find(func(x *home) bool { return slices.ContainsFunc(x.Reads, reads) }) != nil
}

func (h *homes) checker(limits core.Limits) *core.Engine {
	if h.chains == nil {
		h.chains = core.New(core.Config{})
		for _, x := range h.List {
			if len(x.Reads) > 0 && !x.IsEnding {
				_ = h.chains.Subscribe(x.Name, x.Text) // it was accepted before
			}
		}
	}
	h.chains.SetLimits(limits)
	return h.chains
}

func (s *Site) takeCommand(message wire.Message) error {
	entry, err := journal.Decode(message)
	if err != nil || entry.Kind == journal.Stray {
		return err
	}
	it := &item{Subject: message.Subject, Header: message.Header, Data: message.Data}
	switch entry.Kind {
	case journal.Tick:
		s.scheduleItem(s.Now, it)
		return nil
	case journal.Outage:
		s.announceOutage(&entry, s.before)
		return nil
	case journal.SetLimits:
		s.Limits = entry.Limits
	case journal.WarmBegin, journal.WarmState:
		s.Homes.Staged.follow(&entry)
	case journal.SyncCommit:
		s.takeBatch(it, entry.Key)
		return nil
	case journal.Document:
		if isFirst := s.takeRetry(&entry); isFirst {
			return nil
		}
	default:
		s.changeHome(it, &entry.Record)
	}
	s.Homes.Commands = append(s.Homes.Commands, &command{Item: it})
	return nil
}

// changeHome notes in an item what its record begins, edits and ends.
func (s *Site) changeHome(it *item, record *journal.Record) {
	switch name, text := record.Name, string(record.Body); record.Kind {
	case journal.DeleteSubscription:
		s.Homes.checker(s.Limits).Remove(name)
		it.Ends = s.endHome(name)
	case journal.PutSubscription:
		isEdited, hasState := false, false
		if record.Keeps() {
			isEdited, hasState = s.editHome(it, name, text)
		}
		if !isEdited {
			s.putHome(it, name, text, hasState)
		}
	case journal.WarmCommit:
		s.putHome(it, name, text, true)
	}
}

func (s *Site) endHome(name string) (id string) {
	old := s.Homes.find(func(h *home) bool { return h.Name == name && !h.IsEnding })
	if old == nil {
		return ""
	}
	old.IsEnding = true
	return old.ID
}

// putHome does nothing for a query that the engine will refuse, or has already.
// One that starts warm stays at home, since only the server's engine gets its state.
func (s *Site) putHome(it *item, name, text string, isWarm bool) {
	compiled, err := compile(name, text)
	if err != nil || s.Homes.find(func(h *home) bool { return h.Name == name && h.Text == text && !h.IsEnding }) != nil {
		return
	}
	h := &home{ID: fmt.Sprintf("%s/%s/%d", s.Name(), name, s.next()), Name: name, Text: text, Host: s.Name()}
	h.Filters, h.Reads = decompose(compiled)
	if checker := s.Homes.checker(s.Limits); len(h.Reads) == 0 {
		checker.Remove(name)
	} else if checker.Subscribe(name, text) != nil {
		return
	}
	it.Begins, it.Ends = h.ID, s.endHome(name)
	s.note("decomposition", name, s.Name())
	h.HasDetector = !isWarm && s.canMove(h, compiled.Plan)
	if h.HasDetector {
		h.IsReplicated = dividesBySite(compiled) && !s.Homes.isRead(name)
		d := s.addDetector(Charter{ID: h.ID, Name: name, Text: text, Limits: s.Limits, IsReplica: h.IsReplicated}, nil)
		d.IsShadow = !h.IsReplicated
	}
	s.Homes.List, s.needsRouting = append(s.Homes.List, h), true
}

// canMove is false for a subscription that filters do all for, and for one that needs something that only its home has.
func (s *Site) canMove(h *home, p *plan.Plan) bool {
	movable := 0
	for _, other := range s.Homes.List {
		if other.HasDetector {
			movable++
		}
	}
	return s.Settings.Friction >= 0 && movable < mostDetectors && p.NeedsOrder() && len(h.Reads) == 0 && needsOnlyDocuments(p)
}

func needsOnlyDocuments(p *plan.Plan) bool { return len(p.Tables) == 0 && !p.ChangesTables() }

// scheduleCommands gives a subscription a start from which no site has withheld a document that it needs.
func (s *Site) scheduleCommands() {
	// Before a neighbour's first mark, its advertisements may not all be here.
	isStrange := s.findLink(func(l *link) bool { return !l.IsOut && l.Mark.Clock == 0 }) != nil
	for _, c := range s.Homes.Commands {
		if c.Promise == nil && !isStrange {
			c.Promise = new(s.promise(0, nil, asking))
		}
	}
	begins := func(c *command) bool { return c.Item.Begins != "" }
	waits := func(c *command) bool { return begins(c) && (c.Promise == nil || !s.isGranted(*c.Promise)) }
	for h := &s.Homes; len(h.Commands) > 0; {
		together := h.together()
		if slices.ContainsFunc(together, waits) {
			return
		}
		h.Last = max(h.Last, s.Now)
		if slices.ContainsFunc(together, begins) {
			h.Last = max(h.Last, s.Horizon)
		}
		for _, c := range together {
			s.scheduleCommand(h.Last, c.Item)
		}
		h.Commands = h.Commands[len(together):]
	}
}

func (s *Site) scheduleCommand(at int64, it *item) {
	s.scheduleItem(at, it)
	if d := s.detector(it.Begins); d != nil {
		if d.IsReplica {
			s.schedule(at, journal.Record{Kind: journal.Depart, Name: d.Name}).For = d.ID
		}
		_ = s.takeStart(nil, moment{d.ID, at}, nil) // its text has been compiled before
	}
}

// changeHomes follows a record into the log.
func (s *Site) changeHomes(it *item) {
	if it.Edit != nil {
		s.takeEdit(*it.Edit, nil)
	}
	if it.Ends != "" {
		if s.Homes.withID(it.Ends).HasDetector {
			s.drop(it.Ends, nil)
		}
		s.Homes.List = slices.DeleteFunc(s.Homes.List, func(h *home) bool { return h.ID == it.Ends })
		s.needsRouting = true
	}
	if it.Begins != "" {
		s.Homes.withID(it.Begins).IsServing = true
	}
}

// sendHome passes a report one step back along its trail, or takes it if this is its end.
func (s *Site) sendHome(r report, record []byte) {
	if n := len(r.Trail); n > 0 {
		if l := s.linkTo(r.Trail[n-1]); l != nil {
			r.Trail = r.Trail[:n-1]
			s.tell(l, control{Report: &r, data: record})
		}
		return
	}
	switch h := s.Homes.withID(r.ID); {
	case wholeOf(r.ID) != r.ID:
		s.takeFromPart(r, record)
	case h == nil:
	case r.Site != "":
		h.Host = r.Site
	default:
		msg := journal.Record{Kind: journal.Relay, Name: h.Name, Body: record}.Message()
		s.scheduleItem(r.At, &item{Subject: msg.Subject, Header: msg.Header, Data: msg.Data, For: r.ID, Gaps: r.Gaps, IsRelayed: true, Replica: r.Replica})
	}
}
