package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/exmlql/exmlqld/internal/base/words"
)

// A terminal escapes the control characters in all that is written to it, apart from tabs and line ends. Documents,
// queries and file names come from anywhere, and could otherwise move the cursor, retitle the window or fill the clipboard.
// A pipe or a file gets the bytes as they are.
type terminal struct {
	mu sync.Mutex
	// raw is for the program's own colours and progress bars.
	raw io.Writer
	// held is the end of the last write, if that may be the start of a character or of a line end.
	held []byte
}

// guardTerminal returns a stream for a command's output, and what to call after the last write.
func guardTerminal(file *os.File) (w io.Writer, flush func()) {
	if !isTerminal(file) {
		return file, func() {}
	}
	t := &terminal{raw: file}
	return t, t.flush
}

func isTerminal(stream any) bool {
	if _, isGuarded := stream.(*terminal); isGuarded {
		return true
	}
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func unguarded(w io.Writer) io.Writer {
	if t, isGuarded := w.(*terminal); isGuarded {
		return t.raw
	}
	return w
}

func (t *terminal) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var shown []byte
	shown, t.held = escapeControls(slices.Concat(t.held, p))
	_, err := t.raw.Write(shown)
	return len(p), err
}

func (t *terminal) flush() {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, _ = io.WriteString(t.raw, forTerminal(string(t.held))) // There is nowhere left to report to.
	t.held = nil
}

// forTerminal is for a whole text.
func forTerminal(text string) string {
	shown, _ := escapeControls([]byte(text + " "))
	return string(shown[:len(shown)-1])
}

// escapeControls also escapes bytes that are not UTF-8, which a terminal may take for controls. It leaves a rest that depends on what follows.
func escapeControls(text []byte) (shown, rest []byte) {
	for utf8.FullRune(text) && !bytes.Equal(text, []byte("\r")) {
		r, size := utf8.DecodeRune(text)
		switch {
		case r == utf8.RuneError && size == 1:
			shown = fmt.Appendf(shown, `\x%02x`, text[0])
		case r == '\n' || r == '\t' || r == '\r' && text[1] == '\n' || !unicode.IsControl(r):
			shown = append(shown, text[:size]...)
		default:
			shown = append(shown, words.Printable(string(r))...)
		}
		text = text[size:]
	}
	return shown, text
}
