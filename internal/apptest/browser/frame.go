package browser

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/target"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
)

// WithoutThirdPartyCookies is an option of New that turns on the setting of that name.
func WithoutThirdPartyCookies(t testing.TB) chromedp.ExecAllocatorOption {
	t.Helper()
	dir, err := os.MkdirTemp("", "chromium-") //nolint:usetesting // TempDir fails the test if a helper process of Chromium is still writing
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	require.NoError(t, os.Mkdir(filepath.Join(dir, "Default"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "Default", "Preferences"), []byte(`{"profile": {"cookie_controls_mode": 1}}`), 0o600))
	return chromedp.UserDataDir(dir)
}

// Frame returns the page's frame from another site, as a tab of its own. After the page has loaded again it is another.
func (b *Tab) Frame(urlPrefix string) *Tab {
	b.t.Helper()
	b.Wait(`true`)
	page := chromedp.FromContext(b.ctx).Target.TargetID
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		targets, err := chromedp.Targets(b.ctx)
		require.NoError(b.t, err)
		for _, info := range targets {
			if info.Type == "iframe" && target.ID(info.ParentFrameID) == page && strings.HasPrefix(info.URL, urlPrefix) {
				ctx, cancel := chromedp.NewContext(b.ctx, chromedp.WithTargetID(info.TargetID))
				frame := &Tab{t: b.t, browser: b.browser, ctx: ctx, base: b.base}
				frame.watch(cancel)
				return frame
			}
		}
	}
	b.t.Fatalf("%s never had a frame at %s", b.Path(), urlPrefix)
	return nil
}

// ClickInside clicks an element in the shadow tree of another.
func (b *Tab) ClickInside(host, selector string) {
	b.t.Helper()
	inside := script(`document.querySelector(%s)?.shadowRoot.querySelector(%s)`, host, selector)
	b.Wait(inside + `?.checkVisibility()`)
	b.ClickAt(Eval[[2]float64](b, `(box => [box.x + box.width / 2, box.y + box.height / 2])(`+inside+`.getBoundingClientRect())`))
}
