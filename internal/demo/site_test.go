package demo_test

import (
	"net/url"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/apptest/browser"
	"countersign/internal/apptest/pagetest"
)

func TestFromTheShopsOwnSiteThroughAnEditToTheCustomersCard(t *testing.T) {
	t.Parallel()
	site := browser.New(t, "", browser.WithoutThirdPartyCookies(t))
	d := start(t)
	shopURL, err := url.Parse(d.SiteURL)
	require.NoError(t, err)
	require.NotContains(t, d.URL, shopURL.Hostname(), "the shop is another site")

	site.Open(d.SiteURL)
	site.Axe()
	chat := site.Frame(d.URL)
	require.Empty(t, browser.Eval[string](chat, `document.cookie = "a=b; SameSite=None; Secure", document.cookie`), "third-party cookies are off")
	pagetest.PressLauncher(site)
	pagetest.InspectFrame(site, chat, "site-welcome", "Hello! What can we do for you?")
	site.Axe()
	chat.Type("#message", "Refund 5000 on order 1001")
	chat.Press(kb.Enter)
	pagetest.InspectFrame(site, chat, "site-waiting", "Waiting for review.")

	manager := site.Another()
	manager.Open(d.URL + "/login")
	pagetest.Inspect(manager, "site-sign-in", "the shop’s own site")
	manager.ClickText("Sample manager")
	manager.WaitText("Sign out")
	manager.Open(d.URL + browser.Eval[string](chat, `document.querySelector(".status-card a").pathname`))
	manager.WaitText("via shop-site@example.com")
	manager.Type("#reason", "Only the boiler needs replacing.")
	manager.Type("#note", "A regular.")
	manager.Click("#edit")
	manager.Type(`[name="arg.amount"]`, "1800")
	manager.Click("#preview")
	manager.Click("#approve")

	pagetest.InspectFrame(site, chat, "site-edited", "It succeeded.")
	card := chat.Text(".status-card")
	for _, shown := range []string{"5,000", "1,800", "Approved with a change", "Only the boiler needs replacing."} {
		assert.Contains(t, card, shown)
	}
	chat.ClickText("Details")
	pagetest.InspectFrame(site, chat, "site-request", "What has happened")
	assert.NotRegexp(t, `A regular|shop-site|Inbox|Sign out`, chat.Text("body"))
	order, _ := d.Shop.Order("1001")
	assert.EqualValues(t, "1800", order.Refunded)

	site.ClickText("Help")
	site.WaitText("part of the page")
	chat = site.Frame(d.URL)
	chat.ClickText("Open the chat")
	pagetest.InspectFrame(site, chat, "site-inline", "From the record")
	site.Axe()
}
