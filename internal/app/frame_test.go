package app_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
)

func TestHomeLeadsToTheMainPage(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	for name, want := range map[string]string{"customer": "/chat", "manager": "/inbox", "admin": "/admin"} {
		assert.Equal(t, want, signedIn(t, s, name).get("/").Location, name)
	}
	manager := signedIn(t, s, "manager")
	page := manager.follow(manager.post("/stops", "target", "tool:issue_refund", "reason", "Checking"))
	assert.Equal(t, http.StatusOK, page.Status)
	assert.Equal(t, "/login", anonymous(t, s).get("/").Location)
}
