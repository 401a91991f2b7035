package serve

import (
	"bytes"
	"encoding/json"
	"net/http"

	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/node"
)

const maxPageItems = 1000

// page reads the part of a list that a request asks for. An empty request is the first.
func (r request) page() (page apitype.Page, err error) {
	if len(bytes.TrimSpace(r.body)) > 0 && json.Unmarshal(r.body, &page) != nil {
		return page, node.Refuse(http.StatusBadRequest, `a list takes no body, or JSON such as {"after": "name", "limit": 100}`)
	}
	page.Limit = pageLimit(page.Limit)
	return page, nil
}

func pageLimit(asked int) int {
	if asked <= 0 {
		return maxPageItems
	}
	return min(asked, maxPageItems)
}

// fitPage cuts items to a page that NATS can carry, and returns the name to go on after if some are left.
// Callers fetch one more than limit, which tells whether the list goes on.
func fitPage[Item any](items []Item, limit int, maxPayload int64, name func(Item) string) (page []Item, next string) {
	page = append([]Item{}, items[:min(limit, len(items))]...)
	for len(page) > 1 && int64(len(wire.JSON(page))) > maxPayload/2 {
		page = page[:len(page)/2]
	}
	// The empty key cannot be gone on from, as it also marks the end.
	if len(page) == 1 && len(items) > 1 && name(page[0]) == "" {
		page = items[:2]
	}
	if len(page) < len(items) {
		next = name(page[len(page)-1])
	}
	return page, next
}
