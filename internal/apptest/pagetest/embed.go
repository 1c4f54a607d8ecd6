package pagetest

import (
	"net/http"
	"os"
	"path/filepath"
	"strconv"

	"countersign/internal/apptest/browser"
)

// Launcher is an expression for the embedded chat's button on the host page.
const Launcher = `document.querySelector("countersign-chat")?.shadowRoot.querySelector("button")`

// PressLauncher opens or closes the embedded chat.
func PressLauncher(site *browser.Tab) { site.ClickInside("countersign-chat", "button") }

// InspectFrame is Inspect for the chat in a site's page.
func InspectFrame(site, frame *browser.Tab, name, words string) {
	frame.WaitText(words)
	for _, size := range []struct {
		name          string
		width, height int64
	}{{"phone", 375, 740}, {"desktop", 1280, 800}} {
		site.Viewport(size.width, size.height)
		frame.Wait(`(innerWidth <= 375) === ` + strconv.FormatBool(size.width == 375))
		site.FitsWidth()
		frame.FitsWidth()
		if dir := os.Getenv("SCREENSHOTS"); dir != "" {
			site.Screenshot(filepath.Join(dir, name+"-"+size.name+".png"))
		}
	}
	frame.Axe()
}

// AsGuest returns a client that asks for pages as the embedded chat does.
func (c *Client) AsGuest(token string) *Client {
	guest, client := *c, *c.HTTP
	client.Transport, guest.HTTP = bearer(token), &client
	return &guest
}

type bearer string

func (token bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(r)
}
