package replay

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/inspect/corpus"
)

func newJob(t *testing.T, query string, input corpus.Source) Job {
	subscriptions, err := exmlql.Parse("q.exmlql", []byte(query))
	if err != nil {
		t.Fatal(err)
	}
	return Job{
		Subscriptions: subscriptions, Inputs: []corpus.Source{input}, Now: time.Unix(1, 0),
		OnResult: func(core.Result) {}, Log: io.Discard,
	}
}

func TestOrderIsKeptOnAnyNumberOfCores(t *testing.T) {
	const documents = 30 * batchDocuments
	var input strings.Builder
	var want []string
	for i := range documents {
		// Sizes vary, so that batches take unequal times and end by both of their bounds.
		padding := 0
		if i%500 == 0 {
			padding = batchBytes / 2
		}
		fmt.Fprintf(&input, "<a n='%d'>%s</a>\n", i, strings.Repeat("<b/>", padding))
		want = append(want, fmt.Sprintf(`[%d] <r>%d</r>`, i+1, i))
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, cores := range []int{1, 2, 16} {
		runtime.GOMAXPROCS(cores)
		job := newJob(t, `WHERE <a n=$n/> CONSTRUCT <r>$n</>`, corpus.Bytes("f", []byte(input.String())))
		var got []string
		job.OnResult = func(r core.Result) { got = append(got, fmt.Sprintf("%v %s", r.Members, r.XML)) }
		if totals, err := Run(job); err != nil || totals.Documents != documents || !slices.Equal(got, want) {
			t.Errorf("%d cores: %v, %v", cores, totals, err)
		}
	}
}

func TestAResultFromAPipeDoesNotWaitForMore(t *testing.T) {
	pipe, writer := io.Pipe()
	defer writer.Close()
	go func() { _, _ = io.WriteString(writer, "<a/>") }()
	job, results, enough := newJob(t, `WHERE <a/>`, corpus.Stream("pipe", pipe)), 0, errors.New("enough")
	job.OnResult = func(core.Result) { results++ }
	job.AfterBatch = func(int64) error { return enough }
	if _, err := Run(job); !errors.Is(err, enough) || results != 1 {
		t.Errorf("%d results, %v", results, err)
	}
}

func TestMemoryDoesNotFollowTheInput(t *testing.T) {
	if testing.Short() {
		t.Skip("it reads 150 MB")
	}
	const most = 32 << 20
	pipe, writer := io.Pipe()
	go func() {
		defer writer.Close()
		small, large := "<a>x</a>\n", []byte("<a>"+strings.Repeat("x", 512<<10)+"</a>\n")
		for i := range 300 {
			// The large one comes at each place of a batch in turn.
			_, _ = writer.Write(append([]byte(strings.Repeat(small, i)), large...))
		}
	}()
	job := newJob(t, `WHERE <a>y</>`, corpus.Source{Name: "f", Open: func() (io.ReadCloser, error) { return pipe, nil }})
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	var batches int
	job.AfterBatch = func(int64) error {
		if batches++; batches%100 != 0 {
			return nil
		}
		var memory runtime.MemStats
		runtime.GC()
		if runtime.ReadMemStats(&memory); memory.HeapAlloc > most {
			return fmt.Errorf("the heap is %d bytes after %d batches", memory.HeapAlloc, batches)
		}
		return nil
	}
	if _, err := Run(job); err != nil {
		t.Error(err)
	}
}
