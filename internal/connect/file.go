package connect

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/base/words"
)

// File is a connectors file that has no mistakes. The zero value has no connectors.
type File struct {
	declared []declared
	secrets  secrets
}

type declared struct {
	name      string
	kind      Kind
	connector Connector
}

// Connectors returns them all.
func (f *File) Connectors() (all []Connector) {
	for _, d := range f.declared {
		all = append(all, d.connector)
	}
	return all
}

// loader collects all of a file's mistakes.
type loader struct {
	File
	folder   string
	kinds    []Kind
	inputs   []string
	mistakes []mistake
	// taken has, for each thing that only one connector may have, that connector's name.
	taken   map[string]string
	folders []usedFolder
}

type mistake struct {
	line int
	text string
}

func (l *loader) fail(at *yaml.Node, format string, args ...any) {
	l.mistakes = append(l.mistakes, mistake{at.Line, fmt.Sprintf(format, args...)})
}

// Load reads a file for a server with these input subjects. An error has a line for each mistake. With no path there are no connectors.
func Load(path string, kinds []Kind, inputs []string) (*File, error) {
	if path == "" {
		return &File{}, nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	l := &loader{kinds: kinds, inputs: inputs, taken: map[string]string{}}
	if l.folder, err = filepath.Abs(filepath.Dir(path)); err != nil {
		return nil, err
	}
	l.readSections(l.parse(text))
	l.checkFolders()
	slices.SortStableFunc(l.mistakes, func(a, b mistake) int { return cmp.Compare(a.line, b.line) })
	var all []error
	for _, m := range slices.Compact(l.mistakes) {
		all = append(all, fmt.Errorf("%s:%d: %s", path, m.line, words.Printable(l.secrets.redact(m.text))))
	}
	return &l.File, errors.Join(all...)
}

func (l *loader) parse(text []byte) *yaml.Node {
	root := &yaml.Node{Kind: yaml.MappingNode}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root
		case err != nil:
			l.mistakes = append(l.mistakes, syntaxMistake(text, err))
			return &yaml.Node{Kind: yaml.MappingNode}
		case isNull(document.Content[0]):
		case root.Line > 0:
			l.fail(&document, "a second YAML document begins; remove the --- and join the sections")
		default:
			root = document.Content[0]
		}
	}
}

var (
	syntaxError  = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
	bareVariable = regexp.MustCompile(`[{,]\s*\w+:\s+[^"'\s,]*\$\{`)
	bareQuery    = regexp.MustCompile(`[{,]\s*\w+:\s+[^"'\s,]*[^"'\s,\[][?\[]`)
	bareAll      = regexp.MustCompile(`\bfrom:\s+\[?\s*[>*]\s*[,}\]]|\bfrom:\s+\*\s`)
)

// syntaxMistake finds the line by cutting the file short, as the parser gives that of the enclosing block, or none.
func syntaxMistake(text []byte, err error) mistake {
	found := syntaxError.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(found[1])
	m := mistake{max(line, 1), "this is not YAML: " + found[2]}
	var number, end int
	for next := range bytes.Lines(text) {
		number, end = number+1, end+len(next)
		if early := yaml.Unmarshal(text[:end], new(yaml.Node)); number < line || early == nil || early.Error() != err.Error() {
			continue
		}
		m.line = number
		switch {
		case bytes.HasPrefix(bytes.TrimLeft(next, " "), []byte("\t")):
			m.text += "; indent with spaces, not tabs"
		case bytes.ContainsRune(text[:end], '\u00A0'):
			m.text += "; there is a no-break space on this line or before it, where a plain one may be meant"
		case bytes.HasPrefix(text, []byte("```")):
			m.text += "; remove the lines with ```"
		case bareVariable.Match(next):
			m.text += `; between { and }, write a variable in quotes, as "${NAME}"`
		case bareQuery.Match(next):
			m.text += "; between { and }, write a value that has ? or [ in quotes"
		case bareAll.Match(next):
			m.text += `; for all subscriptions write ">", with the quotes`
		case strings.Contains(found[2], "UTF-8"):
			m.text += "; save the file as UTF-8"
		case strings.Contains(found[2], "escape") || strings.Contains(found[2], "hexdecimal"):
			m.text += "; write a value with backslashes in single quotes"
		case strings.Contains(found[2], "anchor"): // It quotes what may be a password.
			m.text = "this is not YAML: no such anchor; write a value that begins with * in quotes"
		}
		break
	}
	return m
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == "!!null" }

// A pair is one entry of a mapping.
type pair struct{ key, value *yaml.Node }

// pairs follows aliases and merge keys. want says what the mapping is to hold.
func (l *loader) pairs(node *yaml.Node, want string) (all []pair) {
	if node.Kind != yaml.MappingNode {
		if !isNull(node) {
			l.fail(node, "want %s", want)
		}
		return nil
	}
	var merged []pair
	find := func(key *yaml.Node) int {
		return slices.IndexFunc(all, func(p pair) bool { return p.key.Value == key.Value })
	}
	for entry := range slices.Chunk(node.Content, 2) {
		p := pair{entry[0], cmp.Or(entry[1].Alias, entry[1])}
		switch earlier := find(p.key); {
		case p.key.Tag == "!!merge" && p.value.Line < node.Line: // So none can lead back here.
			merged = append(merged, l.pairs(p.value, "one alias after <<")...)
		case earlier >= 0:
			l.fail(p.key, "%s is given twice, first on line %d", p.key.Value, all[earlier].key.Line)
		default:
			all = append(all, p)
		}
	}
	for _, p := range merged {
		if find(p.key) < 0 {
			all = append(all, p)
		}
	}
	return all
}

func (l *loader) readSections(root *yaml.Node) {
	const sections = "sources, tables and sinks"
	for _, section := range l.pairs(root, "the sections "+sections) {
		i := slices.IndexFunc(roles, func(role Role) bool { return string(role)+"s" == section.key.Value })
		if i < 0 {
			l.fail(section.key, "unknown section %s; there are %s", shownKey(section.key), sections)
			continue
		}
		for _, connector := range l.pairs(section.value, fmt.Sprintf("each %s as NAME: {SETTINGS}, with no dash before it", roles[i])) {
			l.readConnector(roles[i], connector)
		}
	}
}

// shownKey leaves out what follows a colon that lacks its space, or any other mark, as that may be a secret.
func shownKey(key *yaml.Node) string {
	if i := strings.IndexAny(key.Value, ":=@"); i >= 0 {
		return strconv.Quote(key.Value[:i+1]+"…") + " (a key ends with a colon and a space)"
	}
	return strconv.Quote(key.Value)
}

const longestName = 64

func (l *loader) readConnector(role Role, entry pair) {
	name := entry.key.Value
	if !exmlql.ValidName(name) || len(name) > longestName {
		l.fail(entry.key, "%s is no name for a %s: use up to %d letters, digits, _ and -", shownKey(entry.key), role, longestName)
		return
	}
	s := &Settings{Name: name, Inputs: l.inputs, loader: l, what: string(role) + " " + name, at: entry.key}
	s.pairs = l.pairs(entry.value, "the settings of the "+s.what+", as KEY: VALUE")
	var keys []string
	var chosen []Kind
	for _, kind := range l.kinds {
		if kind.Role != role {
			continue
		}
		keys = append(keys, kind.Key)
		if slices.ContainsFunc(s.pairs, func(p pair) bool { return p.key.Value == kind.Key }) {
			chosen = append(chosen, kind)
		}
	}
	if len(chosen) != 1 {
		l.fail(entry.key, "the %s needs exactly one of these settings: %s", s.what, strings.Join(keys, ", "))
		return
	}
	l.declared = append(l.declared, declared{name, chosen[0], chosen[0].New(s)})
	for _, p := range s.pairs {
		if !slices.Contains(s.asked, p.key.Value) {
			l.fail(p.key, "%s: unknown setting %s; it can have %s", s.what, shownKey(p.key), strings.Join(s.asked, ", "))
		}
	}
}
