package client

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/base/wire"
)

// SyncOptions say how a server is made to match a set of subscriptions.
// It has Prefix, Prune, DryRun, Cold and Warm.
type SyncOptions = apitype.SyncOptions

// SyncReport tells what a sync has done, or would do.
// It has Changes, Unchanged and Sequence.
type SyncReport = apitype.SyncReport

// SyncChange is what a sync does to one subscription.
// It has Name, Outcome, Open, State, Diff, Refusal and Warnings.
type SyncChange = apitype.SyncChange

// SyncSubscriptions puts texts in force under their names, all at one log entry or none of them. Each is treated as by
// PutSubscription, so the code 409 says that one would lose matches in progress. An empty set is refused.
func (c *Client) SyncSubscriptions(ctx context.Context, texts map[string]string, options SyncOptions) (report SyncReport, err error) {
	subject := wire.SubSync
	if options.Prefix != "" {
		if subject, err = named(subject, options.Prefix); err != nil {
			return report, err
		}
	}
	for names := slices.Sorted(maps.Keys(texts)); subject != ""; {
		request := apitype.SyncRequest{SyncOptions: options}
		request.Subscriptions, names = c.fitTexts(texts, names)
		request.More = len(names) > 0
		page, err := call[apitype.SyncPage](ctx, c.patient(), subject, wire.JSON(request))
		if err != nil && report.Sequence != 0 {
			return report, fmt.Errorf("all changes are in force, but their list broke off: %w", err)
		} else if err != nil {
			return report, err
		}
		page.Changes = append(report.Changes, page.Changes...)
		report, subject = page.SyncReport, page.Next
	}
	return report, nil
}

// fitTexts takes as many of the first names as fit in a message, and at least one.
func (c *Client) fitTexts(texts map[string]string, names []string) (part map[string]string, rest []string) {
	part = map[string]string{}
	room := int(c.conn.MaxPayload()) / 2
	for i, name := range names {
		room -= len(wire.JSON([]string{name, texts[name]}))
		if room < 0 && i > 0 {
			return part, names[i:]
		}
		part[name] = texts[name]
	}
	return part, nil
}

// PauseSubscription withholds a subscription's results until it is resumed. It goes on taking documents,
// so its matches in progress stay right. The results of that time are never sent.
func (c *Client) PauseSubscription(ctx context.Context, name string) (Change, error) {
	return callNamed[Change](ctx, c, wire.SubPause, name, "", nil)
}

// ResumeSubscription ends a pause.
func (c *Client) ResumeSubscription(ctx context.Context, name string) (Change, error) {
	return callNamed[Change](ctx, c, wire.SubResume, name, "", nil)
}

// Version is a subscription's text from a log entry on.
// It has Number, Sequence, Time and Text, which is empty for a removal.
type Version = apitype.Version

// Versions yields the last ten of a subscription, which may have been removed, newest first. An error ends the list.
func (c *Client) Versions(ctx context.Context, name string) iter.Seq2[Version, error] {
	subject, err := named(wire.SubHistory, name)
	if err != nil {
		return func(yield func(Version, error) bool) { yield(Version{}, err) }
	}
	return pages(ctx, c, subject, func(page apitype.VersionPage) ([]Version, string) { return page.Versions, page.Next })
}

// RollbackOptions choose the version to go back to.
// It has To and Cold.
type RollbackOptions = apitype.RollbackOptions

// RollBackSubscription puts an earlier text in force, as PutSubscription does.
func (c *Client) RollBackSubscription(ctx context.Context, name string, options RollbackOptions) (Change, error) {
	return callNamed[Change](ctx, c.patient(), wire.SubRollback, name, "", wire.JSON(options))
}
