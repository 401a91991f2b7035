package wire

// TableLoad takes a TableChange, or one part of it.
const TableLoad = APIPrefix + "table.load"

// LoadingPrefix and a table's name make that of the table in which the parts of a change wait for the last.
const LoadingPrefix = "_exmlql-loading-"

// TableChange changes many entries at one place in the log. If it is too large for one message it comes in
// parts, which share an ID and count from 0. All but the last have More, and nothing shows until that is in force.
type TableChange struct {
	// Replace removes all that the table had before.
	Replace bool          `json:"replace,omitempty"`
	Entries []EntryChange `json:"entries"`

	ID   string `json:"id,omitempty"`
	Part int    `json:"part,omitempty"`
	More bool   `json:"more,omitempty"`
}

// EntryChange stores a document under a key, or deletes what is there.
type EntryChange struct {
	Key    string `json:"key"`
	Delete bool   `json:"delete,omitempty"`
	Payload
}

// Parts returns the JSON of each part. That has at most about room bytes, unless one entry is larger.
func (c TableChange) Parts(room int) (parts [][]byte) {
	for rest := c.Entries; ; c.Part++ {
		n := 0
		for used := 0; n < len(rest); n++ {
			used += len(JSON(rest[n])) + len(",")
			if used > room && n > 0 {
				break
			}
		}
		c.Entries, rest = rest[:n], rest[n:]
		c.More = len(rest) > 0
		parts = append(parts, JSON(c))
		if !c.More {
			return parts
		}
	}
}

// TablePartBytes is the size for the parts of a change, given NATS's max_payload.
func TablePartBytes(maxPayload int64) int { return int(min(maxPayload/2, PackBytes)) }
