package site

import (
	"maps"
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/site/placement"
)

// mostListBytes is about the most that one record takes of a list of filters or advertisements, so that it fits in a message.
const mostListBytes = 64 << 10

// inParts cuts a list into parts for a record each.
func inParts[T any](list []T, size func(T) int) (parts [][]T) {
	first, bytes := 0, 0
	for i, item := range list {
		if bytes += size(item); bytes >= mostListBytes || i == len(list)-1 {
			parts, first, bytes = append(parts, list[first:i+1]), i+1, 0
		}
	}
	return parts
}

// mostKinds bounds the advertisements of one link. Past it, one stands for all documents.
const mostKinds = 4096

// kinds is a set of advertisements, numbered from 1 in the order of adding.
type kinds struct {
	List    []placement.Advertisement
	Numbers map[placement.Advertisement]uint64
}

// number returns that of the advertisement which stands for a, or zero.
func (k *kinds) number(a placement.Advertisement) uint64 {
	if n := k.Numbers[a]; n != 0 {
		return n
	}
	return k.Numbers[placement.Advertisement{}]
}

// add returns those that are new.
func (k *kinds) add(all []placement.Advertisement) []placement.Advertisement {
	before := len(k.List)
	for _, a := range all {
		if k.number(a) != 0 {
			continue
		}
		if k.Numbers == nil {
			k.Numbers = map[placement.Advertisement]uint64{}
		}
		if a = (placement.Advertisement{Subject: a.Subject, Element: strings.Clone(a.Element)}); len(k.List) >= mostKinds {
			a = placement.Advertisement{}
		}
		k.List = append(k.List, a)
		k.Numbers[a] = uint64(len(k.List))
	}
	return k.List[before:]
}

// A promise is kept once each of some links, by ID, has come to a count.
type promise struct {
	Serial uint64
	Needs  map[uint64]uint64
}

func (s *Site) promise(serial uint64, except *link, count func(*link) uint64) promise {
	p := promise{serial, map[uint64]uint64{}}
	for _, l := range s.others(except) {
		p.Needs[l.ID] = count(l)
	}
	return p
}

func asking(l *link) uint64 { return l.Asking }

// isGranted does not wait for a site that is out: what it misses is marked as incomplete.
func (s *Site) isGranted(p promise) bool {
	return s.findLink(func(l *link) bool { return !l.IsOut && l.Granted < p.Needs[l.ID] }) == nil
}

// isAnswered does wait, since until then the documents of the new kinds are all kept for that site.
func (s *Site) isAnswered(p promise) bool {
	return s.findLink(func(l *link) bool { return l.Answered < p.Needs[l.ID] }) == nil
}

func (s *Site) answerLinks() {
	for _, l := range s.Links {
		for ; len(l.Answers) > 0 && s.isAnswered(l.Answers[0]); l.Answers = l.Answers[1:] {
			s.tell(l, control{Answer: l.Answers[0].Serial})
		}
		for ; len(l.Grants) > 0 && s.isGranted(l.Grants[0]); l.Grants = l.Grants[1:] {
			s.tell(l, control{Grant: &granting{l.Grants[0].Serial, s.Horizon}})
		}
	}
}

func (s *Site) advertise(l *link, all []placement.Advertisement) {
	told := len(l.Told.List)
	for _, part := range inParts(l.Told.add(all), func(a placement.Advertisement) int { return len(a.Subject) + len(a.Element) }) {
		told += len(part)
		s.tell(l, control{Advertise: &advertising{uint64(told), part}})
	}
}

func (s *Site) takeAdvertising(from *link, a *advertising) {
	from.Offers.add(a.Kinds)
	for _, l := range s.others(from) {
		s.advertise(l, a.Kinds)
	}
	from.Answers = append(from.Answers, s.promise(a.Serial, from, func(l *link) uint64 { return uint64(len(l.Told.List)) }))
	s.needsRouting = true
}

func (s *Site) takeWanting(from *link, w *wanting) {
	for _, text := range w.Remove {
		delete(from.Wants, text)
	}
	for _, f := range w.Add {
		from.Wants[f.String()] = f
	}
	s.needsRouting = true
	s.reroute()
	from.Grants = append(from.Grants, s.promise(w.Serial, from, asking))
}

// reroute brings what each neighbour has been asked for in line with what is wanted on this side of it.
func (s *Site) reroute() {
	if !s.needsRouting {
		return
	}
	s.needsRouting = false
	demands := s.demands()
	s.sieve.replace(demands)
	for _, l := range s.Links {
		var wanted []placement.Filter
		for _, d := range demands {
			if d.link != l && (d.detector == nil || !d.detector.IsReplica) {
				wanted = append(wanted, d.filter)
			}
		}
		s.ask(l, wanted)
	}
}

// demands lists the filters of this site's subscriptions and detectors, and those of its neighbours.
func (s *Site) demands() (all []demand) {
	for _, h := range s.Homes.List {
		if !h.HasDetector {
			for _, f := range h.Filters {
				all = append(all, demand{filter: f})
			}
		}
	}
	for _, d := range s.Detectors {
		for block, f := range d.Filters {
			if !slices.Contains(d.Others, block) {
				all = append(all, demand{filter: f, detector: d, reader: readerOf(d.ID, block)})
			}
		}
	}
	for _, l := range s.Links {
		for _, text := range slices.Sorted(maps.Keys(l.Wants)) {
			all = append(all, demand{filter: l.Wants[text], link: l})
		}
	}
	return all
}

func (s *Site) ask(l *link, wanted []placement.Filter) {
	var change wanting
	asked := map[string]placement.Filter{}
	for _, f := range placement.Forward(wanted, l.Offers.List) {
		text := f.String()
		asked[text] = f
		if _, known := l.Asked[text]; !known {
			change.Add = append(change.Add, f)
			s.note(s.stepFor(text), describe(f), l.Name)
		}
	}
	for _, text := range slices.Sorted(maps.Keys(l.Asked)) {
		if _, stays := asked[text]; stays {
			continue
		}
		change.Remove = append(change.Remove, text)
		if slices.ContainsFunc(wanted, l.Asked[text].Covers) && slices.ContainsFunc(change.Add, func(f placement.Filter) bool { return f.Covers(l.Asked[text]) }) {
			s.note("recombination", describe(l.Asked[text]), s.Name())
		}
	}
	l.Asked = asked
	// What is new goes first, as it may take the place of what goes.
	var parts []wanting
	for _, part := range inParts(change.Add, func(f placement.Filter) int { return len(f.String()) }) {
		parts = append(parts, wanting{Add: part})
	}
	for i, part := range inParts(change.Remove, func(text string) int { return len(text) }) {
		if i > 0 || len(parts) == 0 {
			parts = append(parts, wanting{})
		}
		parts[len(parts)-1].Remove = part
	}
	for _, part := range parts {
		s.sendWanting(l, part)
	}
}

func (s *Site) stepFor(filter string) string {
	if s.findLink(func(l *link) bool { _, has := l.Asked[filter]; return has }) != nil {
		return "replication"
	}
	return "migration"
}

func (s *Site) sendWanting(l *link, change wanting) {
	l.Asking++
	change.Serial = l.Asking
	s.tell(l, control{Want: &change})
}

func (s *Site) takeLocal(message wire.Message) {
	// One byte over the limit is enough to be refused, and leaves room to wrap it.
	xml := message.Data[:min(len(message.Data), s.Limits.DocumentBytes+1)]
	s.route(&journal.Travelling{
		Origin: s.Name(), Finish: s.Now, Sequence: message.Sequence, Subject: message.Subject, Header: journal.WithoutRetry(message.Header), XML: xml,
	}, nil)
}

// route sends a document once over each link that may want it, and queues it if this site does.
// From is nil for one that was published here, which always enters the log.
func (s *Site) route(d *journal.Travelling, from *link) {
	s.reroute()
	s.Horizon = max(s.Horizon, d.Finish)
	var found finding
	it := &item{At: d.Finish, Document: d}
	s.guarded(it, func() { found = s.sieve.sift(d, s.Limits) })
	if from == nil {
		s.Produced.add(found.kinds)
	}
	var record []byte
	var onward []string
	for _, l := range s.Links {
		if l == from {
			continue
		}
		s.advertise(l, found.kinds)
		isUnanswered := slices.ContainsFunc(found.kinds, func(a placement.Advertisement) bool { return l.Told.number(a) > l.Answered })
		if isUnanswered || slices.Contains(found.links, l) {
			if record == nil {
				record = encodeDocument(d)
			}
			s.send(l, record)
			onward = append(onward, l.Name)
		}
	}
	readers := slices.DeleteFunc(found.detectors, func(r *detector) bool { return r.IsReplica && from != nil })
	s.Meter.count(d, from, found.readers, found.isKept, onward)
	if from == nil || found.isKept || len(readers) > 0 || it.Fatal != "" {
		s.enqueue(it)
	}
}
