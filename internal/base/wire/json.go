package wire

import (
	"bytes"
	"encoding/json"
)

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
