package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

const echoQuery = `WHERE <a n=$n/> #A CONSTRUCT <b n=$n/>`

func TestPendingIsSearchedByKeysAsTheyAreShown(t *testing.T) {
	t.Parallel()
	r := startRig(t, "")
	r.subscribe("paid", `WHERE <order name=$n id=$i/> #O, <pay name=$n id=$i/> #P, #O ; #P WITHIN 1h`)
	r.publish(`<order name="Ann Lee" id="1"/>`, `<order name="Ann Lee" id="2"/>`, `<order name="Ann" id="1"/>`)
	r.subscribe("echo", echoQuery) // which answers once the engine has had the documents
	for search, want := range map[string]int{"": 3, "n=Ann Lee": 2, `n="Ann Lee" i="2"`: 1, "n=Ann i=1": 1, "2": 1, "Ann Lee": 2, "3": 0} {
		var reply struct{ Page struct{ Waiting []any } }
		r.call("/api/subscriptions/paid/pending?key="+url.QueryEscape(search), nil, &reply)
		if got := len(reply.Page.Waiting); got != want {
			t.Errorf("%s finds %d, want %d", search, got, want)
		}
	}
}

func TestBadRequestsAndHeaders(t *testing.T) {
	t.Parallel()
	r := startRig(t, "")
	for path, want := range map[string]int{
		"/": 200, "/console/main.js": 200, "/api/subscriptions/none": 404, "/api/subscriptions/a.b": 400, "/api/catalog/a%20b": 400,
		"/api/results?subscription=*": 200, "/api/results/7": 404, "/api/asides/a7/excerpt": 404, "/api/asides?reason=%3E": 400, "/api/results?after=x": 400, "/api/subscriptions/a/pending?key==x": 400,
	} {
		status, header := r.call(path, nil, nil)
		if policy := header.Get("Content-Security-Policy"); status != want || !strings.HasPrefix(policy, "default-src 'none'") {
			t.Errorf("%s gave %d, want %d; its policy is %q", path, status, want, policy)
		}
	}
}

type feed struct {
	Messages []struct {
		XML  string
		Size int
		Cut  bool
	}
	Last uint64
}

func TestFeedsFindTheLatestAmongOthers(t *testing.T) {
	t.Parallel()
	r := startRig(t, "")
	r.subscribe("often", echoQuery)
	r.subscribe("seldom", `WHERE <a n=$n/> #A, $n < 3 CONSTRUCT <c n=$n/> TO "$n"`)
	for n := range 120 {
		r.publish(fmt.Sprintf(`<a n="%d"/>`, n))
	}
	r.publish("<a>" + strings.Repeat("é", 20_000))
	var asides, often, seldom, later feed
	servertest.Eventually(t, "the last is set aside", func() bool { r.call("/api/asides?reason=malformed", nil, &asides); return len(asides.Messages) == 1 })
	if m := asides.Messages[0]; !m.Cut || m.Size != 40_003 || !strings.HasPrefix(m.XML, "<a>éé") || len(m.XML) > 17_000 {
		t.Errorf("a long aside has %d of %d bytes, cut: %v", len(m.XML), m.Size, m.Cut)
	}
	if r.call("/api/results?subscription=often", nil, &often); len(often.Messages) != 50 {
		t.Fatalf("got %d results", len(often.Messages))
	}
	for i, m := range often.Messages {
		if want := fmt.Sprintf(`<b n="%d"/>`, 119-i); m.XML != want {
			t.Fatalf("result %d is %s, want %s", i, m.XML, want)
		}
	}
	if r.call("/api/results?subscription=seldom", nil, &seldom); len(seldom.Messages) != 3 {
		t.Errorf("got %v", seldom.Messages)
	}
	if r.call(fmt.Sprint("/api/results?after=", often.Last), nil, &later); len(later.Messages) != 0 {
		t.Errorf("got %v again", later.Messages)
	}
}

type mark struct {
	Line, Column int
	Warning      bool
}

type verdict struct {
	QueryMarks, DocumentMarks []mark
	Notices                   []string
	Documents, Results        int
	Error                     string
}

func (r *rig) try(query, documents string) (v verdict, status int) {
	r.Helper()
	status, _ = r.call("/api/workbench", map[string]any{"query": query, "documents": documents, "drain": true}, &v)
	return v, status
}

func TestWorkbenchRunsRecentDocumentsWithTables(t *testing.T) {
	t.Parallel()
	r := startRig(t, "")
	_, err := r.api.PutEntry(t.Context(), "known", "a key", []byte(`<k n="é"/>`))
	r.must(err)
	r.publish(`<a n="1"/>`, `<a><!--`, `<a n="é"/><a n="é"/>`, "<?xml version='1.0' encoding='ISO-8859-1'?><a n='\xe9'/>")
	var recent struct {
		Corpus  string
		Omitted int
	}
	r.call("/api/documents", nil, &recent)
	v, _ := r.try(`WHERE <a n=$n/> #A, <k n=$n/> IN TABLE known CONSTRUCT <b/>`, recent.Corpus)
	if recent.Omitted != 1 || v.Documents != 3 || len(v.DocumentMarks) != 1 || v.Results != 1 || v.Notices != nil {
		t.Errorf("got %+v for %+v", v, recent)
	}
}

func TestWorkbenchTakesDocumentsAsTheyAreShown(t *testing.T) {
	t.Parallel()
	r := startRig(t, "")
	const pasted = `<?xml version="1.0" encoding="ISO-8859-1"?><a n="é"/>
<?exmlql header-Content-Type="text/xml; charset=windows-1252"?><a n="é"/>`
	if v, _ := r.try(`WHERE <a n="é"/>`, pasted); v.Results != 2 {
		t.Errorf("text that names another encoding gave %+v", v)
	}
	v, _ := r.try(paidQuery, "<order id='1'/>\n<?exmlql finish='90s'?><pay id='1'/>")
	if v.Results != 1 || !slices.Equal(v.DocumentMarks, []mark{{2, 24, true}}) {
		t.Errorf("a stamp that goes back gave %+v", v)
	}
	if v, _ := r.try(`WHERE <a/> IN "exmlql.out.other"`, "<a/>"); len(v.Notices) != 1 || !strings.Contains(v.Notices[0], "backtest") {
		t.Errorf("a reader of results gave %+v", v)
	}
}

func TestWorkbenchMarksAndBounds(t *testing.T) {
	t.Parallel()
	r := startRig(t, "")
	if v, _ := r.try("WHERE <a n=$n/> #A\nCONSTRUCT <b n=$m/>", ""); !slices.Equal(v.QueryMarks, []mark{{2, 16, false}}) {
		t.Errorf("a mistake gave %+v", v)
	}
	if v, _ := r.try(echoQuery, "<a n='1'/>\n<a n='1' n='2'/>\n<a n='3'/>"); len(v.DocumentMarks) != 1 || v.DocumentMarks[0].Line != 2 || v.Results != 2 {
		t.Errorf("a malformed document gave %+v", v)
	}
	if v, _ := r.try(echoQuery, strings.Repeat("<a n='1'/>", 600)); v.Documents > 500 || len(v.Notices) == 0 {
		t.Errorf("many documents gave %+v", v)
	}
	if v, _ := r.try(`WHERE <r><a n=$x/><a n=$y/><a n=$z/></> #R CONSTRUCT <b x=$x y=$y z=$z/>`, "<r>"+strings.Repeat("<a n='1'/>", 1000)+"</r>"); v.Results != 0 || len(v.DocumentMarks) != 1 {
		t.Errorf("a billion rows gave %+v", v)
	}
	loop := `WHERE <a/> IN "exmlql.out.draft" #A, <b/> #B, #A ; NOT #B WITHIN 1ms CONSTRUCT <a/>`
	if v, _ := r.try(loop, "<a/>"); v.Documents != 0 || len(v.Notices) != 1 {
		t.Errorf("a loop gave %+v", v)
	}
	if v, status := r.try(echoQuery, strings.Repeat(" ", 2<<20)); status != http.StatusRequestEntityTooLarge || !strings.Contains(v.Error, "exmlqld explain") {
		t.Errorf("a large corpus gave %d, %+v", status, v)
	}
}
