package api

import (
	"net/http"
	"slices"
	"strings"

	"countersign/internal/approval"
)

const allowOrigin = "Access-Control-Allow-Origin"

// forBrowsers lets the pages of an origin that any agent lists call the API. It never
// allows credentials, since the API knows its callers by their tokens alone.
func (a api) forBrowsers(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.URL.Path, Prefix+"/") {
			next.ServeHTTP(w, r)
			return
		}
		h, origin := w.Header(), r.Header.Get("Origin")
		h.Add("Vary", "Origin")
		if origin == "" || !a.anyAgentLists(origin) {
			next.ServeHTTP(w, r)
			return
		}
		h.Set(allowOrigin, origin)
		if r.Method != http.MethodOptions || r.Header.Get("Access-Control-Request-Method") == "" {
			h.Set("Access-Control-Expose-Headers", "Location, Retry-After, X-Request-Id")
			next.ServeHTTP(w, r)
			return
		}
		h.Set("Access-Control-Allow-Methods", "GET, POST")
		h.Set("Access-Control-Allow-Headers", "Authorization, Content-Type, Idempotency-Key, Last-Event-ID")
		h.Set("Access-Control-Max-Age", "600")
		w.WriteHeader(http.StatusNoContent)
	})
}

func (a api) anyAgentLists(origin string) bool {
	for _, agent := range a.Policy.Snapshot().Config.Agents {
		if slices.Contains(agent.Embed.Origins, origin) {
			return true
		}
	}
	return false
}

// checkOrigin refuses a chat session's token from a site that only another agent lists.
// Its preflight carried no token, so it could not be told apart.
func (a api) checkOrigin(r *request, agent string) error {
	h := r.w.Header()
	if origin := h.Get(allowOrigin); origin == "" || slices.Contains(a.Policy.Snapshot().Agent(agent).Embed.Origins, origin) {
		return nil
	}
	h.Del(allowOrigin)
	h.Del("Access-Control-Expose-Headers")
	return approval.Errorf(approval.Forbidden, "This site is not among the embed.origins of the agent %q.", agent)
}
