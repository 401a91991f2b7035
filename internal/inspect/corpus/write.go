package corpus

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

// Append adds a document to a corpus, byte for byte, after a line with its stamp.
func Append(dst []byte, stamp Stamp, xml []byte) []byte { return new(Writer).Append(dst, &stamp, xml) }

// Writer is faster for many documents, as it remembers the last time that it wrote. The zero value is ready.
type Writer struct {
	time time.Time
	text []byte
	room [len(time.RFC3339Nano)]byte
}

// Append is like the function.
func (w *Writer) Append(dst []byte, stamp *Stamp, xml []byte) []byte {
	if stamp.Subject != "" || !stamp.Start.IsZero() || !stamp.Finish.IsZero() || len(stamp.Header) > 0 || stamp.Table.Name != "" {
		dst = append(w.appendStamp(dst, stamp), '\n')
	}
	dst = append(dst, xml...)
	if len(xml) == 0 || xml[len(xml)-1] != '\n' {
		dst = append(dst, '\n')
	}
	return dst
}

// AppendStamp writes <?exmlql …?> with the parts of stamp that are set.
func AppendStamp(dst []byte, stamp Stamp) []byte { return new(Writer).appendStamp(dst, &stamp) }

func (w *Writer) appendStamp(dst []byte, stamp *Stamp) []byte {
	dst = append(dst, stampOpening...)
	if stamp.Subject != "" {
		dst = appendValue(append(dst, " subject"...), stamp.Subject)
	}
	if stamp.Table.Name != "" {
		dst = appendValue(append(dst, " table"...), stamp.Table.Name)
	}
	if stamp.Table.Key != "" {
		dst = appendValue(append(dst, " key"...), stamp.Table.Key)
	}
	if stamp.Table.Change != "" {
		dst = appendValue(append(dst, " change"...), stamp.Table.Change)
	}
	if o := stamp.Outage; o != nil {
		dst = fmt.Appendf(dst, ` outage="%s %s %v"`, o.From.UTC().Format(time.RFC3339Nano), o.Until.UTC().Format(time.RFC3339Nano), o.Grace)
	}
	dst = w.appendTime(dst, ` start="`, stamp.Start)
	dst = w.appendTime(dst, ` finish="`, stamp.Finish)
	if len(stamp.Header) > 0 {
		for _, name := range slices.Sorted(maps.Keys(stamp.Header)) {
			for _, value := range stamp.Header[name] {
				dst = appendValue(append(append(dst, " "+headerPrefix...), name...), value)
			}
		}
	}
	return append(dst, "?>"...)
}

func appendValue(dst []byte, value string) []byte {
	dst = append(dst, `="`...)
	for {
		// An attribute may hold a ">", but "?>" would end the stamp.
		before, after, found := strings.Cut(value, ">")
		if dst = xmlscan.AppendAttrText(dst, before); !found {
			return append(dst, '"')
		}
		dst, value = append(dst, "&gt;"...), after
	}
}

func (w *Writer) appendTime(dst []byte, opening string, t time.Time) []byte {
	if t.IsZero() {
		return dst
	}
	if !t.Equal(w.time) {
		w.time, w.text = t, t.UTC().AppendFormat(w.room[:0], time.RFC3339Nano)
	}
	return append(append(append(dst, opening...), w.text...), '"')
}
