package event

import (
	"fmt"
	"math"
)

// Overrun is the panic that stops work which has passed a limit. It names the limit.
// The engine recovers it, and sets the document aside for the subscriptions concerned.
type Overrun string

func (o Overrun) Error() string { return string(o) }

// workPerRow is how many rows may be tried for each row that may be kept.
const workPerRow = 64

// Budget counts the rows that one piece of work tries and keeps.
type Budget struct {
	limit, kept int
	work        int64
}

// Renew starts a piece of work that may keep limit rows.
func (b *Budget) Renew(limit int) { *b = Budget{limit: limit} }

// MostWork returns how much may be tried under a limit on rows.
func MostWork(limit int) int64 {
	return min(max(int64(limit), minWork), math.MaxInt64/workPerRow/2) * workPerRow
}

// Work returns how much has been tried.
func (b *Budget) Work() int64 { return b.work }

// Try counts n rows or elements looked at. A nil Budget allows any number.
func (b *Budget) Try(n int) {
	if b == nil {
		return
	}
	b.work += int64(n)
	if b.work/workPerRow > max(int64(b.limit), minWork) {
		b.overrun("takes more work than the limit of %d rows allows")
	}
}

// Read counts the reading of n bytes of text. A short text costs nothing beyond its row.
func (b *Budget) Read(n int) {
	const short, bytesPerRow = 256, 16
	if n > short {
		b.Try(n / bytesPerRow)
	}
}

// minWork keeps a low limit on rows from refusing a large document that gives few.
const minWork = 1 << 16

// Keep counts n more rows kept.
func (b *Budget) Keep(n int) {
	b.kept += n
	b.Hold(b.kept)
}

// Hold checks that one list may be n rows long.
func (b *Budget) Hold(n int) {
	if n > b.limit {
		b.overrun("gives more than the limit of %d rows")
	}
}

func (b *Budget) overrun(format string) { panic(Overrun(fmt.Sprintf(format, b.limit))) }

// DefaultRows is the limit on rows where none is given.
const DefaultRows = 1_000_000

// CatchOverrun does some work, and returns the Overrun that stops it, if one does.
func CatchOverrun(work func()) (err error) {
	defer func() {
		switch problem := recover().(type) {
		case nil:
		case Overrun:
			err = problem
		default:
			panic(problem)
		}
	}()
	work()
	return nil
}
