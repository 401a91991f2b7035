package connect

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// probe is a kind of connector that keeps its settings.
type probe struct {
	path, text string
	every      time.Duration
}

func (*probe) Run(context.Context, *Env) error { return errors.ErrUnsupported }

func load(t *testing.T, text string) (*File, error) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("c.yaml", []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load("c.yaml", []Kind{
		{Source, "folder", func(s *Settings) Connector { return &probe{s.Path("folder"), s.String("text"), s.Duration("every", 0)} }},
		{Source, "poll", func(s *Settings) Connector {
			return &probe{path: s.URL("poll", "https").String(), text: s.Secret("password") + s.Headers("headers")["Authorization"]}
		}},
	}, nil)
}

func TestValuesStayText(t *testing.T) {
	const odd = "a\"\nb: {c}, ${OTHER} #"
	t.Setenv("ODD", odd)
	for text, want := range map[string]string{
		`{folder: in, text: "${ODD}"}`:              odd,
		`{folder: in, text: "$${ODD} $5 ${ODD}"}`:   "${ODD} $5 " + odd,
		"\n    folder: in\n    text: ${ODD} # ${X}": odd,
		`{folder: in, text: 0123}`:                  "0123",
		`{folder: in, text: no}`:                    "no",
		"&a {folder: in, text: x}\n  b: {<<: *a}":   "x",
	} {
		file, err := load(t, "\uFEFFsinks:\r\nsources:\r\n  a: "+text+"\r\n---\n")
		if err != nil {
			t.Errorf("%s: %v", text, err)
			continue
		}
		folder, _ := filepath.Abs("in")
		if got := file.declared[len(file.declared)-1].connector.(*probe); got.text != want || got.path != folder {
			t.Errorf("%s: %+v", text, got)
		}
	}
}

func TestMistakesHaveTheirLines(t *testing.T) {
	t.Setenv("SECRET", "hush-hush")
	for text, want := range map[string]string{
		"source:\n  a: {}":                                    `1: unknown section "source"`,
		"sources:\n  - a: {folder: in}":                       "2: want each source as NAME",
		"sources:\n  a.b: {folder: in}":                       `2: "a.b" is no name`,
		"sources:\n  a: {folder: in}\n  a: {folder: in}":      "3: a is given twice, first on line 2",
		"sources:\n  a:\n    folder: in\n    folder: in":      "4: folder is given twice",
		"sources:\n  a: {foldr: in}":                          "2: the source a needs exactly one of these settings: folder, poll",
		"sources:\n  a: {folder: in, poll: x}":                "2: the source a needs exactly one",
		"sources:\n  a:\n    folder: in\n    txt: x":          `4: source a: unknown setting "txt"; it can have folder, text, every`,
		"sources:\n  a:\n    folder: ${EXMLQLD_TEST_NONE}":    "3: source a: folder: the variable EXMLQLD_TEST_NONE is not set",
		"sources:\n  a:\n    folder: ${A:-b}":                 "3: source a: folder: write a variable as ${NAME}",
		"sources:\n  a:\n    folder:":                         "3: source a: folder: it has no value",
		"sources:\n  a:\n    folder: [a, b]":                  "3: source a: folder: want one value",
		"sources:\n  a:\n    folder: in\n    every: 10":       "4: source a: every: want a time",
		"sources:\n\n  a: {folder: ${SECRET}}":                `3: this is not YAML: did not find expected ',' or '}'; between { and }, write a variable in quotes`,
		"sources:\n  a:\n\tfolder: in":                        "3: this is not YAML: found character that cannot start any token; indent with spaces",
		"sources:\n  a:\n    folder: in\n   text: x":          "4: this is not YAML",
		"sources:\n  a:\n    folder: caf\xe9\n":               "3: this is not YAML: incomplete UTF-8 octet sequence; save the file as UTF-8",
		"sources:\n  a:\n    folder: \"C:\\in\"":              "3: this is not YAML: found unknown escape character; write a value with backslashes",
		"sources:\n  a:\n    folder:\u00A0in\n    text: x":    "4: this is not YAML: mapping values are not allowed in this context; there is a no-break space",
		"sources:\n  a: {poll: https://x/y?k=hush}":           "2: this is not YAML: did not find expected ',' or '}'; between { and }, write a value that has ?",
		"sinks:\n  a: {from: >, folder: x}":                   `2: this is not YAML: found character that cannot start any token; for all subscriptions write ">"`,
		"sources:\n---\nsinks:":                               "2: a second YAML document",
		"sources:\n  a: {poll: \"${SECRET}\"}":                "2: source a: poll: want a URL",
		"sources:\n  a: {poll: \"https://x\", password:hush}": `2: source a: unknown setting "password:…"`,
		"sources:\n  a:\n    password: *hush":                 "3: this is not YAML: no such anchor",
		"sources:\n  a: {folder: in, x: 1}\n  b: {}":          "2: source a: unknown setting \"x\"; it can have folder, text, every\nc.yaml:3: the source b",
	} {
		_, err := load(t, text)
		if err == nil || !strings.HasPrefix(err.Error(), "c.yaml:"+want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q:\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestSecretsAreTakenOut(t *testing.T) {
	t.Setenv("DATABASE", "postgres://me:p%40ss@db/crm")
	file, err := load(t, `sources:
  a: {folder: in, text: "${DATABASE}"}
  b: {poll: "https://example.org/hook/T0?key=k1", password: "x y", headers: {Authorization: Bearer t0ken}}`)
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		"cannot parse postgres://me:p%40ss@db/crm": "cannot parse ${DATABASE}",
		"p@ss is wrong, and so are x+y and t0ken":  "*** is wrong, and so are *** and ***",
		`Get "https://example.org/hook/T0?key=k1"`: `Get "https://example.org/***"`,
	} {
		if got := file.secrets.redact(text); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
