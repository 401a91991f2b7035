package main

import (
	"errors"
	"strings"
	"time"

	"github.com/exmlql/exmlqld/internal/inspect/corpus"
	"github.com/exmlql/exmlqld/server"
)

// retentionFlag takes a duration, or a subject, = and a duration, or several with commas.
type retentionFlag struct{ options *server.Options }

func (f retentionFlag) Set(text string) error {
	for item := range strings.SplitSeq(text, ",") {
		at := strings.LastIndexByte(item, '=')
		kept, err := corpus.ParseDuration(strings.TrimSpace(item[at+1:]))
		switch {
		case err != nil:
			return errors.New("want a duration such as 24h, or a subject and one, such as exmlql.out.audit=365d")
		case at < 0:
			f.options.Retention = kept
		case f.options.SubjectRetention == nil:
			f.options.SubjectRetention = map[string]time.Duration{}
			fallthrough
		default:
			f.options.SubjectRetention[strings.TrimSpace(item[:at])] = kept
		}
	}
	return nil
}

func (f retentionFlag) String() string { return f.options.Retention.String() }

func (retentionFlag) Type() string { return "duration" }
