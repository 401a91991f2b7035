package value

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"
)

// maxReplacements bounds the matches of one replace, whose places are all held at once.
const maxReplacements = 1 << 20

func compileRegexp(source string) (*regexp.Regexp, error) {
	re, err := regexp.Compile(source)
	if mistake, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, fmt.Errorf("bad regular expression: %s in `%s`", mistake.Code, mistake.Expr)
	}
	return re, err
}

// withRegexp prepares a function whose second argument is a regular expression.
func withRegexp(call func(re *regexp.Regexp, args []Value) Value) func(*preparation) Func {
	return func(p *preparation) Func {
		arg := compileArg(p, 1, notRegexp, compileRegexp)
		return func(args []Value) Value {
			re, failure := arg.get(args)
			if failure.IsFault() {
				return failure
			}
			return call(re, args)
		}
	}
}

// A search is a regular expression, and what every match begins with if that ignores case.
// Package regexp skips to a literal only if its case matters.
type search struct {
	*regexp.Regexp
	lead segment
}

func compileSearch(source string) (search, error) {
	re, err := compileRegexp(source)
	if err != nil || !strings.Contains(source, "(?i") {
		return search{Regexp: re}, err
	}
	first, _ := syntax.Parse(source, syntax.Perl) // It has just been compiled.
	for first.Op == syntax.OpConcat || first.Op == syntax.OpCapture {
		first = first.Sub[0]
	}
	if first.Op != syntax.OpLiteral || !isASCII(string(first.Rune)) {
		return search{Regexp: re}, nil
	}
	return search{re, segment(strings.Map(FoldCase, string(first.Rune)))}, nil
}

func prepareMatches(p *preparation) Func {
	arg := compileArg(p, 1, notRegexp, compileSearch)
	return func(args []Value) Value {
		s, failure := arg.get(args)
		if failure.IsFault() {
			return failure
		}
		text := args[0].String()
		start, _, ok := s.lead.find(text)
		return OfBool(ok && s.MatchString(text[start:]))
	}
}

func extract(re *regexp.Regexp, args []Value) Value {
	s := args[0].String()
	match := re.FindStringSubmatchIndex(s)
	if len(match) > 2 {
		match = match[2:]
	}
	if match == nil || match[0] < 0 {
		return Value{}
	}
	return OfText(s[match[0]:match[1]])
}

func replace(re *regexp.Regexp, args []Value) Value {
	s, replacement := args[0].String(), args[2].String()
	most := maxReplacements / (1 + re.NumSubexp()/8)
	found := re.FindAllStringSubmatchIndex(s, most+1)
	if found == nil {
		return OfText(s)
	}
	if len(found) > most || len(found)*strings.Count(replacement, "$") > maxText {
		return fault(tooLong, args[0])
	}
	var text []byte
	end := 0
	for _, match := range found {
		text = appendExpanded(append(text, s[end:match[0]]...), replacement, re, s, match)
		if len(text) > maxText {
			return fault(tooLong, args[0])
		}
		end = match[1]
	}
	return madeText(string(append(text, s[end:]...)), args[0])
}

// appendExpanded appends replacement with its references to groups filled in. It differs
// from Regexp.Expand in that "$1x" is group 1 and then an x. It gives up past maxText.
func appendExpanded(dst []byte, replacement string, re *regexp.Regexp, s string, match []int) []byte {
	for len(dst) <= maxText {
		before, after, found := strings.Cut(replacement, "$")
		if dst = append(dst, before...); !found {
			break
		}
		var name string
		if name, replacement = cutGroupName(after); name == "" {
			dst = append(dst, '$')
			continue
		}
		group, err := strconv.Atoi(name)
		if err != nil {
			group = re.SubexpIndex(name)
		}
		if group >= 0 && group <= re.NumSubexp() && match[2*group] >= 0 {
			dst = append(dst, s[match[2*group]:match[2*group+1]]...)
		}
	}
	return dst
}

// cutGroupName reads what follows a dollar sign. The name is empty where the sign stands for itself.
func cutGroupName(s string) (name, rest string) {
	if rest, ok := strings.CutPrefix(s, "$"); ok {
		return "", rest
	}
	if !strings.HasPrefix(s, "{") {
		return cutDigits(s)
	}
	end := 1
	for end < len(s) && (isLetter(s[end]) || isDigit(s[end]) || s[end] == '_') {
		end++
	}
	if end == 1 || !strings.HasPrefix(s[end:], "}") {
		return "", s
	}
	return s[1:end], s[end+1:]
}
