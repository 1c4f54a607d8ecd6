package audit_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/pagetest"
)

func TestBrowserTheSealListsItsKeys(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	for range 2 {
		_, err := s.Audit.Rotate(t.Context(), "")
		require.NoError(t, err)
	}
	tab := pagetest.WindowOf(t, s, "auditor", "/audit/seal")
	assert.Regexp(t, `(?s)In use since \d.*Replaced \d.*In use from \d.*Replaced \d.*first key`, tab.Text("main"))
	tab.Axe()
	tab.Viewport(375, 800)
	tab.FitsWidth()
}
