package main

import (
	"errors"
	"math"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/exmlql/exmlqld/internal/core"
)

// addLimitFlags adds a flag for each of the engine's limits. It first sets limits to the defaults.
func addLimitFlags(flags *pflag.FlagSet, limits *core.Limits) {
	*limits = core.DefaultLimits()
	addDocumentLimitFlag(flags, &limits.DocumentBytes)
	flags.Var(countLimit{&limits.Depth}, "max-depth", "deepest nesting of elements in a document")
	flags.Var(countLimit{&limits.Attributes}, "max-attributes", "most attributes on one element")
	flags.Var(sizeLimit{&limits.EntityExpansion}, "max-entity-expansion", "most text that a document's entities may expand to")
	flags.Var(countLimit{&limits.Rows}, "max-rows", "most rows for one document and subscription")
	flags.Var(countLimit{&limits.Results}, "max-results", "most results for one document and subscription")
	flags.Var(sizeLimit{&limits.OutputBytes}, "max-output-size", "most bytes of results for one document and subscription")
	flags.Var(sizeLimit{&limits.ResultBytes}, "max-result-size", "largest result")
	flags.Var(sizeLimit{&limits.SubjectBytes}, "max-subject-size", "longest subject of a result")
	flags.Var(countLimit{&limits.Stored}, "max-stored", "most occurrences that one subscription stores; past it the oldest go")
	flags.Var(sizeLimit{&limits.StoredBytes}, "max-stored-size", "most bytes that one subscription stores; past it the oldest go")
	addQueryLimitFlags(flags, limits)
}

func addDocumentLimitFlag(flags *pflag.FlagSet, limit *int) {
	flags.Var(sizeLimit{limit}, "max-document-size", "largest document")
}

func addQueryLimitFlags(flags *pflag.FlagSet, limits *core.Limits) {
	flags.Var(sizeLimit{&limits.QueryBytes}, "max-query-size", "longest text of one subscription")
	flags.Var(countLimit{&limits.QueryDepth}, "max-query-depth", "deepest nesting in a subscription")
}

type countLimit struct{ limit *int }

func (l countLimit) Set(text string) error {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		return errors.New("want a whole number of 1 or more")
	}
	*l.limit = n
	return nil
}

func (l countLimit) String() string { return strconv.Itoa(*l.limit) }
func (countLimit) Type() string     { return "N" }

type sizeLimit struct{ limit *int }

func (l sizeLimit) Set(text string) error {
	var size byteSize
	if err := size.Set(text); err != nil {
		return err
	}
	if size < 1 {
		return errors.New("want a size of 1 byte or more")
	}
	*l.limit = int(min(size, math.MaxInt))
	return nil
}

func (l sizeLimit) String() string { return new(byteSize(*l.limit)).String() }
func (sizeLimit) Type() string     { return "SIZE" }
