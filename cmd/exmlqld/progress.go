package main

import (
	"io"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/exmlql/exmlqld/internal/inspect/corpus"
)

// progressDelay keeps the bar out of sight for work that is soon over.
const progressDelay = 500 * time.Millisecond

// progress shows on a terminal how much of the inputs has been read.
// What is written to it goes to the same place, clear of the bar.
type progress struct {
	out   io.Writer
	bar   *progressbar.ProgressBar // nil if there is nothing to show
	began time.Time
}

func newProgress(out io.Writer, inputs []corpus.Source, wanted bool) *progress {
	var total int64
	for _, input := range inputs {
		wanted = wanted && !input.MayWait()
		total += input.Size
	}
	return progressOf(out, total, wanted, progressbar.OptionShowBytes(true))
}

// progressOf shows how much of a total is done, in some unit.
func progressOf(out io.Writer, total int64, wanted bool, unit progressbar.Option) *progress {
	p := &progress{out: out, began: time.Now()}
	if wanted && total > 0 && isTerminal(out) {
		p.bar = progressbar.NewOptions64(total, progressbar.OptionSetWriter(unguarded(out)), unit,
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	}
	return p
}

func (p *progress) show(consumed int64) {
	if p.bar != nil && time.Since(p.began) > progressDelay {
		_ = p.bar.Set64(consumed)
	}
}

func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}

func (p *progress) Write(text []byte) (int, error) {
	p.clear()
	return p.out.Write(text)
}

func (p *progress) elapsed() time.Duration { return time.Since(p.began).Round(time.Millisecond) }
