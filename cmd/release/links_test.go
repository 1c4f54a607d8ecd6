package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	const readme = "../../README.md"
	docs, err := filepath.Glob("../../docs/*.md")
	require.NoError(t, err)
	require.NotEmpty(t, docs)
	for _, page := range docs {
		assert.Contains(t, linksIn(t, readme), "docs/"+filepath.Base(page), "the README's index")
	}
	for _, page := range append(docs, readme, "../../CONTRIBUTING.md") {
		for _, link := range linksIn(t, page) {
			name, anchor, _ := strings.Cut(link, "#")
			target := page
			if name != "" {
				target = filepath.Join(filepath.Dir(page), name)
			}
			_, err := os.Stat(target)
			if assert.NoError(t, err, page) && anchor != "" {
				assert.Contains(t, anchorsIn(t, target), anchor, "%s links to %s", page, link)
			}
		}
	}
}

// linksIn leaves out those to other sites.
func linksIn(t *testing.T, page string) []string {
	return matchesIn(t, page, `\]\(([^):]+)\)`)
}

// anchorsIn spells each heading as GitHub does.
func anchorsIn(t *testing.T, page string) []string {
	punctuation := regexp.MustCompile(`[^\w -]`)
	var anchors []string
	for _, heading := range matchesIn(t, page, `(?m)^#+ (.+)`) {
		words := punctuation.ReplaceAllString(strings.ToLower(heading), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}

func matchesIn(t *testing.T, page, pattern string) []string {
	text, err := os.ReadFile(page)
	require.NoError(t, err)
	var found []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(string(text), -1) {
		found = append(found, match[1])
	}
	return found
}
