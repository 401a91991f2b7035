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
	"github.com/exmlql/exmlqld/internal/base/apitype"
)

// Service describes a source of events: a subscription, or a service that is hosted elsewhere.
// It has Name, Declared, Location, Type, Payload, Query, Pattern, Rate, BlockRates and Labels.
type Service = apitype.Service

func queryOf(s Service) string {
	if s.Query == "" && s.Declared {
		return `WHERE <"` + s.Type + `"/>`
	}
	return s.Query
}

func checkService(s Service) error {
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

func cloneService(s Service) Service {
	s.Payload, s.BlockRates, s.Labels = slices.Clone(s.Payload), slices.Clone(s.BlockRates), maps.Clone(s.Labels)
	if s.Rate != nil {
		s.Rate = new(*s.Rate)
	}
	return s
}

// Filter chooses services. The zero value chooses all.
// It has Words, Type and Labels.
type Filter = apitype.Filter

func chooses(f Filter, s Service) bool {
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
