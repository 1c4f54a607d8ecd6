package api_test

import (
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/audit"
)

func TestExport(t *testing.T) {
	d := newDoor(t)
	auditor := d.as("auditor", approval.ScopeAudit)
	call := d.Propose("customer", "issue_refund", apptest.RefundOf("5000.10"))
	d.Decide("manager", call.ID, apptest.Reject("No."))

	for _, format := range audit.Formats() {
		reply := do(t, auditor, "GET /audit/export?format="+string(format), "")
		require.Equal(t, http.StatusOK, reply.Status, "%s: %s", format, reply.Body)
		assert.Equal(t, format.ContentType(), reply.Header.Get("Content-Type"))
		assert.Equal(t, `attachment; filename="`+format.FileName(audit.Filter{})+`"`, reply.Header.Get("Content-Disposition"))
		assert.NotEmpty(t, reply.Body)
	}
	line := do(t, auditor, "GET /audit/export?format=JSONL&from=2020-01-01&agent=billing&tool=issue_refund&decision=rejected&reviewer=Manager@example.com", "")
	assert.EqualValues(t, apptest.RefundOf("5000.10"), bodyOf[approval.Call](t, http.StatusOK, line).Arguments)

	empty := do(t, auditor, "GET /audit/export?format=jsonl&to=2020-01-01", "")
	assert.Empty(t, empty.Body)
	assert.NotEmpty(t, empty.Header.Get("Content-Disposition"))

	for _, query := range []string{"", "format=pdf", "format=csv&from=01/02/2026", "format=csv&form=2026-01-01", "format=access&tool=x"} {
		reply := do(t, auditor, "GET /audit/export?"+query, "")
		assert.Equal(t, http.StatusBadRequest, reply.Status, query)
		assert.Empty(t, reply.Header.Get("Content-Disposition"))
	}
}

func TestFailedExportNeverLooksWhole(t *testing.T) {
	d := newDoor(t)
	auditor := d.as("auditor")
	d.Propose("customer", "send_email", `{"body":"`+strings.Repeat("a", 200<<10)+`"}`) // more than is buffered
	last := d.Propose("customer", "send_wire", `{}`)
	_, err := d.Database.Raw(t).Exec(`DELETE FROM audit_contents WHERE sha256 IN (SELECT content_sha256 FROM audit_events WHERE call_id = $1)`, last.ID)
	require.NoError(t, err)

	_, err = auditor.Export(t.Context(), url.Values{"format": {"jsonl"}})
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
	early := no(auditor.Export(t.Context(), url.Values{"format": {"csv"}, "tool": {"send_wire"}}))(t, approval.Conflict)
	assert.Contains(t, early, "damaged")
}

func TestFaultShowsOnlyItsRequestID(t *testing.T) {
	d := newDoor(t)
	client := d.as("customer")
	_, err := d.Database.Raw(t).Exec(`CREATE TRIGGER full BEFORE INSERT ON audit_events BEGIN SELECT RAISE(ABORT, 'disk trouble'); END`)
	require.NoError(t, err)

	reply := do(t, client, "POST /calls", `{"agent":"billing","tool":"lookup_order","arguments":{"order":"A1"}}`)
	problem := bodyOf[apptest.Problem](t, http.StatusInternalServerError, reply)
	require.NotEmpty(t, reply.Header.Get("X-Request-Id"))
	assert.Contains(t, problem.Detail, reply.Header.Get("X-Request-Id"))
	assert.NotContains(t, problem.Detail, "disk trouble")
	assert.Empty(t, ok(client.Calls(t.Context(), nil))(t).Calls)
}
