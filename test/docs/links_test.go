// Package docs_test checks that the manual's links lead somewhere.
package docs_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const root = "../.."

var (
	fencedCode  = regexp.MustCompile("(?s)```.*?```")
	inlineCode  = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\p{L}\p{N} _-]`)
)

func TestLinksLeadToFilesAndHeadings(t *testing.T) {
	for _, page := range pages(t) {
		for _, target := range links(t, page) {
			file, anchor := resolve(page, target)
			if _, err := os.Stat(file); err != nil {
				t.Errorf("%s links to %s: %v", page, target, err)
			} else if anchor != "" && !slices.Contains(anchors(t, file), anchor) {
				t.Errorf("%s links to %s, but that page has no such heading", page, target)
			}
		}
	}
}

func TestIndexListsEveryPage(t *testing.T) {
	index := filepath.Join(root, "docs", "README.md")
	listed := map[string]bool{index: true}
	for _, target := range links(t, index) {
		file, _ := resolve(index, target)
		listed[file] = true
	}
	for _, page := range pages(t) {
		if filepath.Dir(page) != root && !listed[page] {
			t.Errorf("%s does not list %s", index, page)
		}
	}
}

// pages returns the Markdown files in the repository's root and under docs.
func pages(t *testing.T) []string {
	t.Helper()
	found, err := filepath.Glob(filepath.Join(root, "*.md"))
	if err != nil {
		t.Fatal(err)
	}
	err = filepath.WalkDir(filepath.Join(root, "docs"), func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".md" {
			found = append(found, path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return found
}

// prose returns a page without its code blocks, in which a comment would look like a heading.
func prose(t *testing.T, page string) string {
	t.Helper()
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	return fencedCode.ReplaceAllString(string(text), "")
}

// links returns the targets of a page's links that are inside the repository.
func links(t *testing.T, page string) (targets []string) {
	t.Helper()
	for _, match := range link.FindAllStringSubmatch(inlineCode.ReplaceAllString(prose(t, page), ""), -1) {
		if !strings.Contains(match[1], "://") {
			targets = append(targets, match[1])
		}
	}
	return targets
}

// anchors returns the anchors that GitHub gives a page's headings.
func anchors(t *testing.T, page string) (found []string) {
	t.Helper()
	for _, match := range heading.FindAllStringSubmatch(prose(t, page), -1) {
		found = append(found, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return found
}

func resolve(page, target string) (file, anchor string) {
	path, anchor, _ := strings.Cut(target, "#")
	if path == "" {
		return page, anchor
	}
	return filepath.Join(filepath.Dir(page), path), anchor
}
