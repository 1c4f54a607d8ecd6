package browser

import (
	"os"
	"path/filepath"
	"time"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
)

// Download returns the file that start makes the browser save.
func (b *Tab) Download(start func()) string {
	b.t.Helper()
	dir, window := b.t.TempDir(), chromedp.FromContext(b.ctx)
	_, err := cdp.Call(b.ctx, window.Browser, cdpbrowser.SetDownloadBehavior, cdpbrowser.SetDownloadBehaviorParams{
		Behavior: cdpbrowser.SetDownloadBehaviorBehaviorAllow, BrowserContextID: window.BrowserContextID, DownloadPath: dir,
	})
	require.NoError(b.t, err)
	start()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		files, err := os.ReadDir(dir)
		require.NoError(b.t, err)
		// A file has another name until it is whole.
		if len(files) == 1 && files[0].Name()[0] != '.' && filepath.Ext(files[0].Name()) != ".crdownload" {
			content, err := os.ReadFile(filepath.Join(dir, files[0].Name()))
			require.NoError(b.t, err)
			return string(content)
		}
	}
	b.t.Fatal("nothing was downloaded")
	return ""
}
