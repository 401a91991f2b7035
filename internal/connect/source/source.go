// Package source has the connectors that bring documents in: a folder, a poller, Kafka and MQTT.
//
// Each keeps what it has read in a cursor, which a batch stores together with the documents. After any failure it
// begins again from the cursor that the log has.
package source

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/connect"
	"github.com/exmlql/exmlqld/internal/inspect/corpus"
)

// Kinds are the kinds of source.
var Kinds = []connect.Kind{
	{Role: connect.Source, Key: "folder", New: newFolder},
	{Role: connect.Source, Key: "poll", New: newPoller},
	{Role: connect.Source, Key: "kafka", New: newKafka},
	{Role: connect.Source, Key: "mqtt", New: newMQTT},
}

func readSubject(s *connect.Settings) string {
	s.Require("subject")
	subject := s.String("subject")
	if err := corpus.CheckSubject(subject); err != nil {
		s.Fail("subject", "%v", err)
	} else if len(subject) > wire.MaxSubjectBytes || !slices.ContainsFunc(s.Inputs, func(input string) bool { return wire.Matches(input, subject) }) {
		s.Fail("subject", "%.80q takes no documents; --inputs has %s", subject, strings.Join(s.Inputs, ", "))
	}
	return subject
}

// headerText writes as %XX what a header cannot hold: control characters, and bytes that are not UTF-8.
func headerText(text string) string {
	var b strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if unicode.IsControl(r) || r == utf8.RuneError && size == 1 {
			for _, c := range []byte(text[:size]) {
				fmt.Fprintf(&b, "%%%02X", c)
			}
		} else {
			b.WriteRune(r)
		}
		text = text[size:]
	}
	return b.String()
}
