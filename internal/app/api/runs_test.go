package api_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/engine"
	"countersign/internal/llm/llmtest"
)

func TestPauseAndResume(t *testing.T) {
	s := apptest.New(t, dbtest.SQLite(t))
	s.Model.Script(llmtest.Step{Calls: []llmtest.Call{apptest.Refund("5000")}})
	run, err := s.Client("customer").Waiting().Send(t.Context(), apptest.NewRun{Agent: "support", Message: "Refund A1."})
	require.NoError(t, err)
	require.Equal(t, approval.RunPaused, run.Status)
	next, err := s.Client("manager").Waiting().Resume(t.Context(), run.ID, map[string]engine.Decision{"*": apptest.Approve()})
	require.NoError(t, err)
	assert.Equal(t, approval.RunCompleted, next.Status)
	assert.Equal(t, []string{apptest.RefundOf("5000")}, s.Shop.Bodies())
}
