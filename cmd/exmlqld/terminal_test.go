package main

import (
	"slices"
	"strings"
	"testing"
)

func TestTerminalEscapesControlsHoweverItIsWritten(t *testing.T) {
	t.Parallel()
	const text = "é\t\x1b]0;x\a\r\n\u009b2J\x9b\x7f\rend\r"
	const want = "é\t\\x1b]0;x\\a\r\n\\u009b2J\\x9b\\x7f\\rend\\r"
	for size := 1; size <= len(text); size++ {
		var shown strings.Builder
		out := &terminal{raw: &shown}
		for piece := range slices.Chunk([]byte(text), size) {
			_, _ = out.Write(piece)
		}
		out.flush()
		if shown.String() != want {
			t.Fatalf("in pieces of %d it shows %q, want %q", size, shown.String(), want)
		}
	}
}
