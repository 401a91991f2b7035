package replay

import (
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/inspect/corpus"
)

// Some of these need only matches, some the tree, and some are left to the engine.
const mixedRules = `
SUBSCRIPTION pair WHERE <order id=$i/> #O, <paid id=$i sum=$s/> #P, #O ; #P WITHIN 1m CONSTRUCT <pair id=$i sum=$s/>
SUBSCRIPTION unpaid WHERE <order id=$i/> #O, <paid id=$i/> #P, #O ; NOT #P WITHIN 20s CONSTRUCT <unpaid id=$i/>
SUBSCRIPTION large WHERE <paid sum=$s/>, $s > 90 CONSTRUCT <large sum=$s/>
SUBSCRIPTION copy WHERE <note><line/> ELEMENT_AS $l</> CONSTRUCT <copy>$l</>
SUBSCRIPTION known WHERE <visit id=$i/>, <party id=$i name=$n/> IN TABLE parties CONSTRUCT <known name=$n/>
SUBSCRIPTION never WHERE <order id=$i/>, <ghost id=$i/> IN TABLE parties CONSTRUCT <never/>`

func messyCorpus(random *rand.Rand, documents int) string {
	var text strings.Builder
	for second := range documents {
		id := random.IntN(40)
		switch random.IntN(200) {
		case 0:
			fmt.Fprintf(&text, "<?exmlql finish='%ds'?>", second+100)
		case 1:
			fmt.Fprintf(&text, "<?exmlql finish='%ds' outage='%[1]ds %ds 3s'?>", second+200, second+230)
		case 2:
			fmt.Fprintf(&text, "<?exmlql table='parties' key='%d'?><party id='%[1]d' name='n%d'/>\n", id, second)
		case 3:
			text.WriteString("<order><broken></order>\n")
		case 4:
			text.WriteString("<paid id='1' sum='many'></paid>\n")
		case 5:
			text.WriteString("<paid id='1' sum='95'>\x01</paid>\n")
		case 6:
			text.WriteString("<?exmlql finish='soon'?><order id='1'/>\n")
		case 7:
			fmt.Fprintf(&text, "<note>\n<line>%s</line>\n</note>\n", strings.Repeat("x", random.IntN(6*batchBytes)))
		case 8, 9, 10:
			fmt.Fprintf(&text, "<visit id='%d'></visit><note><line>%d</line></note>\n", id, second)
		default:
			fmt.Fprintf(&text, "<?exmlql finish='%ds'?>\n", second)
		}
		fmt.Fprintf(&text, "<%s id='%d' sum='%d'></%[1]s>\n", [...]string{"order", "paid", "other"}[random.IntN(3)], id, random.IntN(100))
	}
	return text.String()
}

func TestCoresChangeNothingInAMessyCorpus(t *testing.T) {
	input := messyCorpus(rand.New(rand.NewPCG(1, 2)), 150*batchDocuments)
	half := len(input)/2 + strings.Index(input[len(input)/2:], "<?exmlql")
	transcript := func(cores int, second corpus.Source) string {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
		var told strings.Builder
		job := newJob(t, mixedRules, corpus.Bytes("first", []byte(input[:half])))
		job.Inputs, job.Log = append(job.Inputs, second), &told
		job.OnResult = func(r core.Result) { fmt.Fprintf(&told, "%v %v %s\n", r.Members, r.Finish, r.XML) }
		totals, err := Run(job)
		return fmt.Sprint(&told, totals, err)
	}
	file := corpus.Bytes("second", []byte(input[half:]))
	want := transcript(1, file)
	for _, part := range []string{"<pair ", "<unpaid ", "<large ", "<copy>", "<known ", "bad stamp", "U+FFFD", "many", "never: no results"} {
		if !strings.Contains(want, part) {
			t.Errorf("the corpus leads to no %q", part)
		}
	}
	for _, cores := range []int{2, 2, 4} {
		for _, second := range []corpus.Source{file, corpus.Stream("second", strings.NewReader(input[half:]))} {
			if got := transcript(cores, second); got != want {
				t.Errorf("%d cores, %d bytes known ahead: %s", cores, second.Size, firstDifference(got, want))
			}
		}
	}
}

func TestFewLargeDocumentsAreReadAhead(t *testing.T) {
	const documents, most = 20, readerBatches / 2
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	synctest.Test(t, func(t *testing.T) {
		var opened atomic.Int64
		large := corpus.Bytes("f", []byte("<a>"+strings.Repeat("x", 8*batchBytes)+"</a>"))
		counted := large
		counted.Open = func() (io.ReadCloser, error) {
			opened.Add(1)
			return large.Open()
		}
		job, handled := newJob(t, `WHERE <b/>`, counted), int64(0)
		job.Inputs = slices.Repeat(job.Inputs, documents)
		job.BeforeDocument = func(corpus.Place) {
			synctest.Wait() // The reader has then gone as far as it may.
			if held := opened.Load() - handled; held > most {
				t.Errorf("%d are held after %d have been handled", held, handled)
			}
			handled++
		}
		if totals, err := Run(job); err != nil || totals.Documents != documents {
			t.Errorf("%v, %v", totals, err)
		}
	})
}

func firstDifference(got, want string) string {
	same := 0
	for same < min(len(got), len(want)) && got[same] == want[same] {
		same++
	}
	line := strings.LastIndexByte(got[:same], '\n') + 1
	return fmt.Sprintf("got %.200q, want %.200q", got[line:], want[line:])
}
