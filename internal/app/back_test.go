package app_test

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"

	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
)

func TestSigningInAgainLeadsToAPageAndNotToAFormsAddress(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t), `base_url: https://gate.example.com`)
	c := pagetest.Anonymous(t, s)
	for from, want := range map[string]string{
		s.URL + "/inbox?view=decided":       "/inbox?view=decided",
		s.URL + "/account/tokens":           "/account",
		s.URL + "/stops/lift":               "/stops",
		s.URL + "/admin/user/roles":         "/admin/user",
		s.URL + "/admin/users":              "/admin",
		s.URL + "/calls/call_1/approve?x=y": "/calls/call_1",
		"https://gate.example.com/stops":    "/stops",
		"https://elsewhere.example/stops":   "",
		s.URL + "/logout":                   "",
		s.URL:                               "",
	} {
		r := c.Request(http.MethodPost, "/stops", url.Values{})
		r.Header.Set("Referer", from)
		to, err := url.Parse(c.Do(r).Location)
		assert.NoError(t, err)
		assert.Equal(t, "/login", to.Path, from)
		assert.Equal(t, want, to.Query().Get("next"), from)
	}
}

func TestSigningInToSomebodyElsesPageLeadsHome(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	chat := pagetest.PageOfChat(s.Say("customer", "", "Hello."))
	email := s.WithPassword("manager")
	for _, next := range []string{chat, "/admin", "/account/tokens"} {
		c := pagetest.Anonymous(t, s)
		page := c.Post("/login", "email", email, "password", apptest.Password, "next", next)
		for page.Status == http.StatusSeeOther {
			page = c.Follow(page)
		}
		assert.Equal(t, http.StatusOK, page.Status, next)
		assert.Contains(t, page.Text(), "so this is your main page", next)
		assert.GreaterOrEqual(t, c.Get(next).Status, http.StatusForbidden, "asked for again, %s is refused", next)
	}
}
