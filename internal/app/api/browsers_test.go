package api_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"countersign/internal/apptest"
)

const (
	shopSite, salesSite = "https://shop.example.com", "https://sales.example.com"

	twoSites = `
agents:
  support: {embed: {origins: [` + shopSite + `]}}
  sales: {models: [main/scripted], embed: {origins: [` + salesSite + `]}}`
)

func preflight(origin string) http.Header {
	return http.Header{"Origin": {origin}, "Access-Control-Request-Method": {"POST"}, "Access-Control-Request-Headers": {"authorization"}}
}

func from(origin string, c apptest.Client) http.Header {
	return http.Header{"Origin": {origin}, "Authorization": {"Bearer " + c.Token}}
}

// granted returns a reply's CORS headers, without what their names share.
func granted(reply apptest.Reply) map[string]string {
	found := map[string]string{}
	for name := range reply.Header {
		if short, isOurs := strings.CutPrefix(name, "Access-Control-"); isOurs {
			found[short] = reply.Header.Get(name)
		}
	}
	return found
}

func TestAListedOriginCallsTheAPI(t *testing.T) {
	d := newDoor(t, twoSites)
	reply := d.send(t, "OPTIONS /api/v1/runs", preflight(shopSite), "")
	assert.Equal(t, http.StatusNoContent, reply.Status)
	assert.Equal(t, map[string]string{
		"Allow-Origin": shopSite, "Allow-Methods": "GET, POST", "Max-Age": "600",
		"Allow-Headers": "Authorization, Content-Type, Idempotency-Key, Last-Event-ID",
	}, granted(reply))

	guest := d.guest("u1")
	events := "/api/v1/conversations/" + ok(guest.Send(t.Context(), hello()))(t).ConversationID + "/events"
	for _, tc := range []struct {
		request string
		client  apptest.Client
		status  int
	}{
		{"POST /api/v1/runs", guest, 201},
		{"HEAD " + events, guest, 200},
		{"GET /api/v1/calls", d.as("app"), 200},
		{"POST /api/v1/runs", apptest.Client{Token: "cs_chat_ended"}, 401},
		{"POST /api/v1/calls", guest, 403},
		{"GET /api/v1/nothing", guest, 404},
		{"DELETE /api/v1/runs", guest, 405},
	} {
		reply := d.send(t, tc.request, from(shopSite, tc.client), `{"message":"Hello."}`)
		assert.Equal(t, tc.status, reply.Status, tc.request)
		assert.Equal(t, map[string]string{"Allow-Origin": shopSite, "Expose-Headers": "Location, Retry-After, X-Request-Id"}, granted(reply))
		assert.Equal(t, "Origin", reply.Header.Get("Vary"))
	}

	for _, path := range []string{"/api/v2/runs", "/mcp/billing", "/login", "/healthz"} {
		assert.Empty(t, granted(d.send(t, "OPTIONS "+path, preflight(shopSite), "")), path)
		assert.Empty(t, granted(d.send(t, "GET "+path, from(shopSite, guest), "")), path)
	}
}

func TestNoOtherOriginCanReadAnAnswer(t *testing.T) {
	d := newDoor(t, twoSites)
	guest := d.guest("u1")
	asReleased := func(origin string) {
		reply := d.send(t, "OPTIONS /api/v1/runs", preflight(origin), "")
		assert.Equal(t, http.StatusMethodNotAllowed, reply.Status, origin)
		assert.Empty(t, granted(reply), origin)
		reply = d.send(t, "GET /api/v1/calls", from(origin, guest), "")
		assert.Equal(t, http.StatusOK, reply.Status, origin)
		assert.Empty(t, granted(reply), origin)
	}
	for _, origin := range []string{"", "null", "http://shop.example.com", shopSite + ":8443", shopSite + ".example.org", "https://example.com"} {
		asReleased(origin)
	}

	reply := d.send(t, "POST /api/v1/runs", from(salesSite, guest), `{"message":"Hello."}`)
	assert.Contains(t, bodyOf[apptest.Problem](t, http.StatusForbidden, reply).Detail, "embed.origins")
	assert.Empty(t, granted(reply))
	assert.Empty(t, listOf(t, guest, "").Conversations)

	d.Reload(`agents: {support: {embed: {origins: [` + salesSite + `]}}}`)
	asReleased(shopSite)
	assert.Equal(t, salesSite, granted(d.send(t, "GET /api/v1/calls", from(salesSite, guest), ""))["Allow-Origin"])
}
