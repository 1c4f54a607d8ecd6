package app_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
)

func TestPagesAndOpenStreamsFollowAReload(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	s.Propose("customer", "issue_refund", apptest.RefundOf("5000"))
	manager, visitor := pagetest.SignedIn(t, s, "manager"), pagetest.Anonymous(t, s)
	stream := manager.Events("/inbox/events")
	stream.Until("Issue refund")
	assert.Equal(t, http.StatusNotFound, visitor.Get("/login/sso").Status)

	_, oidc := pagetest.IdentityProvider(t)
	s.Reload(oidc, `{tools: {issue_refund: {title: Money back}}, agents: {support: {title: Help desk}}}`)
	assert.Contains(t, manager.Get("/chat").Text(), "Help desk")
	assert.Equal(t, http.StatusSeeOther, visitor.Get("/login/sso").Status)
	s.Propose("customer", "send_email", `{}`)
	assert.Contains(t, stream.Until("Send email"), "Money back", "also in the row that the browser had")
}
