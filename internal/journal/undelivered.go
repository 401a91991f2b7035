package journal

import (
	"bytes"

	"github.com/exmlql/exmlqld/internal/core"
)

// Undelivered is the reason of the aside for a result that the far side of a sink has refused for good.
const Undelivered core.Reason = "undelivered"

// UndeliveredRecord is a Loss with the sink's name. Its body is the cause, which is one line, and then the result.
func UndeliveredRecord(sink, cause string, xml []byte) Record {
	return Record{Kind: Loss, Name: sink, Body: append([]byte(cause+"\n"), xml...)}
}

func (e *Entry) lossAside() core.Aside {
	if e.Name == "" {
		return e.Aside(Lost, string(e.Body))
	}
	cause, xml, _ := bytes.Cut(e.Body, []byte("\n"))
	return core.Aside{Reason: Undelivered, Sequence: e.Sequence, XML: xml, Cause: string(cause)}
}
