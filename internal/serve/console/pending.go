package console

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/inspect/explain"
)

// longestSearch is how long the search for a key goes on before it leaves the rest to the next page.
const longestSearch = 5 * time.Second

// pending takes a value with no name for that of the first key which finds something.
func (c *console) pending(r *http.Request) (any, error) {
	search := strings.TrimSpace(r.FormValue("key"))
	searches := []string{search}
	if search != "" && !strings.Contains(search, "=") {
		keys, err := c.keysOf(r)
		if err != nil {
			return nil, err
		}
		searches = nil
		for _, name := range keys {
			searches = append(searches, name+"="+search)
		}
	}
	var page explain.Page
	var err error
	for i := 0; i < len(searches) && err == nil && len(page.Waiting) == 0 && page.Next == ""; i++ {
		page, err = c.searchPending(r, searches[i])
	}
	// An idle engine's clock stands still, and a browser's may be wrong.
	return map[string]any{"page": page, "now": time.Now()}, err
}

func (c *console) keysOf(r *http.Request) ([]string, error) {
	found, err := askAbout[apitype.Subscription](r, c.server, wire.SubGet, nil)
	if err != nil {
		return nil, err
	}
	compiled, err := (&exmlql.Compiler{Stored: true}).ParseOne(found.Name, found.Text)
	if err != nil {
		return nil, err
	}
	if keys := explain.Describe(compiled).Keys; len(keys) > 0 {
		return keys, nil
	}
	return nil, refuse(http.StatusBadRequest, "%s has no key to search by", found.Name)
}

// searchPending fills a page. The engine looks at only so many entries for one request, to keep others from waiting.
func (c *console) searchPending(r *http.Request, search string) (explain.Page, error) {
	key, err := explain.ParseKey(keyTerms(search))
	if err != nil {
		return explain.Page{}, refuse(http.StatusBadRequest, "%v", err)
	}
	request := apitype.PendingOptions{Key: map[string]string{}, After: r.FormValue("after")}
	for _, binding := range key {
		request.Key[binding.Name] = binding.Value
	}
	waiting := []explain.Waiting{}
	for end := time.Now().Add(longestSearch); ; {
		request.Limit = pageSize - len(waiting)
		page, err := askAbout[explain.Page](r, c.server, wire.SubPending, request)
		waiting, request.After = append(waiting, page.Waiting...), page.Next
		if err != nil || page.Next == "" || len(waiting) >= pageSize || time.Now().After(end) {
			page.Waiting = waiting
			return page, err
		}
	}
}

// keyTerms splits a search such as: name=Ann Lee id="42". The quotes are optional, as what is pending is shown with them.
func keyTerms(search string) (terms []string) {
	for word := range strings.FieldsSeq(search) {
		if last := len(terms) - 1; last >= 0 && !strings.Contains(word, "=") {
			terms[last] += " " + word
		} else {
			terms = append(terms, word)
		}
	}
	for i, term := range terms {
		name, value, _ := strings.Cut(term, "=")
		if unquoted, err := strconv.Unquote(value); err == nil {
			terms[i] = name + "=" + unquoted
		}
	}
	return terms
}
