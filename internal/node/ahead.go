package node

import (
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/partition"
)

// A lane that looks ahead in the feed saves time, and comes to the same results.

// passOver takes a lane past the documents that are for other partitions.
func (o *owner) passOver(l *partition.Lane, s *source) {
	if o.share.Count == 1 || s.backlog != nil || s.ahead != nil {
		return
	}
	if run, ok := o.roster.reader.feed.RunAfter(l.Position().Sequence, l.Quiet().Covers); ok {
		l.PassOver(run)
		o.pace.Count(run.Bytes)
	}
}

// preview shows a lane's engine the documents that it will have next. After a crash, each suspect is read alone.
func (o *owner) preview(l *partition.Lane, next *journal.Entry) {
	if !l.CanPreview(next) || next.Sequence <= o.logEnd && o.roster.config.Crashes.HasCrashed() {
		return
	}
	var room [core.PreviewDocuments]core.Coming
	if coming := o.roster.reader.feed.AppendDocuments(room[:0], next.Sequence, l.Appetite().Wants); len(coming) > 1 {
		l.Engine().Preview(coming)
	}
}
