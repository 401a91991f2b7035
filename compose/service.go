package compose

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/exmlql/exmlqld/exmlql"
)

// Service describes a source of events: a subscription, or a service that is hosted elsewhere.
type Service struct {
	Name string `json:"name"`
	// Declared is set for a service that is hosted elsewhere.
	Declared bool `json:"declared"`
	// Location is where it is served. For a subscription, the catalog gives the subject of its results.
	Location string `json:"location"`
	// Type is the name of the elements that it sends, and Payload has the paths to their values.
	// The catalog takes them from the query, unless a declared service gives its own.
	Type    string   `json:"type"`
	Payload []string `json:"payload"`
	// Query is in EXML-QL. A declared service with none sends primitive events: elements called Type.
	Query string `json:"query,omitempty"`
	// Pattern is the canonical form, which the catalog fills in.
	Pattern string `json:"pattern"`
	// Rate is in results a second: measured or, for a declared service, expected. It is nil if unknown.
	Rate *float64 `json:"rate"`
	// BlockRates are the matches a second of the query's blocks, in the order written, if they are known.
	BlockRates []float64         `json:"block_rates,omitempty"`
	Labels     map[string]string `json:"labels,omitempty"`
}

func (s Service) query() string {
	if s.Query == "" && s.Declared {
		return `WHERE <"` + s.Type + `"/>`
	}
	return s.Query
}

func (s Service) check() error {
	if !exmlql.ValidName(s.Name) {
		return fmt.Errorf("%q is no name: use letters, digits, _ and -", s.Name)
	}
	var err error
	switch {
	case s.Declared && s.Location == "":
		err = errors.New("a declared service needs a location")
	case s.Query == "" && !s.Declared:
		err = errors.New("a subscription needs a query")
	case s.Query == "" && s.Type == "":
		err = errors.New("a declared service needs a type or a query")
	case s.Query == "" && strings.ContainsAny(s.Type, "\"<>/& \t\r\n"):
		err = fmt.Errorf("the type %q is no element name, so the service needs a query", s.Type)
	case s.Rate != nil && isNoRate(*s.Rate) || slices.ContainsFunc(s.BlockRates, isNoRate):
		err = fmt.Errorf("a rate is a number of events a second, from 0 to %g", maxRate)
	default:
		err = checkLabels(s.Labels)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", s.Name, err)
	}
	return nil
}

// maxRate keeps every sum of rates finite, as JSON needs.
const maxRate = 1e15

func isNoRate(rate float64) bool { return math.IsNaN(rate) || rate < 0 || rate > maxRate }

func checkLabels(labels map[string]string) error {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if key == "" || strings.Contains(key, "=") {
			return errors.New(strconv.Quote(key) + " cannot name a label: a name is not empty, and has no =")
		}
	}
	return nil
}

func (s Service) clone() Service {
	s.Payload, s.BlockRates, s.Labels = slices.Clone(s.Payload), slices.Clone(s.BlockRates), maps.Clone(s.Labels)
	if s.Rate != nil {
		s.Rate = new(*s.Rate)
	}
	return s
}

// Filter chooses services. The zero value chooses all.
type Filter struct {
	// Words must each be in the name, location, type, payload, pattern or labels, in any case.
	Words []string `json:"words,omitempty"`
	Type  string   `json:"type,omitempty"`
	// Labels must all be the service's. An empty value stands for any.
	Labels map[string]string `json:"labels,omitempty"`
}

func (f Filter) matches(s Service) bool {
	if f.Type != "" && f.Type != s.Type && !slices.Contains(strings.Split(s.Type, typeSeparator), f.Type) {
		return false
	}
	for key, wanted := range f.Labels {
		if value, has := s.Labels[key]; !has || wanted != "" && wanted != value {
			return false
		}
	}
	fields := append([]string{s.Name, s.Location, s.Type, s.Pattern}, s.Payload...)
	for key, value := range s.Labels {
		fields = append(fields, key+"="+value)
	}
	return !slices.ContainsFunc(f.Words, func(word string) bool {
		return !slices.ContainsFunc(fields, func(field string) bool { return strings.Contains(strings.ToLower(field), strings.ToLower(word)) })
	})
}
