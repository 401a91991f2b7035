package connect

import (
	"cmp"
	"encoding/base64"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	hidden = "***"
	// shortestGuess is the length from which a text that only may be a secret is hidden. Hiding "1" would garble every message.
	shortestGuess = 4
)

// secrets are the texts that must not be shown: the values of variables, passwords, and the parts of URLs that may hold a token.
type secrets struct{ standIns map[string]string }

// add also hides the spellings that a text gets in a URL and in quotes.
func (s *secrets) add(secret, standIn string) {
	if secret == "" {
		return
	}
	if s.standIns == nil {
		s.standIns = map[string]string{}
	}
	quoted := strconv.Quote(secret)
	for _, spelling := range []string{secret, url.QueryEscape(secret), url.PathEscape(secret), quoted[1 : len(quoted)-1]} {
		s.standIns[spelling] = cmp.Or(s.standIns[spelling], standIn)
	}
}

func (s *secrets) guess(secret, standIn string) {
	if len(secret) >= shortestGuess {
		s.add(secret, standIn)
	}
}

// passwords finds one in a URL's login, even in a URL that does not parse, and one that is given by name.
var passwords = regexp.MustCompile(`://[^:/@]*:(.+)@|(?i:password)\s*=\s*(?:'([^']*)'|([^\s&]+))`)

func (s *secrets) addPasswordsIn(value string) {
	for _, found := range passwords.FindAllStringSubmatch(value, -1) {
		password := cmp.Or(found[1:]...)
		s.add(password, hidden)
		if plain, err := url.PathUnescape(password); err == nil {
			s.add(plain, hidden)
		}
	}
}

// addURL leaves only the scheme and the host to be shown.
func (s *secrets) addURL(u *url.URL) {
	if _, hasPassword := u.User.Password(); !hasPassword {
		s.guess(u.User.Username(), hidden)
	}
	s.guess(u.RawQuery, hidden)
	if path := u.RequestURI(); path != "/" {
		s.add(u.Host+path, u.Host+"/"+hidden)
	}
}

// RedactAnswer takes each part of a URL out of what its server has said, as in "Cannot POST /hook/TOKEN". The parts are often
// plain words, so other texts keep them.
func (e *Env) RedactAnswer(answer string, u *url.URL) string {
	parts := slices.Concat(strings.Split(u.Path, "/"), strings.Split(u.EscapedPath(), "/"))
	for _, values := range u.Query() {
		parts = append(parts, values...)
	}
	if u.User != nil {
		password, _ := u.User.Password()
		parts = append(parts, base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password)))
	}
	s := secrets{maps.Clone(e.secrets.standIns)}
	for _, part := range parts {
		s.guess(part, hidden)
	}
	return s.redact(answer)
}

func (s *secrets) redact(text string) string {
	var found, pairs []string
	for secret := range s.standIns {
		if strings.Contains(text, secret) {
			found = append(found, secret)
		}
	}
	slices.SortFunc(found, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, secret := range found {
		pairs = append(pairs, secret, s.standIns[secret])
	}
	return strings.NewReplacer(pairs...).Replace(text)
}
