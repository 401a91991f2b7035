package xpaths

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"
)

// maxTokens bounds an expression, and so the depth of recursion over it.
const maxTokens = 10_000

type tokenKind uint8

const (
	endToken  tokenKind = iota
	nameToken           // a, p:a or p:*
	numberToken
	stringToken
	symbolToken
)

type token struct {
	kind     tokenKind
	text     string
	position int // in characters, from 1
}

func (t token) is(symbol string) bool { return t.kind == symbolToken && t.text == symbol }

const namePattern = `[\pL_][\pL\pM\pN_.\x{B7}-]*`

// tokenPattern has one group for each kind of token, in their order.
var tokenPattern = regexp.MustCompile(`^(?:` +
	`(` + namePattern + `(?::(?:\*|` + namePattern + `))?)` +
	`|(\d+(?:\.\d*)?|\.\d+)` +
	`|("[^"\x00]*"|'[^'\x00]*')` +
	`|(//|::|\.\.|!=|<=|>=|[-+*/|=<>()\[\].@,$]))`)

// tokenize splits an expression into tokens, the last of which is the end.
func tokenize(source string) ([]token, error) {
	var tokens []token
	position := 1
	for len(tokens) < maxTokens {
		rest := strings.TrimLeft(source, " \t\r\n")
		position += len(source) - len(rest)
		if rest == "" {
			return append(tokens, token{kind: endToken, position: position}), nil
		}
		groups := tokenPattern.FindStringSubmatch(rest)
		if groups == nil {
			return nil, badCharacter(rest, position)
		}
		kind := nameToken
		for groups[kind] == "" {
			kind++
		}
		tokens = append(tokens, token{kind, groups[0], position})
		position += utf8.RuneCountInString(groups[0])
		source = rest[len(groups[0]):]
	}
	return nil, fmt.Errorf("the expression has over %d tokens", maxTokens)
}

func badCharacter(rest string, position int) error {
	c, _ := utf8.DecodeRuneInString(rest)
	if c == '"' || c == '\'' {
		return fmt.Errorf("the string at character %d is not closed", position)
	}
	return fmt.Errorf("unexpected %q at character %d", string(c), position)
}

func (t token) unquoted() string { return t.text[1 : len(t.text)-1] }
