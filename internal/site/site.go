// Package site is what one site of a tree does with documents, commands and the records of its neighbours.
//
// It stands in front of a server's log. All that arrives goes into one stream, the intake, and a Site is a
// function of that stream alone: it says what to send over each link, and what to put in the log, which
// thus holds the documents of all sites in the order of their first receipt. It does no I/O, so after a
// crash a snapshot and the rest of the intake give the same outputs again, with the same numbers.
package site

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
)

// IntakePrefix begins the subjects of what the server itself puts in the intake.
const IntakePrefix = wire.Root + "site.in."

const (
	settingsSubject = IntakePrefix + "settings"
	tickSubject     = IntakePrefix + "tick"
	frameSubject    = IntakePrefix + "frame"
	forgetSubject   = IntakePrefix + "forget"
	restoreSubject  = IntakePrefix + "restore"
	renumberSubject = IntakePrefix + "renumber"
	commandPrefix   = IntakePrefix + "command."
)

// Settings enter the intake at each start, so that a replay meets the same ones.
type Settings struct {
	Name        string
	HasUpstream bool
	// Timeout is how long a silent neighbour is waited for.
	Timeout time.Duration
	// Friction is that of package placement. A negative one keeps the detectors of this site's subscriptions at home.
	Friction float64
	// Format is set by Message. Until settings have one, a replay must decide as the release of format 1 did.
	Format uint64
	// ShadowBytes bounds what the shadows store together, unless it is zero.
	ShadowBytes int64
}

// TickInterval is the time between progress marks. Only a very long timeout makes them rarer than four a second.
func (s Settings) TickInterval() time.Duration {
	return min(s.Timeout/20, max(250*time.Millisecond, s.Timeout/120), round)
}

// Message returns s for the intake.
func (s Settings) Message() wire.Message {
	s.Format = snapshotFormat
	body, _ := json.Marshal(s) // it is plain data
	return wire.OwnMessage(settingsSubject, body)
}

// TickMessage returns what tells a site that time has passed.
func TickMessage() wire.Message { return wire.OwnMessage(tickSubject, nil) }

// FrameMessage returns a neighbour's frame for the intake.
func FrameMessage(frame []byte) wire.Message { return wire.OwnMessage(frameSubject, frame) }

// ForgetMessage returns what makes a site give up a neighbour, and all that it owes it.
func ForgetMessage(name string) wire.Message { return wire.OwnMessage(forgetSubject, []byte(name)) }

// RestoreMessage returns what tells a site that it has gone back to a backup, which its neighbours have not.
func RestoreMessage() wire.Message { return wire.OwnMessage(restoreSubject, nil) }

// RenumberMessage returns what makes a site go on after a number that its lost past has used.
func RenumberMessage(last uint64) wire.Message {
	return wire.OwnMessage(renumberSubject, strconv.AppendUint(nil, last, 10))
}

// CommandMessage returns a record for the intake, from where it goes to the log in its turn.
func CommandMessage(record journal.Record) wire.Message {
	msg := record.Message()
	msg.Subject = commandPrefix + msg.Subject
	return msg
}

// Output is a message for the log, or a record for a link.
type Output struct {
	// Number grows with each output of the site.
	Number uint64
	// Link is a Link's ID, or zero for the log. A link's record is in Data.
	Link uint64
	wire.Message
}

// state is what a snapshot holds. All times are in Unix nanoseconds.
type state struct {
	Settings Settings
	Limits   core.Limits
	// At is the last entry of the intake that has been applied.
	At wire.Position
	// Now is the site's clock, which never goes back. Horizon is also past every document seen so far.
	Now, Horizon, LastTick int64
	// Serial numbers the outputs, and whatever else needs an order or an identity.
	Serial uint64

	Links    []*link
	Produced kinds
	Order    order
	Homes    homes
	// Detectors are those that run here or are about to, in order of arrival.
	Detectors []*detector
	// Departed are those that have gone on from here, away from their homes.
	Departed []departure
	Meter    meter
	History  []apitype.SiteStep
	// Twins are the names that more than one site has, among this one and those below it.
	Twins []string
}

// Site belongs to one goroutine at a time.
type Site struct {
	state
	// Guard may be nil. steps counts those that it has had of the present entry.
	Guard Guard
	steps int
	// before is the clock at the entry before the present one.
	before  int64
	sieve   sieve
	outputs []Output
	// needsRouting is set when what is wanted or advertised has changed.
	needsRouting bool
}

// New returns a site for the start of an intake.
func New() *Site { return &Site{state: state{Limits: core.DefaultLimits()}} }

// Name is empty until settings have been applied.
func (s *Site) Name() string { return s.Settings.Name }

// Position is the last entry that has been applied.
func (s *Site) Position() wire.Position { return s.At }

// SkipTo goes on after another entry than the last, when the intake has lost some.
func (s *Site) SkipTo(sequence uint64) { s.At = wire.Position{Sequence: sequence} }

// Outputs returns those since the last call, in order.
func (s *Site) Outputs() []Output {
	outputs := s.outputs
	s.outputs = nil
	return outputs
}

// Apply takes the next entry of the intake. An error says what in it could not be used; the site goes on.
func (s *Site) Apply(message wire.Message) error {
	s.before = s.Now
	s.At, s.Now = message.Position, max(s.Now, message.Time.UnixNano())
	s.Horizon, s.steps = max(s.Horizon, s.Now), 0
	if !strings.HasPrefix(message.Subject, wire.Root) {
		s.takeLocal(message)
		return nil
	}
	if message.Header.Get(wire.Format) == "" {
		return nil // a stray acknowledgement
	}
	err := s.takeOwn(message)
	if !strings.HasPrefix(message.Subject, commandPrefix) || !s.isRushed() {
		s.settle()
	}
	if message.Subject == tickSubject {
		s.sendMarks()
	}
	return err
}

func (s *Site) takeOwn(message wire.Message) error {
	switch message.Subject {
	case settingsSubject:
		return s.takeSettings(message.Data)
	case tickSubject:
		s.watchLinks()
		s.relaxIfDue()
	case frameSubject:
		return s.takeFrame(message.Data)
	case forgetSubject:
		s.forget(string(message.Data))
	case renumberSubject:
		last, err := strconv.ParseUint(string(message.Data), 10, 64)
		s.Serial = max(s.Serial, last)
		return err
	case restoreSubject:
		s.forgetAll()
	default:
		message.Subject = strings.TrimPrefix(message.Subject, commandPrefix)
		return s.takeCommand(message)
	}
	return nil
}

func (s *Site) takeSettings(body []byte) error {
	if err := json.Unmarshal(body, &s.Settings); err != nil {
		return fmt.Errorf("reading the settings: %w", err)
	}
	s.joinUpstream()
	return nil
}

// isRushed reports whether so many subscriptions are on their way in or out that the next tick had better route them together.
func (s *Site) isRushed() bool {
	const few = 8
	changing := 0
	for _, h := range s.Homes.List {
		if !h.IsServing || h.IsEnding {
			changing++
		}
	}
	return changing > few && s.Settings.Format > 0
}

// settle does all that the entry has made possible.
func (s *Site) settle() {
	s.reroute()
	s.answerLinks()
	s.scheduleCommands()
	s.release()
	s.reroute()
}

func (s *Site) next() uint64 {
	s.Serial++
	return s.Serial
}

// keptSteps is how many steps of placement a site remembers, to show them.
const keptSteps = 64

func (s *Site) note(step, what, where string) {
	s.History = append(s.History[max(len(s.History)+1-keptSteps, 0):], apitype.SiteStep{Time: timeOf(s.Now), Step: step, What: what, Site: where})
}

func timeOf(nanoseconds int64) time.Time { return time.Unix(0, nanoseconds).UTC() }

func sortedSet[T cmp.Ordered](items []T) []T {
	slices.Sort(items)
	return slices.Compact(items)
}
