package apitype

import (
	"strings"
	"time"
)

// SyncOptions say how a server is made to match a set of subscriptions.
type SyncOptions struct {
	// Prefix goes before each name that lacks it, and no subscription without it is touched.
	// A "-" is added unless it ends in "-" or "_". On the wire it is in the subject.
	Prefix string `json:"-"`
	// Prune removes the subscriptions that are not in the set.
	Prune bool `json:"prune,omitempty"`
	// DryRun changes nothing, and tells what would change.
	DryRun bool `json:"dry_run,omitempty"`
	// Cold starts the changed ones empty. Warm builds the state of the new ones from the log.
	Cold bool `json:"cold,omitempty"`
	Warm bool `json:"warm,omitempty"`
}

// SyncRequest is the body of SubSync, and of SubMore until one has More false. The options of the first count.
type SyncRequest struct {
	SyncOptions
	// Subscriptions has the texts by name.
	Subscriptions map[string]string `json:"subscriptions,omitempty"`
	More          bool              `json:"more,omitempty"`
}

// SyncReport tells what a sync has done, or would do.
type SyncReport struct {
	// Changes are in order of name. Unchanged counts the rest of the set.
	Changes   []SyncChange `json:"changes"`
	Unchanged int          `json:"unchanged"`
	// Sequence is the log entry at which they all took effect. It is zero after a dry run, and if nothing changed.
	Sequence uint64 `json:"sequence,omitempty"`
}

// SyncPage answers a SyncRequest. Next is the subject for the rest of the request, or else for the rest of the changes.
type SyncPage struct {
	SyncReport
	Next string `json:"next,omitempty"`
}

// SyncChange is what a sync does to one subscription.
type SyncChange struct {
	Name string `json:"name"`
	// Outcome is "created", "replaced" or "deleted".
	Outcome string `json:"outcome"`
	// Open counts what the old version has stored. State says if that is "kept", "rebuilt" from the log, or "dropped".
	Open  int    `json:"open"`
	State string `json:"state,omitempty"`
	// Diff is given in a dry run, as the hunks of a unified diff.
	Diff string `json:"diff,omitempty"`
	// Refusal says, in a dry run, why this change would make the whole sync fail.
	Refusal  string   `json:"refusal,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// Version is a subscription's text from a log entry on.
type Version struct {
	Number int `json:"number"`
	// Sequence and Time are zero if an earlier release added it.
	Sequence uint64    `json:"sequence"`
	Time     time.Time `json:"time,omitzero"`
	// Text is empty if the subscription was removed.
	Text string `json:"text"`
}

// VersionPage answers SubHistory, with the newest first.
type VersionPage struct {
	Versions []Version `json:"versions"`
	Next     string    `json:"next,omitempty"`
}

// RollbackOptions choose the version to go back to.
type RollbackOptions struct {
	// To is a version's Number. The default is the last text that differs from the one in force.
	To int `json:"to,omitempty"`
	// Cold starts it empty.
	Cold bool `json:"cold,omitempty"`
}

// FullPrefix ends a sync's prefix with "-" unless it has that or "_", or "shop" would own "shopping-list".
func FullPrefix(prefix string) string {
	if prefix == "" || strings.HasSuffix(prefix, "-") || strings.HasSuffix(prefix, "_") {
		return prefix
	}
	return prefix + "-"
}

// WithPrefix returns the name that a sync gives to a subscription.
func WithPrefix(prefix, name string) string {
	prefix = FullPrefix(prefix)
	return prefix + strings.TrimPrefix(name, prefix)
}
