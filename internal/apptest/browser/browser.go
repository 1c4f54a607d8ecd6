// Package browser drives the pages in a real Chromium. Every method waits for
// what it needs, and ends the test if that never comes.
package browser

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// patience is how long a step may take on a loaded machine.
const patience = 60 * time.Second

// Tab is one person's window, with their own cookies.
type Tab struct {
	t       testing.TB
	browser context.Context
	ctx     context.Context
	base    string

	tolerated []string
}

// New opens a 1280 by 800 window on the site at base, in a Chromium that no other test is using.
// Without Chromium it skips the test, or fails it under CI=true. A script error or a
// breach of the content security policy fails the test when it ends.
func New(t testing.TB, base string, more ...chromedp.ExecAllocatorOption) *Tab {
	t.Helper()
	return (&Tab{t: t, browser: borrow(t, more), base: base}).Another()
}

// Another opens a window for another person in the same Chromium.
func (b *Tab) Another() *Tab {
	b.t.Helper()
	return b.open(chromedp.NewContext(b.browser, chromedp.WithNewBrowserContext()))
}

// Beside opens a second tab for the same person.
func (b *Tab) Beside() *Tab {
	b.t.Helper()
	return b.open(chromedp.NewContext(b.ctx))
}

// Front brings the tab into sight.
func (b *Tab) Front() {
	b.t.Helper()
	call(b, page.BringToFront, cdp.Empty{})
}

func (b *Tab) open(ctx context.Context, cancel context.CancelFunc) *Tab {
	b.t.Helper()
	tab := &Tab{t: b.t, browser: b.browser, ctx: ctx, base: b.base}
	tab.watch(cancel)
	tab.Viewport(1280, 800)
	tab.Scheme(Light)
	return tab
}

// watch accepts dialogs, and fails the test when it ends if the console has had errors.
func (b *Tab) watch(cancel context.CancelFunc) {
	b.t.Helper()
	ctx := b.ctx
	require.NoError(b.t, chromedp.Do(ctx), "open a tab")
	var watchers sync.WaitGroup
	var errors []string
	messages, dialogs := chromedp.Console(ctx), chromedp.Events(ctx, page.JavascriptDialogOpening)
	watchers.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			// A refusal's status and a dropped stream are logged too, and are not faults.
			if m.IsException() || m.Type == "error" && m.Source != "network" {
				errors = append(errors, m.String())
			}
		}
	})
	watchers.Go(func() {
		for _, err := range dialogs {
			if err == nil {
				_, err = chromedp.Call(ctx, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: true})
			}
			if err != nil {
				return
			}
		}
	})
	b.t.Cleanup(func() {
		cancel()
		watchers.Wait()
		for _, words := range b.tolerated {
			errors = slices.DeleteFunc(errors, func(e string) bool { return strings.Contains(e, words) })
		}
		assert.Empty(b.t, errors, "errors in the browser's console")
	})
}

// Tolerate lets the console have errors with any of the words.
func (b *Tab) Tolerate(words ...string) { b.tolerated = words }

// Do runs chromedp's own actions.
func (b *Tab) Do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	run(b, chromedp.Steps(steps...))
}

func run[T any](b *Tab, action chromedp.Action[T]) T {
	b.t.Helper()
	result, err := try(b, action)
	require.NoError(b.t, err)
	return result
}

func try[T any](b *Tab, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	return chromedp.Run(ctx, action)
}

// Eval returns the value of a JavaScript expression, or of the promise that it makes.
func Eval[T any](b *Tab, expression string) T {
	b.t.Helper()
	return run(b, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
}

// Wait waits until a JavaScript expression is true, across page loads.
func (b *Tab) Wait(expression string) {
	b.t.Helper()
	check := chromedp.Evaluate[bool](`document.readyState === "complete" && Boolean(` + expression + `)`)
	var err error
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		var ok bool
		if ok, err = try(b, check); ok {
			return
		}
	}
	b.t.Fatalf("never true: %s\nlast error: %v\n%s shows:\n%s", expression, err, b.Path(), b.Text("body"))
}

// Open loads a path of the site, or a whole URL.
func (b *Tab) Open(path string) {
	b.t.Helper()
	if strings.HasPrefix(path, "/") {
		path = b.base + path
	}
	b.Do(chromedp.Navigate(path))
}

// Path returns the path and query of the page.
func (b *Tab) Path() string {
	b.t.Helper()
	return Eval[string](b, `location.pathname + location.search`)
}

// Text returns what can be read in the first element that the selector matches.
func (b *Tab) Text(selector string) string {
	b.t.Helper()
	return Eval[string](b, script(`document.querySelector(%s)?.innerText ?? ""`, selector))
}

// WaitText waits until the page shows the text.
func (b *Tab) WaitText(text string) {
	b.t.Helper()
	b.Wait(script(`document.body.innerText.includes(%s)`, text))
}

// WaitNoText waits until the page no longer shows the text.
func (b *Tab) WaitNoText(text string) {
	b.t.Helper()
	b.Wait(script(`!document.body.innerText.includes(%s)`, text))
}

// script puts texts into JavaScript as string literals.
func script(format string, texts ...string) string {
	literals := make([]any, len(texts))
	for i, text := range texts {
		literals[i], _ = json.Marshal(text) // a string always encodes
	}
	return fmt.Sprintf(format, literals...)
}
