package wire

import (
	"bytes"
	"encoding/json"
)

// Page asks for part of a list: at most Limit items, from the one after After.
type Page struct {
	After string `json:"after,omitempty"`
	Limit int    `json:"limit,omitempty"`
}

// SubscriptionPage answers SubList. In every page, Next is the After of the next one, or empty in the last.
type SubscriptionPage[Subscription any] struct {
	Subscriptions []Subscription `json:"subscriptions"`
	Next          string         `json:"next,omitempty"`
}

// TablePage answers TableList.
type TablePage[Table any] struct {
	Tables []Table `json:"tables"`
	Next   string  `json:"next,omitempty"`
}

// KeyPage answers TableGet with no key.
type KeyPage struct {
	Name    string   `json:"name"`
	Entries int      `json:"entries"`
	Keys    []string `json:"keys"`
	Next    string   `json:"next,omitempty"`
}

// JSON encodes plain data. It leaves < and > as they are, for those who read replies with the nats command.
func JSON(value any) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return bytes.TrimSuffix(text.Bytes(), []byte("\n"))
}
