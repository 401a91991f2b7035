package engine

import "github.com/exmlql/exmlqld/internal/core"

type (
	// Config sets up an Engine. OnResult and OnAside are called during the engine's methods, and must not call those.
	Config = core.Config
	// Limits bound the work and the memory of a document and of a subscription. A zero field has its default.
	Limits = core.Limits
	// Document is one input: its subject, headers, bytes and interval.
	Document = core.Document
	// Scanned is a document that has been checked and indexed, which any goroutine may do ahead of the engine.
	Scanned = core.Scanned
	// Result is what a subscription sends.
	Result = core.Result
	// Aside is something that could not be used, with its Reason and its cause in words.
	Aside = core.Aside
	// Reason says why something was set aside.
	Reason = core.Reason
	// Status describes a subscription.
	Status = core.Status
	// BlockStatus counts the matches of one block.
	BlockStatus = core.BlockStatus
	// TableStatus counts the entries of one table.
	TableStatus = core.TableStatus
	// PendingTimers counts the timers of one subscription.
	PendingTimers = core.PendingTimers
	// Stats are an engine's totals.
	Stats = core.Stats
)

// The reasons for an Aside. The manual's page on the server explains each.
const (
	Malformed = core.Malformed
	OverLimit = core.OverLimit
	Late      = core.Late
	Future    = core.Future
	BadTime   = core.BadTime
	BadValue  = core.BadValue
	Evicted   = core.Evicted
	Failed    = core.Failed
)

// MaxMembers is how many members a Result lists.
const MaxMembers = core.MaxMembers

// The errors of Restore.
var (
	ErrDamagedSnapshot = core.ErrDamagedSnapshot
	ErrNewerSnapshot   = core.ErrNewerSnapshot
)

// DefaultLimits returns the limits that apply where none are given.
func DefaultLimits() Limits { return core.DefaultLimits() }
