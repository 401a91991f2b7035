package connect

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/exmlql/exmlqld/internal/inspect/corpus"
)

// Settings are those of one connector. A getter notes a mistake with its line, and gives the zero value for a setting that is absent.
type Settings struct {
	Name string
	// Inputs are the server's subjects that take documents.
	Inputs []string

	loader *loader
	what   string
	at     *yaml.Node
	pairs  []pair
	// asked are the keys that the kind knows, and failed those with a mistake.
	asked, failed []string
}

func (s *Settings) find(key string) pair {
	if !slices.Contains(s.asked, key) {
		s.asked = append(s.asked, key)
	}
	for _, p := range s.pairs {
		if p.key.Value == key {
			return p
		}
	}
	return pair{}
}

// Has reports whether a setting is given.
func (s *Settings) Has(key string) bool { return s.find(key).key != nil }

// Fail notes a mistake in a setting, unless it has one already.
func (s *Settings) Fail(key, format string, args ...any) {
	if !slices.Contains(s.failed, key) {
		s.failed = append(s.failed, key)
		s.loader.fail(cmp.Or(s.find(key).key, s.at), "%s: %s: %s", s.what, key, fmt.Sprintf(format, args...))
	}
}

// Require notes each of the settings that is absent.
func (s *Settings) Require(keys ...string) {
	for _, key := range keys {
		if !s.Has(key) {
			s.Fail(key, "this setting is needed")
		}
	}
}

// Exclusive notes a mistake if another connector has asked for the same thing, such as a folder.
func (s *Settings) Exclusive(key, thing string) {
	if other, isTaken := s.loader.taken[thing]; isTaken {
		s.Fail(key, "the %s has the same", other)
	}
	s.loader.taken[thing] = s.what
}

var variable = regexp.MustCompile(`\$\$\{|\$\{([A-Za-z_]\w*)\}|\$\{`)

// text puts in the variables after the YAML has been read, so their values are never taken for YAML or for other variables.
func (s *Settings) text(key string, node *yaml.Node) string {
	node = cmp.Or(node.Alias, node)
	if node.Kind != yaml.ScalarNode {
		s.Fail(key, "want one value; write it in quotes if it begins with [ or {")
		return ""
	}
	if strings.HasPrefix(node.Tag, "!") && !strings.HasPrefix(node.Tag, "!!") {
		s.Fail(key, "write a value that begins with ! in quotes")
	}
	value := variable.ReplaceAllStringFunc(node.Value, func(found string) string {
		switch found {
		case "$${":
			return "${"
		case "${":
			s.Fail(key, "write a variable as ${NAME}, or $${ for the characters ${")
			return ""
		}
		name := found[2 : len(found)-1]
		value := os.Getenv(name)
		if value == "" {
			s.Fail(key, "the variable %s is not set, or is empty", name)
		}
		s.loader.secrets.guess(value, found)
		return value
	})
	if value == "" || isNull(node) {
		s.Fail(key, "it has no value; write one that begins with > or # in quotes")
	}
	s.loader.secrets.addPasswordsIn(value)
	return value
}

// String returns a setting with its variables put in.
func (s *Settings) String(key string) string {
	if !s.Has(key) {
		return ""
	}
	return s.text(key, s.find(key).value)
}

// Secret is String for a value that is never to be shown, even if it is written in the file.
func (s *Settings) Secret(key string) string {
	value := s.String(key)
	s.loader.secrets.add(value, hidden)
	return value
}

// Strings returns a list, or a single value as a list of one.
func (s *Settings) Strings(key string) (values []string) {
	node := s.find(key).value
	switch {
	case node == nil:
		return nil
	case node.Kind != yaml.SequenceNode:
		return []string{s.text(key, node)}
	case len(node.Content) == 0:
		s.Fail(key, "the list is empty")
	}
	for _, item := range node.Content {
		values = append(values, s.text(key, item))
	}
	return values
}

var headerName = regexp.MustCompile("^[-!#$%&'*+.^_`|~0-9A-Za-z]+$")

// Headers returns a mapping of HTTP headers. Their values count as secrets.
func (s *Settings) Headers(key string) map[string]string {
	headers := map[string]string{}
	if !s.Has(key) {
		return headers
	}
	for _, p := range s.loader.pairs(s.find(key).value, "headers as {NAME: VALUE}") {
		value := strings.TrimSpace(s.text(key, p.value))
		if !headerName.MatchString(p.key.Value) || strings.ContainsFunc(value, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7F }) {
			s.Fail(key, "%s is no header's name, or its value has a control character", shownKey(p.key))
		}
		s.loader.secrets.guess(value, hidden)
		s.loader.secrets.guess(value[strings.LastIndexByte(value, ' ')+1:], hidden) // the token after Bearer
		headers[p.key.Value] = value
	}
	return headers
}

// Choice returns one of some words. The first is the default.
func (s *Settings) Choice(key string, choices ...string) string {
	value := cmp.Or(strings.ToLower(s.String(key)), choices[0])
	if !slices.Contains(choices, value) {
		s.Fail(key, "want one of %s", strings.Join(slices.DeleteFunc(slices.Clone(choices), func(c string) bool { return c == "" }), ", "))
	}
	return value
}

// Bool is false unless it is given.
func (s *Settings) Bool(key string) bool {
	value := strings.ToLower(s.String(key))
	isTrue := value == "true" || value == "yes" || value == "on"
	if !isTrue && !slices.Contains([]string{"", "false", "no", "off"}, value) {
		s.Fail(key, "want true or false")
	}
	return isTrue
}

// Int returns a number above zero.
func (s *Settings) Int(key string, otherwise int) int {
	if !s.Has(key) {
		return otherwise
	}
	n, err := strconv.Atoi(s.String(key))
	if err != nil || n <= 0 {
		s.Fail(key, "want a whole number above 0")
	}
	return n
}

// Duration returns a time above zero.
func (s *Settings) Duration(key string, otherwise time.Duration) time.Duration {
	if !s.Has(key) {
		return otherwise
	}
	d, err := corpus.ParseDuration(s.String(key))
	if err != nil || d <= 0 {
		s.Fail(key, "want a time above 0 with its unit, such as 500ms, 10s or 1m")
	}
	return d
}

// Path returns an absolute path.
func (s *Settings) Path(key string) string {
	path := s.String(key)
	if strings.HasPrefix(path, "~/") {
		s.Fail(key, "write ${HOME} in place of ~")
	}
	return s.Resolve(path)
}

// Resolve takes a relative path to begin at the file's own folder.
func (s *Settings) Resolve(path string) string {
	switch {
	case path == "":
		return ""
	case filepath.IsAbs(path):
		return filepath.Clean(path)
	}
	return filepath.Join(s.loader.folder, path)
}

// URL returns one with a host and one of some schemes, and never nil. All but those two count as a secret.
func (s *Settings) URL(key string, schemes ...string) *url.URL {
	u, err := url.Parse(strings.TrimSpace(s.String(key)))
	if err != nil || u.Hostname() == "" || !slices.Contains(schemes, u.Scheme) {
		s.Fail(key, "want a URL that begins with %s://, with any punctuation in a password as %%XX", strings.Join(schemes, ":// or "))
		return &url.URL{}
	}
	s.loader.secrets.addURL(u)
	return u
}

// TLS reads tls_ca, tls_cert and tls_key. It returns nil if none is given.
func (s *Settings) TLS() *tls.Config {
	authorities, certificate, key := s.Path("tls_ca"), s.Path("tls_cert"), s.Path("tls_key")
	if authorities+certificate+key == "" {
		return nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if authorities != "" {
		config.RootCAs = x509.NewCertPool()
		text, err := os.ReadFile(authorities)
		if err != nil {
			s.Fail("tls_ca", "%v", err)
		} else if !config.RootCAs.AppendCertsFromPEM(text) {
			s.Fail("tls_ca", "the file holds no certificate in PEM")
		}
	}
	if certificate+key != "" {
		s.Require("tls_cert", "tls_key")
		pair, err := tls.LoadX509KeyPair(certificate, key)
		if err != nil && certificate != "" && key != "" {
			s.Fail("tls_cert", "%v", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config
}
