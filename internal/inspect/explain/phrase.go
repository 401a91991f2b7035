package explain

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
	"github.com/exmlql/exmlqld/interval"
)

// Text from documents and queries is cut to these numbers of bytes.
const (
	longestValue = 60
	longestCode  = 160
	longestKey   = 200
	longestXML   = 2000
)

// brief returns a copy of text, cut to at most some bytes.
func brief(text string, most int) string {
	if len(text) <= most {
		return strings.Clone(text)
	}
	for most > 0 && !utf8.RuneStart(text[most]) {
		most--
	}
	return text[:most] + "…"
}

func quote(text string) string { return strconv.Quote(brief(text, longestValue)) }

func excerpt(xml []byte, charset string) string {
	if text, err := xmlscan.ToUTF8(xml, charset); err == nil {
		xml = text
	}
	return brief(strings.ToValidUTF8(string(xml[:min(len(xml), longestXML+utf8.UTFMax)]), "\uFFFD"), longestXML)
}

// listOf gives "a, b and c".
func listOf(items []string, conjunction string) string {
	if len(items) < 2 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:len(items)-1], ", ") + " " + conjunction + " " + items[len(items)-1]
}

// someOf lists the first few items, and counts the rest.
func someOf(items []string) string {
	const few = 5
	if len(items) > few+1 {
		items = append(items[:few:few], fmt.Sprint(len(items)-few, " more"))
	}
	return listOf(items, "and")
}

// duration writes d as a query would.
func duration(d time.Duration) string {
	const day = 24 * time.Hour
	var text string
	for _, unit := range []struct {
		length time.Duration
		name   string
	}{{day, "d"}, {time.Hour, "h"}, {time.Minute, "m"}} {
		if d >= unit.length {
			text, d = fmt.Sprint(text, int64(d/unit.length), unit.name), d%unit.length
		}
	}
	if d > 0 || text == "" {
		text += d.String()
	}
	return text
}

// moment gives the zero time for the two values that mean "never".
func moment(t interval.Time) time.Time {
	if t == interval.Earliest || t == interval.Latest {
		return time.Time{}
	}
	return t.UTC()
}

// clockTime leaves out the date where it is that of a time which the reader has before them.
func clockTime(t, beside time.Time) string {
	if t.Format(time.DateOnly) == beside.Format(time.DateOnly) {
		return t.Format("15:04:05.999999999")
	}
	return t.Format(time.RFC3339Nano)
}
