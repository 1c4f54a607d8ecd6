package pagetest

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"countersign/internal/apptest"
	"countersign/internal/apptest/browser"
)

// WindowOf starts Chromium on a page, signed in as the user.
func WindowOf(t *testing.T, s *apptest.Stack, name, path string) *browser.Tab {
	t.Helper()
	return VisitAs(t, s, browser.New(t, s.URL), name, path)
}

// VisitAs opens a page in the tab, signed in as the user.
func VisitAs(t *testing.T, s *apptest.Stack, tab *browser.Tab, name, path string) *browser.Tab {
	t.Helper()
	tab.SetCookie(SessionOf(t, s, name))
	tab.Open(path)
	return tab
}

// Inspect checks a page at both widths, and saves its pictures if SCREENSHOTS names a folder.
func Inspect(tab *browser.Tab, name, words string) {
	tab.WaitText(words)
	for _, width := range []int64{375, 1280} {
		tab.Viewport(width, 1600)
		tab.FitsWidth()
		if dir := os.Getenv("SCREENSHOTS"); dir != "" {
			tab.Screenshot(filepath.Join(dir, fmt.Sprintf("%s-%d.png", name, width)))
		}
	}
	tab.Axe()
}
