// Package screenshots_test makes the manual's images from the demo. It is a
// test because the browser driver is one, and does nothing without -out.
package screenshots_test

import (
	"flag"
	"net"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"countersign/internal/apptest/browser"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
	"countersign/internal/config"
	"countersign/internal/demo"
	"countersign/internal/llm"
	"countersign/internal/llm/compatible"
)

var out = flag.String("out", "", "the folder to write the screenshots to")

func TestScreenshots(t *testing.T) {
	if *out == "" {
		t.Skip("runs only with -args -out FOLDER")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	d, err := demo.Start(t.Context(), demo.Options{
		Log: dbtest.Log(t), NewModel: func(p config.Provider) (llm.Model, error) { return compatible.New(p), nil },
	}, listener)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, d.Stop()) })

	customer := browser.New(t, d.URL)
	manager := customer.Another()
	for name, tab := range map[string]*browser.Tab{"Sample customer": customer, "Sample manager": manager} {
		tab.Open("/login")
		tab.ClickText(name)
		tab.WaitText("Sign out")
	}
	customer.ClickText("Refund 5000 on order 1001")
	customer.WaitText("Waiting for review.")

	manager.Open(browser.Eval[string](customer, `document.querySelector(".status-card a").href`))
	manager.Viewport(1280, 880) // for all the facts to show
	manager.Screenshot(filepath.Join(*out, "inbox.png"))
	manager.Viewport(375, 760)
	manager.Scheme(browser.Dark)
	manager.Screenshot(filepath.Join(*out, "phone.png"))

	manager.Type("#reason", "Only the boiler needs replacing.")
	manager.Click("#edit")
	manager.Type(`[name="arg.amount"]`, "1800")
	manager.Click("#preview")
	manager.Click("#approve")
	customer.WaitText("It succeeded.")
	customer.Wait(`!document.getElementById("working")`)
	customer.Screenshot(filepath.Join(*out, "chat.png"))

	site := customer.Another()
	site.Open(d.SiteURL)
	chat := site.Frame(d.URL)
	pagetest.PressLauncher(site)
	chat.ClickText("Refund 12000 on order 1003")
	chat.WaitText("Waiting for review")
	manager.Viewport(1280, 800)
	manager.Open(d.URL + browser.Eval[string](chat, `document.querySelector(".status-card a").pathname`))
	manager.Type("#reason", "Only the drum needs replacing.")
	manager.Click("#edit")
	manager.Type(`[name="arg.amount"]`, "3400")
	manager.Click("#preview")
	manager.Click("#approve")
	chat.WaitText("It succeeded.")
	chat.Wait(`!document.getElementById("working")`)
	site.Reload()
	site.Frame(d.URL).Wait(`document.querySelector(".status-card") && (messages.scrollTop -= 16)`)
	site.Screenshot(filepath.Join(*out, "site.png"))
}
