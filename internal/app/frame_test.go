package app_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
)

func TestHomeLeadsToTheMainPage(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	for name, want := range map[string]string{"customer": "/chat", "manager": "/inbox", "admin": "/admin"} {
		assert.Equal(t, want, pagetest.SignedIn(t, s, name).Get("/").Location, name)
	}
	manager := pagetest.SignedIn(t, s, "manager")
	page := manager.Follow(manager.Post("/stops", "target", "tool:issue_refund", "reason", "Checking"))
	assert.Equal(t, http.StatusOK, page.Status)
	assert.Equal(t, "/login", pagetest.Anonymous(t, s).Get("/").Location)
}
