package wire

import (
	"fmt"
	"net/url"
)

const emptyKey = "%"

// EscapeKey writes a table's key as one subject token: each byte other than a letter, a digit, - or _ as %XX.
func EscapeKey(key string) string {
	if key == "" {
		return emptyKey
	}
	token := make([]byte, 0, len(key))
	for _, c := range []byte(key) {
		if 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '-' || c == '_' {
			token = append(token, c)
		} else {
			token = fmt.Appendf(token, "%%%02X", c)
		}
	}
	return string(token)
}

// UnescapeKey undoes EscapeKey. It also takes bytes that were left as they are, such as dots.
func UnescapeKey(tokens string) (string, error) {
	if tokens == emptyKey {
		return "", nil
	}
	key, err := url.PathUnescape(tokens)
	if err != nil {
		return "", fmt.Errorf("the key %q has a %% that two hexadecimal digits do not follow; write %%25 for %%", tokens)
	}
	return key, nil
}
