package plan

import (
	"slices"
	"strings"

	"github.com/exmlql/exmlqld/internal/base/wire"
)

// Subjects returns those that s sends results to, with * for each token that depends on a value.
func (s *Subscription) Subjects() (subjects []string) {
	for _, output := range s.Plan.Outputs {
		if subject := s.subjectOf(output); output.Kind != Set && output.Kind != Delete && !slices.Contains(subjects, subject) {
			subjects = append(subjects, subject)
		}
	}
	return subjects
}

func (s *Subscription) subjectOf(output *Output) string {
	if len(output.To) == 0 {
		return wire.OutPrefix + s.Name
	}
	var to strings.Builder
	for _, part := range output.To {
		if part.Kind == Text {
			to.WriteString(s.Params[part.Param].String())
		} else {
			to.WriteString("*")
		}
	}
	tokens := strings.Split(to.String(), ".")
	for i, token := range tokens {
		if strings.Contains(token, "*") {
			tokens[i] = "*"
		}
	}
	return wire.OutPrefix + s.Name + "." + strings.Join(tokens, ".")
}
