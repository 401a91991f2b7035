package xmlscan

import (
	"strings"
	"unicode/utf8"
)

// TokenKind tells what a Token is.
type TokenKind uint8

// The kinds of token.
const (
	Start TokenKind = iota
	End
	Text
	Comment
	Instruction
)

// Token is one step of a Walk. Its strings are valid until the next Scan.
type Token struct {
	Kind TokenKind
	// Element is the one that starts or ends, or else the one that holds the token: -1 outside the root.
	Element int32
	// Target is an instruction's name.
	Target string
	// Text has its references and line ends decoded, but is neither trimmed nor composed.
	// Character data and CDATA sections that touch make one token, which is never empty.
	Text string
}

// Walk visits the whole document in order. Outside the root it gives only comments and instructions.
func (d *Document) Walk(visit func(Token)) {
	// Each walk writes the same bytes to the same places, so the strings of an earlier one stay good.
	w := d.workspace()
	w.walked = w.walked[:0]
	root := &d.Elements[0]
	w.walkRun(d.text[d.prolog:d.doctype.start], -1, visit)
	w.walkRun(d.text[d.doctype.end:root.name-1], -1, visit)
	d.traverse(0, func(kind TokenKind, e int32, raw string) {
		if kind == Text {
			w.walkRun(raw, e, visit)
		} else {
			visit(Token{Kind: kind, Element: e})
		}
	})
	w.walkRun(d.text[d.end(root):], -1, visit)
}

func (w *workspace) walkRun(raw string, e int32, visit func(Token)) {
	for raw != "" {
		token, start := Token{Element: e}, len(w.walked)
		if token.Kind, token.Text, raw = cutToken(raw); token.Kind == Instruction {
			end := skipName(token.Text, 0)
			token.Target, token.Text = token.Text[:end], token.Text[skipSpace(token.Text, end):]
		}
		switch {
		case token.Kind == Text && strings.ContainsAny(token.Text, "<&\r"):
			w.walked = appendCharacters(w.walked, token.Text)
			token.Text = view(w.walked[start:])
		case strings.Contains(token.Text, "\r"):
			w.walked = appendDecoded(w.walked, token.Text, inLiteral)
			token.Text = view(w.walked[start:])
		}
		if token.Kind != Text || token.Text != "" && e >= 0 {
			visit(token)
		}
	}
}

// traverse visits the subtree of top. Its Text is a run: all that stands between two tags, as written.
func (d *Document) traverse(top int32, visit func(kind TokenKind, e int32, raw string)) {
	visit(Start, top, "")
	open, next, at := top, top+1, int(d.Elements[top].content)
	for {
		el := &d.Elements[open]
		hasChild, until := next < el.Next, int(el.contentEnd)
		if hasChild {
			until = int(d.Elements[next].name) - len("<")
		}
		if at < until {
			visit(Text, open, d.text[at:until])
		}
		if hasChild {
			visit(Start, next, "")
			open, next, at = next, next+1, int(d.Elements[next].content)
			continue
		}
		if visit(End, open, ""); open == top {
			return
		}
		open, at = el.Parent, d.end(el)
	}
}

// cutToken takes the first token off a run: the inside of a comment or instruction, or text with its CDATA sections.
func cutToken(run string) (kind TokenKind, raw, rest string) {
	if inside, is := strings.CutPrefix(run, commentOpen); is {
		raw, rest, _ = strings.Cut(inside, commentClose)
		return Comment, raw, rest
	}
	if inside, is := strings.CutPrefix(run, instructionOpen); is {
		raw, rest, _ = strings.Cut(inside, instructionClose)
		return Instruction, raw, rest
	}
	for rest = run; ; _, rest, _ = strings.Cut(rest, cdataClose) {
		markup := strings.IndexByte(rest, '<')
		if markup < 0 {
			return Text, run, ""
		}
		if rest = rest[markup:]; !strings.HasPrefix(rest, cdataOpen) {
			return Text, run[:len(run)-len(rest)], rest
		}
	}
}

// appendCharacters appends the text that a run stands for.
func appendCharacters(dst []byte, run string) []byte {
	for run != "" {
		kind, raw, rest := cutToken(run)
		for run = rest; kind == Text && raw != ""; {
			var text, cdata string
			text, raw, _ = strings.Cut(raw, cdataOpen)
			cdata, raw, _ = strings.Cut(raw, cdataClose)
			dst = appendDecoded(appendDecoded(dst, text, inText), cdata, inLiteral)
		}
	}
	return dst
}

// A setting is where characters stand, which decides how they are read.
type setting uint8

const (
	inText setting = iota
	inAttribute
	inLiteral // CDATA, a comment or an instruction, where & is only itself
)

// appendDecoded appends well-formed characters with their references and line ends decoded.
func appendDecoded(dst []byte, raw string, where setting) []byte {
	for i := 0; ; {
		start := i
		i = skip(raw, i, plainValue)
		if dst = append(dst, raw[start:i]...); i == len(raw) {
			return dst
		}
		c := raw[i]
		if c == '&' && where != inLiteral {
			ref, _ := readReference(raw, i)
			dst, i = utf8.AppendRune(dst, ref.char), ref.end
			continue
		}
		if i++; c == '\r' {
			if c = '\n'; byteAt(raw, i) == '\n' {
				i++
			}
		}
		if where == inAttribute && class[c]&space != 0 {
			c = ' '
		}
		dst = append(dst, c)
	}
}
