package fsm

import (
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"

	"github.com/exmlql/exmlqld/internal/lang/value"
)

// mostSpellings bounds the literals into which a part of a regular expression is spelled out.
const mostSpellings = 16

// An outline is what is known of the texts that a part of a regular expression matches:
// all of them, folded, if they are few, or else a need.
type outline struct {
	spellings []string
	need      need
}

// needOfRegexp returns the literals that a text must hold for an expression to match in it.
func (o operand) needOfRegexp(source string) need {
	re, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return need{}
	}
	return o.needOf(o.outline(re))
}

func (o operand) needOf(known outline) need {
	if known.spellings == nil {
		return known.need
	}
	var choices []need
	for _, text := range known.spellings {
		// An anchor may be written twice, or where nothing can match it.
		if inner := strings.TrimSuffix(strings.TrimPrefix(text, textStart), textEnd); strings.Contains(inner, textStart) || strings.Contains(inner, textEnd) {
			return need{}
		}
		choices = append(choices, o.holds(text))
	}
	return anyOf(choices...)
}

func (o operand) outline(re *syntax.Regexp) outline {
	switch re.Op {
	case syntax.OpEmptyMatch, syntax.OpBeginLine, syntax.OpEndLine, syntax.OpWordBoundary, syntax.OpNoWordBoundary:
		return outline{spellings: []string{""}}
	case syntax.OpBeginText:
		return outline{spellings: []string{textStart}}
	case syntax.OpEndText:
		return outline{spellings: []string{textEnd}}
	case syntax.OpLiteral:
		if re.Flags&syntax.FoldCase == 0 || !slices.ContainsFunc(re.Rune, foldsApart) {
			return outline{spellings: []string{fold(string(re.Rune))}}
		}
	case syntax.OpCharClass:
		return outline{spellings: spellClass(re.Rune)}
	case syntax.OpCapture:
		return o.outline(re.Sub[0])
	case syntax.OpQuest:
		return o.outlineChoice([]*syntax.Regexp{re.Sub[0], {Op: syntax.OpEmptyMatch}})
	case syntax.OpPlus, syntax.OpRepeat:
		if re.Op == syntax.OpPlus || re.Min > 0 {
			return outline{need: o.needOf(o.outline(re.Sub[0]))}
		}
	case syntax.OpAlternate:
		return o.outlineChoice(re.Sub)
	case syntax.OpConcat:
		return o.outlineSequence(re.Sub)
	}
	return outline{}
}

// foldsApart reports whether (?i) takes r for a character that FoldCase does not.
func foldsApart(r rune) bool {
	for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
		if value.FoldCase(other) != value.FoldCase(r) {
			return true
		}
	}
	return false
}

// spellClass returns the characters in some ranges, or nil if they are too many to tell texts apart.
func spellClass(ranges []rune) (spellings []string) {
	const most = 8
	for i := 0; i < len(ranges); i += 2 {
		for r := ranges[i]; r <= ranges[i+1]; r++ {
			if text := fold(string(r)); !slices.Contains(spellings, text) {
				spellings = append(spellings, text)
			}
			if len(spellings) > most {
				return nil
			}
		}
	}
	return spellings
}

func (o operand) outlineChoice(choices []*syntax.Regexp) outline {
	var spellings []string
	var needs []need
	isSpelled := true
	for _, re := range choices {
		known := o.outline(re)
		spellings, needs = append(spellings, known.spellings...), append(needs, o.needOf(known))
		isSpelled = isSpelled && known.spellings != nil
	}
	if isSpelled && len(spellings) <= mostSpellings {
		return outline{spellings: spellings}
	}
	return outline{need: anyOf(needs...)}
}

func (o operand) outlineSequence(parts []*syntax.Regexp) outline {
	var needs []need
	run := []string{""}
	for _, re := range parts {
		known := o.outline(re)
		if known.spellings != nil && len(run)*len(known.spellings) <= mostSpellings {
			run = joinEach(run, known.spellings)
			continue
		}
		needs = append(needs, o.needOf(outline{spellings: run}), known.need)
		run = known.spellings
		if run == nil {
			run = []string{""}
		}
	}
	if needs == nil {
		return outline{spellings: run}
	}
	return outline{need: all(append(needs, o.needOf(outline{spellings: run}))...)}
}

func joinEach(heads, tails []string) (joined []string) {
	for _, head := range heads {
		for _, tail := range tails {
			joined = append(joined, head+tail)
		}
	}
	return joined
}
