package xpaths

import (
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// A function takes between least and most arguments. With none, it is given the context node.
type function struct {
	least, most int
	compile     func(args []term) term
}

// functions are those of XPath 1.0 other than id(), and three later ones that people expect.
var functions = map[string]function{
	"last":          {0, 0, func([]term) term { return term{number: func(c context) float64 { return float64(c.size) }} }},
	"position":      {0, 0, func([]term) term { return term{number: func(c context) float64 { return float64(c.position) }} }},
	"count":         total(func(*walk, int32) float64 { return 1 }),
	"sum":           total(func(w *walk, at int32) float64 { return parseNumber(w.read(at)) }),
	"local-name":    ofNode((*walk).local),
	"namespace-uri": ofNode((*walk).uri),
	"name":          ofNode((*walk).name),

	"boolean": {1, 1, func(args []term) term { return term{boolean: args[0].asBoolean()} }},
	"not":     {1, 1, not},
	"true":    {0, 0, func([]term) term { return term{boolean: func(context) bool { return true }} }},
	"false":   {0, 0, func([]term) term { return term{boolean: func(context) bool { return false }} }},
	"lang":    {1, 1, lang},

	"number":        {0, 1, func(args []term) term { return term{number: args[0].asNumber()} }},
	"floor":         ofNumber(math.Floor),
	"ceiling":       ofNumber(math.Ceil),
	"round":         ofNumber(round),
	"string-length": {0, 1, stringLength},

	"string":           ofTexts(0, 1, func(s []string) string { return s[0] }),
	"concat":           ofTexts(2, maxTokens, func(s []string) string { return strings.Join(s, "") }),
	"normalize-space":  ofTexts(0, 1, func(s []string) string { return strings.Join(strings.FieldsFunc(s[0], isSpace), " ") }),
	"lower-case":       ofTexts(1, 1, func(s []string) string { return strings.ToLower(s[0]) }),
	"substring-before": ofTexts(2, 2, func(s []string) string { return s[0][:max(0, strings.Index(s[0], s[1]))] }),
	"substring-after":  ofTexts(2, 2, substringAfter),
	"translate":        ofTexts(3, 3, translate),
	"substring":        {2, 3, substring},

	"starts-with": testOfPart("starts-with", strings.HasPrefix),
	"ends-with":   testOfPart("ends-with", strings.HasSuffix),
	"contains":    testOfPart("contains", strings.Contains),
	"matches":     testOfTexts(func(text, pattern string) bool { return regexp.MustCompile(pattern).MatchString(text) }),
}

var needNodes = map[string]bool{"count": true, "sum": true, "local-name": true, "namespace-uri": true, "name": true}

func total(of func(*walk, int32) float64) function {
	return function{1, 1, func(args []term) term {
		nodes := args[0].asNodes()
		return term{number: func(c context) (sum float64) {
			for _, at := range nodes(c, false) {
				sum += of(c.walk, at)
			}
			return sum
		}}
	}}
}

func ofNode(read func(*walk, int32) string) function {
	return function{0, 1, func(args []term) term { return term{text: args[0].ofFirstNode(read)} }}
}

func ofNumber(compute func(float64) float64) function {
	return function{1, 1, func(args []term) term {
		n := args[0].asNumber()
		return term{number: func(c context) float64 { return compute(n(c)) }}
	}}
}

func ofTexts(least, most int, compute func([]string) string) function {
	return function{least, most, func(args []term) term {
		var parts []func(context) string
		for _, arg := range args {
			parts = append(parts, arg.asText())
		}
		return term{text: func(c context) string {
			texts := make([]string, len(parts))
			for i, part := range parts {
				texts[i] = part(c)
			}
			return compute(texts)
		}}
	}}
}

func testOfTexts(holds func(a, b string) bool) function {
	return function{2, 2, func(args []term) term {
		a, b := args[0].asText(), args[1].asText()
		return term{boolean: func(c context) bool { return holds(a(c), b(c)) }}
	}}
}

func testOfPart(name string, holds func(text, part string) bool) function {
	return function{2, 2, func(args []term) term {
		t := testOfTexts(holds).compile(args)
		t.need = needOfTest(name, args[0], args[1])
		return t
	}}
}

func not(args []term) term {
	holds := args[0].asBoolean()
	return term{boolean: func(c context) bool { return !holds(c) }}
}

func lang(args []term) term {
	wanted := args[0].asText()
	ancestors := &step{axis: ancestorOrSelf, kind: elementNode}
	declared := &step{axis: attribute, kind: attributeNode, local: "lang", hasLocal: true, uri: xmlNamespace, hasURI: true}
	return term{boolean: func(c context) bool {
		all := declared.from(c.walk, ancestors.from(c.walk, []int32{c.at}, false), false)
		return len(all) > 0 && strings.HasPrefix(strings.ToLower(c.read(all[len(all)-1]))+"-", strings.ToLower(wanted(c))+"-")
	}}
}

// round takes halves up, also below zero.
func round(n float64) float64 {
	whole := math.Floor(n)
	if n-whole >= 0.5 {
		whole++
	}
	return math.Copysign(whole, n)
}

func stringLength(args []term) term {
	text := args[0].asText()
	return term{number: func(c context) float64 { return float64(utf8.RuneCountInString(text(c))) }}
}

func substringAfter(s []string) string {
	_, after, _ := strings.Cut(s[0], s[1])
	return after
}

func translate(s []string) string {
	from, to := []rune(s[1]), []rune(s[2])
	replacements := map[rune]rune{}
	for i, c := range slices.Backward(from) {
		replacements[c] = -1
		if i < len(to) {
			replacements[c] = to[i]
		}
	}
	return strings.Map(func(c rune) rune {
		if replacement, found := replacements[c]; found {
			return replacement
		}
		return c
	}, s[0])
}

func substring(args []term) term {
	text, start, length := args[0].asText(), args[1].asNumber(), args[len(args)-1].asNumber()
	return term{text: func(c context) string {
		from, to, position := round(start(c)), math.Inf(1), 0.0
		if len(args) == 3 {
			to = from + round(length(c))
		}
		return strings.Map(func(character rune) rune {
			position++
			if from <= position && position < to {
				return character
			}
			return -1
		}, text(c))
	}}
}
