package site

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/exmlql/exmlqld/internal/base/codec"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/site/placement"
)

// unnamed stands for the upstream until it has been heard.
const unnamed = "upstream"

// mostAhead is how far a neighbour's clock may be ahead. New subscriptions and moves wait for the latest time that a site has seen.
const mostAhead = time.Minute

// Link names the way to a neighbour.
type Link struct {
	ID         uint64
	Name       string
	IsUpstream bool
	// Hello is when the neighbour made the link, and Greeting when this site did. They tell two sites of one name apart.
	Hello, Greeting int64
}

type link struct {
	Link
	// Received is the number of the neighbour's last record.
	Received uint64
	// Given and Taken sum up the records so far. HasDiverged is set if the neighbour's sum shows that either has lost some.
	Given, Taken digest
	HasDiverged  bool

	// Mark is the neighbour's last, and Sent this site's.
	Mark, Sent mark
	// Heard is the last time at which the neighbour is known to have been in touch. IsOut says that this is too long ago.
	Heard int64
	IsOut bool

	// Offers are the neighbour's advertisements, and Told this site's, of which the first Answered have been answered.
	Offers, Told kinds
	Answered     uint64
	// Wants are the neighbour's filters, and Asked this site's, by their texts.
	Wants, Asked map[string]placement.Filter
	// Asking counts the changes to Asked, and Granted those that are in force.
	Asking, Granted uint64
	// Answers and Grants are owed to the neighbour, once the other links have given theirs.
	Answers, Grants []promise

	// Below names the sites under a neighbour downstream, or those that the one upstream has been told of.
	Below []string

	In, Out traffic
	// Partial is what has come so far of a long record.
	Partial []byte
}

// Neighbours returns the site's links.
func (s *Site) Neighbours() []Link {
	links := make([]Link, len(s.Links))
	for i, l := range s.Links {
		links[i] = l.Link
	}
	return links
}

func (s *Site) findLink(test func(*link) bool) *link {
	if i := slices.IndexFunc(s.Links, test); i >= 0 {
		return s.Links[i]
	}
	return nil
}

func (s *Site) linkTo(name string) *link {
	return s.findLink(func(l *link) bool { return l.Name == name })
}

func (s *Site) upstream() *link { return s.findLink(func(l *link) bool { return l.IsUpstream }) }

func (s *Site) linkFor(f *Frame) *link {
	return s.findLink(func(l *link) bool {
		return l.IsUpstream != f.Upward && (l.Name == f.From || l.IsUpstream && l.Hello == 0)
	})
}

// others returns the links other than one, which may be nil.
func (s *Site) others(except *link) []*link {
	if except == nil {
		return s.Links
	}
	return slices.DeleteFunc(slices.Clone(s.Links), func(l *link) bool { return l == except })
}

func (s *Site) send(l *link, record []byte) {
	number := s.next()
	l.Out.add(record)
	l.Given.add(Record{number, record})
	s.outputs = append(s.outputs, Output{Number: number, Link: l.ID, Message: wire.Message{Data: record}})
}

func (s *Site) tell(l *link, c control) { s.send(l, c.encode()) }

func (s *Site) joinUpstream() {
	if s.Settings.HasUpstream && s.upstream() == nil {
		s.join(unnamed, true)
	}
}

// join makes a link, and tells the neighbour what it has missed.
func (s *Site) join(name string, isUpstream bool) *link {
	l := &link{
		Link: Link{ID: s.next(), Name: name, IsUpstream: isUpstream, Greeting: s.Now}, Heard: s.Now,
		Wants: map[string]placement.Filter{}, Asked: map[string]placement.Filter{},
	}
	s.tell(l, control{Hello: s.Now})
	known := slices.Clone(s.Produced.List)
	for _, other := range s.Links {
		known = append(known, other.Offers.List...)
	}
	s.Links = append(s.Links, l)
	s.advertise(l, known)
	s.replicateTo(l)
	s.tellNames()
	return l
}

func (s *Site) forget(name string) {
	l := s.linkTo(name)
	if l == nil {
		return
	}
	s.Links = s.others(l)
	for _, d := range slices.Clone(s.Detectors) {
		if d.home() == name {
			s.drop(d.ID, nil)
		} else if d.Giver == name {
			s.removeDetector(d)
		} else if d.Taker == name {
			d.Taker, d.LeavesAt = "", 0
		}
	}
	s.replaceLost(name)
	delete(s.Order.Gaps, name)
	s.needsRouting = true
	s.tellNames()
	s.joinUpstream()
}

// forgetAll leaves the site on its own, until its neighbours join anew.
func (s *Site) forgetAll() {
	for _, l := range s.Neighbours() {
		s.forget(l.Name)
	}
}

// Admit says why a frame must be refused, if it must. The sender then keeps its records.
func (s *Site) Admit(f *Frame) error {
	l, hello := s.linkFor(f), f.hello()
	switch {
	case f.From == s.Name() || f.From == unnamed || l != s.linkTo(f.From) && s.linkTo(f.From) != nil:
		return fmt.Errorf("at site %s the name %s is taken; give each site its own", s.Name(), f.From)
	case l == nil && !f.Upward:
		return fmt.Errorf("site %s has another upstream than %s; to change it, run \"exmlqld site forget\" there", s.Name(), f.From)
	case (l == nil || l.Hello == 0) && hello == 0:
		return fmt.Errorf("site %s does not know %s; run \"exmlqld site forget %[1]s\" at %[2]s to join anew", s.Name(), f.From)
	case l != nil && l.Hello != 0 && hello != 0 && hello != l.Hello:
		return fmt.Errorf("site %s knows another site called %s; if that is gone, run \"exmlqld site forget %[2]s\" at %[1]s", s.Name(), f.From)
	case f.Clock > s.Now+int64(max(s.Settings.Timeout, mostAhead)):
		return fmt.Errorf("the clock of site %s is far ahead of that of %s; set the wrong one right", f.From, s.Name())
	case l != nil && l.HasDiverged:
		return fmt.Errorf("sites %s and %s disagree on what has crossed their link, so one has lost stored data; "+
			"run \"exmlqld site forget\" at both to join anew", s.Name(), f.From)
	}
	return nil
}

func (s *Site) takeFrame(data []byte) error {
	f, err := DecodeFrame(data)
	if err == nil {
		err = s.Admit(f)
	}
	if err != nil {
		return err
	}
	l := s.linkFor(f)
	if l == nil {
		l = s.join(f.From, false)
	}
	if l.Hello == 0 {
		l.Name, l.Hello = f.From, f.hello()
	}
	if !l.IsOut { // It is in touch, even if its marks are behind a backlog.
		l.Heard = max(l.Heard, min(f.Clock, s.Now))
	}
	for _, record := range f.Records {
		if record.Number <= l.Received {
			continue
		}
		l.Received = record.Number
		l.In.add(record.Data)
		l.Taken.add(record)
		if failure := s.takeRecord(l, codec.NewReader(record.Data)); failure != nil {
			err = errors.Join(err, fmt.Errorf("record %d from site %s: %w", record.Number, l.Name, failure))
		}
		if l.HasDiverged {
			return errors.Join(err, s.Admit(f))
		}
	}
	return err
}

func (s *Site) takeRecord(l *link, r *codec.Reader) error {
	switch r.Uint() {
	case documentRecord:
		if d := journal.DecodeTravelling(r); r.Err() == nil && d.Origin != s.Name() {
			s.route(d, l)
		}
	case markRecord:
		m := decodeMark(r)
		if l.HasDiverged = r.Err() == nil && m.Digest != l.Taken; r.Err() == nil && !l.HasDiverged {
			l.Mark, l.Heard = m, max(l.Heard, min(m.Clock, s.Now))
		}
	case controlRecord:
		if c := decodeControl(r); r.Err() == nil {
			return s.takeControl(l, c)
		}
	case partialRecord:
		l.Partial = append(l.Partial, r.Blob()...)
	case feedRecord:
		return s.takeFeeds(l, r)
	default:
		return errors.New("it is of an unknown kind")
	}
	return r.Err()
}

func (s *Site) takeControl(l *link, c control) error {
	switch {
	case c.Below != nil:
		s.takeNames(l, c.Below)
	case c.Advertise != nil:
		s.takeAdvertising(l, c.Advertise)
	case c.Answer != 0:
		l.Answered = c.Answer
	case c.Want != nil:
		s.takeWanting(l, c.Want)
	case c.Grant != nil:
		l.Granted, s.Horizon = c.Grant.Serial, max(s.Horizon, c.Grant.From)
	case c.Offer != nil:
		s.takeOffer(l, *c.Offer)
	case c.Ready != nil:
		s.takeReady(l, *c.Ready)
	case c.Start != nil:
		return s.takeStart(l, *c.Start, c.data)
	case c.Cancel != "":
		if d := s.detector(c.Cancel); d != nil && d.Giver == l.Name {
			s.removeDetector(d)
		}
	case c.Recall != "":
		s.recall(c.Recall, l)
	case c.Drop != "":
		s.drop(c.Drop, l)
	case c.Edit != nil:
		s.takeEdit(*c.Edit, l)
	case c.Report != nil:
		s.sendHome(*c.Report, c.data)
	case c.Outage != 0:
		s.enqueueOutage(c.Outage, c.data)
		s.passOutageOn(c, l)
	}
	return nil
}
