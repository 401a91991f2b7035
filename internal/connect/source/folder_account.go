package source

import "github.com/exmlql/exmlqld/internal/base/codec"

// An account is what a cursor says of a file's name: which documents have been stored from it.
//
// It rests on their bytes, and not on times or places. So a file that has grown, been mended or been copied from a backup gives only
// the documents that it has not given before. It takes little room, as one number stands for a whole run of documents.
type account struct {
	// runs are parted by faults, where documents may yet appear.
	runs []run
	// first is the hash of the first document.
	first uint64
	// hasGaps says that the runs may have moved. isInterrupted says that the next one follows a fault.
	hasGaps, isInterrupted bool
	// If isWhole, all of that version is stored.
	isWhole bool
	version version
}

// A run is some documents in a row. Its sum has their hashes as the digits of a number in runBase, modulo 2⁶⁴.
type run struct {
	count int
	sum   uint64
}

// A placedRun begins at an index among a file's documents.
type placedRun struct {
	run
	at int
}

const (
	runBase = 0x9E3779B97F4A7C15
	// mostRuns keeps an account small. The last run then goes on across faults.
	mostRuns = 256
)

func power(exponent int) uint64 {
	product := uint64(1)
	for square := uint64(runBase); exponent > 0; square, exponent = square*square, exponent/2 {
		if exponent%2 == 1 {
			product *= square
		}
	}
	return product
}

func (a *account) interrupt() { a.hasGaps, a.isInterrupted = true, true }

func (a *account) add(next run) {
	if len(a.runs) == 0 || a.isInterrupted && len(a.runs) < mostRuns {
		a.runs = append(a.runs, run{})
	}
	last := &a.runs[len(a.runs)-1]
	last.count, last.sum, a.isInterrupted = last.count+next.count, last.sum*power(next.count)+next.sum, false
}

// locate finds the runs among the hashes of a file's documents. With no gaps, the file must begin with the one run.
func (a *account) locate(hashes []uint64) (found []placedRun) {
	sums := make([]uint64, len(hashes)+1)
	for i, hash := range hashes {
		sums[i+1] = sums[i]*runBase + hash
	}
	from := 0
	for _, r := range a.runs {
		for at, shift := from, power(r.count); at+r.count <= len(hashes) && (a.hasGaps || at == 0); at++ {
			if sums[at+r.count]-sums[at]*shift == r.sum {
				found, from = append(found, placedRun{r, at}), at+r.count
				break
			}
		}
	}
	return found
}

// mayBeginWith reports whether these can be the first of the account's documents, and not all of them.
func (a *account) mayBeginWith(hashes []uint64) bool {
	return len(hashes) > 0 && len(hashes) < a.runs[0].count && hashes[0] == a.first
}

func (a *account) encode() string {
	var w codec.Writer
	w.Bool(a.hasGaps)
	w.Bool(a.isWhole)
	w.Int(a.version.size)
	w.Int(a.version.modified)
	w.Int(a.version.changed)
	w.Uint(a.first)
	for _, r := range a.runs {
		w.Int(int64(r.count))
		w.Uint(r.sum)
	}
	return string(w.Bytes)
}

// decodeAccount gives the zero account for "".
func decodeAccount(text string) account {
	r := codec.NewReader([]byte(text))
	a := account{hasGaps: r.Bool(), isWhole: r.Bool(), version: version{r.Int(), r.Int(), r.Int()}, first: r.Uint()}
	for !r.Done() {
		a.runs = append(a.runs, run{int(r.Int()), r.Uint()})
	}
	return a
}
