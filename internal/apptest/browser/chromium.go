package browser

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
)

// unusedFeatures starts with chromedp's own list. The rest load Chromium's address bar as a page, and
// keep a process ready, for each window. That takes more time than the pages under test.
const unusedFeatures = "Translate,BlinkGenPropertyTrees," +
	"WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,InitialWebUI,WebUIReloadButton,PreloadTopChromeWebUI,SpareRendererForSitePerProcess"

// chromium is a running browser.
type chromium struct {
	ctx  context.Context
	stop func()
}

// idle holds those that tests have finished with, since starting one takes seconds. A test's
// windows have a profile of their own, so it finds nothing of an earlier one's.
var idle struct {
	sync.Mutex
	browsers []chromium
}

// Close stops the idle browsers. Give it to dbtest.Main.
func Close() error {
	for c, ok := takeIdle(); ok; c, ok = takeIdle() {
		c.stop()
	}
	return nil
}

func takeIdle() (c chromium, ok bool) {
	idle.Lock()
	defer idle.Unlock()
	if ok = len(idle.browsers) > 0; ok {
		c, idle.browsers = idle.browsers[0], idle.browsers[1:]
	}
	return c, ok
}

// borrow returns a browser until the test ends. One with options of its own, or in which a test failed, is not used again.
func borrow(t testing.TB, more []chromedp.ExecAllocatorOption) context.Context {
	t.Helper()
	var c chromium
	var found bool
	if len(more) == 0 {
		c, found = takeIdle()
	}
	if !found {
		c = start(t, more)
	}
	t.Cleanup(func() {
		if len(more) > 0 || t.Failed() {
			c.stop()
			return
		}
		idle.Lock()
		defer idle.Unlock()
		idle.browsers = append(idle.browsers, c)
	})
	return c.ctx
}

func start(t testing.TB, more []chromedp.ExecAllocatorOption) chromium {
	t.Helper()
	options := slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(find(t)), chromedp.DisableGPU, chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-features", unusedFeatures),
		chromedp.Flag("hide-scrollbars", true), chromedp.Flag("lang", "en-US"),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"),
	}, more)
	allocator, release := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, cancel := chromedp.NewContext(allocator)
	c := chromium{ctx, func() { cancel(); release() }}
	err := chromedp.Do(ctx)
	if err != nil {
		c.stop()
	}
	require.NoError(t, err, "start Chromium")
	return c
}

func find(t testing.TB) string {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	const missing = "this test needs chromium on the PATH"
	if os.Getenv("CI") == "true" {
		t.Fatal(missing)
	}
	t.Skip(missing)
	return ""
}
