package exmlqld_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	code        = regexp.MustCompile("(?s)```.*?```")
	link        = regexp.MustCompile(`\]\(([^):#\s]*)(?:#([^)]*))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestLinksOfTheManual(t *testing.T) {
	for _, pattern := range []string{"*.md", "docs/*.md", "examples/*.md", "examples/*/*.md"} {
		pages, _ := filepath.Glob(pattern)
		for _, page := range pages {
			for _, parts := range link.FindAllStringSubmatch(prose(t, page), -1) {
				target := page
				if parts[1] != "" {
					target = filepath.Join(filepath.Dir(page), parts[1])
				}
				if _, err := os.Stat(target); err != nil {
					t.Errorf("%s: %v", page, err)
				} else if parts[2] != "" && !slices.Contains(anchors(prose(t, target)), parts[2]) {
					t.Errorf("%s: %s has no heading %s", page, target, parts[2])
				}
			}
		}
	}
}

func prose(t *testing.T, page string) string {
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	return code.ReplaceAllString(string(text), "")
}

func anchors(text string) (all []string) {
	for _, parts := range heading.FindAllStringSubmatch(text, -1) {
		all = append(all, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(parts[1]), ""), " ", "-"))
	}
	return all
}
