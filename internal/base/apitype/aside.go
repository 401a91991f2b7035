package apitype

import (
	"time"

	"github.com/exmlql/exmlqld/internal/base/wire"
)

// StoredAside is a report of something set aside, for as long as the server keeps it with its results.
type StoredAside struct {
	// ID is an "a" and its sequence in the stream of results.
	ID     string    `json:"id"`
	Time   time.Time `json:"time"`
	Reason string    `json:"reason"`
	Cause  string    `json:"cause"`
	// Subscription is empty if the document was refused for all.
	Subscription string `json:"subscription,omitempty"`
	// Sequence is the place in the log. Subject is the document's, and empty if there was none.
	Sequence uint64 `json:"sequence"`
	Subject  string `json:"subject,omitempty"`
	Line     int    `json:"line,omitempty"`
	Column   int    `json:"column,omitempty"`
	// Size is the document's length in bytes.
	Size int `json:"size"`
	// Partial says that some of the document may have been used all the same.
	Partial bool `json:"partial,omitempty"`
	// Retried says that the document has had its second chance.
	Retried bool `json:"retried,omitempty"`
}

// AsideFilter chooses asides. The zero value is all of them.
type AsideFilter struct {
	// Subscription keeps its own, and those of documents that were refused for all.
	Subscription string `json:"subscription,omitempty"`
	Reason       string `json:"reason,omitempty"`
	// Since is a duration before now such as "15m", or a time in RFC 3339.
	Since string `json:"since,omitempty"`
}

// AsideQuery is the body of AsideList.
type AsideQuery struct {
	AsideFilter
	Page
}

// AsidePage answers AsideList, with the oldest first.
type AsidePage struct {
	Asides []StoredAside `json:"asides"`
	Next   string        `json:"next,omitempty"`
}

// AsidePiece answers AsideGet with the aside, and a piece of its document.
type AsidePiece struct {
	StoredAside
	wire.Payload
	Next string `json:"next,omitempty"`
}
