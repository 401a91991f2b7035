package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// format is how a command prints.
type format string

const (
	formatText   format = "text"
	formatCorpus format = "corpus"
	formatJSONL  format = "jsonl"
	formatJSON   format = "json"
	formatDot    format = "dot"
	formatTurtle format = "turtle"
)

func addResultFormatFlag(flags *pflag.FlagSet, f *format) {
	addChoice(flags, f, "format", "print results as a corpus, or as jsonl", formatCorpus, formatJSONL)
}

func addTextFormatFlag(flags *pflag.FlagSet, f *format) {
	addChoice(flags, f, "format", "print as text, or as jsonl", formatText, formatJSONL)
}

// addChoice adds a flag that takes one of some words. The first is its default.
func addChoice[T ~string](flags *pflag.FlagSet, value *T, name, usage string, words ...T) {
	*value = words[0]
	flags.Var(&choice[T]{value, name, words}, name, usage)
}

type choice[T ~string] struct {
	value *T
	name  string
	words []T
}

func (c *choice[T]) Set(text string) error {
	if slices.Contains(c.words, T(text)) {
		*c.value = T(text)
		return nil
	}
	last := len(c.words) - 1
	others := string(c.words[0])
	for _, word := range c.words[1:last] {
		others += ", " + string(word)
	}
	return fmt.Errorf("want %s or %s", others, c.words[last])
}

func (c *choice[T]) String() string { return string(*c.value) }
func (c *choice[T]) Type() string   { return strings.ToUpper(c.name) }
