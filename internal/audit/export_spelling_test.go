package audit_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/audit"
	"countersign/internal/audit/proof"
)

func TestCSVKeepsTheSpellingOfNumbersAndAPackItsBytes(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t))
	reasons := []struct{ typed, csv, pack string }{
		{"1.10", "'1.10", "1.10"}, {".5", "'.5", ".5"}, {"5.", "'5.", "5."}, {"1,000", "'1,000", "1,000"},
		{"007", "'007", "'007"}, {"1042", "1042", "1042"}, {"1.5", "1.5", "1.5"}, {"4.3.2026", "4.3.2026", "4.3.2026"},
	}
	for _, r := range reasons {
		s.Decide("manager", s.Propose("customer", "issue_refund", apptest.RefundOf("5000")).ID, apptest.Reject(r.typed))
	}
	pack := export(t, s.Audit, audit.Pack, audit.Filter{})
	inCSV, inPack := rowsOf(t, export(t, s.Audit, audit.CSV, audit.Filter{})), rowsOf(t, []byte(unzip(t, pack)[proof.SheetFile]))
	for i, r := range reasons {
		assert.Subset(t, inCSV[i], map[string]string{"review_reasons": r.csv, "amount": "5000.00"})
		assert.Equal(t, r.pack, inPack[i]["review_reasons"])
	}
	_, err := verifyPack(t.Context(), pack, proof.Trust{})
	require.NoError(t, err)
}
