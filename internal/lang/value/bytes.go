package value

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

func hashed(args []Value) Value {
	sum := sha256.Sum256([]byte(args[0].String()))
	return OfText(hex.EncodeToString(sum[:]))
}

// plainBase64 undoes line breaks and the alphabet for URLs.
var plainBase64 = strings.NewReplacer(" ", "", "\t", "", "\r", "", "\n", "", "-", "+", "_", "/")

// base64Decoded reads the bytes as UTF-8 or, if they are not that, as a document's would be read.
func base64Decoded(args []Value) Value {
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(plainBase64.Replace(args[0].String()), "="))
	if err != nil {
		return fault(notBase64, args[0])
	}
	if !utf8.Valid(data) || slices.Contains(data, 0) {
		data, err = xmlscan.ToUTF8(data, "")
	}
	if err != nil {
		return fault(notEncodedText, args[0])
	}
	return madeText(strings.TrimPrefix(string(data), "\uFEFF"), args[0])
}
