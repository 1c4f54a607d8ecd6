package audit_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/audit"
	"countersign/internal/audit/proof"
)

// The first release made this pack, from the calls of newHistory.
func TestAPackOfTheFirstReleaseStillVerifies(t *testing.T) {
	t.Parallel()
	trust := proof.Trust{Key: "countersign+5eaaa9e6+AcvuikUvPs069gODQ7zKRd1tjcxoOERO+ql2FlyyFFJ8"}
	pack, err := os.ReadFile("testdata/pack-v1.zip")
	require.NoError(t, err)
	report, err := verifyPack(t.Context(), pack, trust)
	require.NoError(t, err)
	assert.Equal(t, 1, report.Manifest.Version)

	changed := unzip(t, pack)
	changed.replace("no such mailbox", "no such mailboy", proof.SheetFile)
	_, err = verifyPack(t.Context(), changed.zip(t), trust)
	assert.ErrorContains(t, err, "decisions.csv: the row of call")
}

func TestExportsOfAcceptedAndCorrectedCalls(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		s := apptest.New(t, db, apptest.Payments)
		ctx, end := t.Context(), s.ServePayments()
		refund := func(name, charge string) string {
			return s.Answered(s.Propose(name, "refund_charge", `{"charge":"`+charge+`","amount":5000}`).ID).ID
		}
		correct := func(id string) {
			_, err := s.Engine.Settle(ctx, s.Actor("manager2"), id, apptest.Found(approval.Succeeded, "Seen."))
			require.NoError(t, err)
			_, err = s.Engine.Correct(ctx, s.Actor("manager"), id, apptest.Found(approval.Failed, "Sent back."))
			require.NoError(t, err)
		}
		refund("customer", "jpy-1")
		corrected, overruled := refund("customer", "eur-1"), refund("customer2", "eur-2")
		correct(corrected)
		correct(overruled)
		end(overruled, "succeeded")
		_, err := s.Audit.Erase(ctx, apptest.Email("customer2"))
		require.NoError(t, err)

		text := export(t, s.Audit, audit.CSV, audit.Filter{})
		assert.Contains(t, string(text), ",settled_by,result,corrected_by,finding_reasons,finding_notes,verdict,")
		var got []string
		for _, row := range rowsOf(t, text) {
			got = append(got, fmt.Sprintf("%s|%s|%s|%t|%s", row["amount"], row["currency"], row["outcome"], row["finished_at"] != "", row["corrected_by"]))
		}
		assert.Equal(t, []string{"5000|JPY|accepted|false|", "50.00|EUR|failed|true|manager@example.com", "||succeeded|true|"}, got)
		_, err = verifyPack(ctx, export(t, s.Audit, audit.Pack, audit.Filter{}), proof.Trust{Key: s.Audit.PublicKey()})
		assert.NoError(t, err)

		found, err := s.Audit.Exceptions(ctx, s.Actor("auditor"), audit.Corrected, audit.Query{})
		require.NoError(t, err)
		require.Len(t, found.Calls, 1)
		assert.Equal(t, corrected, found.Calls[0].ID)
	})
}

func TestThresholdsFollowTheCurrency(t *testing.T) {
	t.Parallel()
	s := apptest.New(t, dbtest.SQLite(t), apptest.Payments)
	for _, c := range []struct{ tool, when, want string }{
		{"refund_charge", `amount > 100`, "100 []"},
		{"refund_charge", `currency == "EUR" && amount > 100 || "JPY" == currency && 900 <= args.amount`, "100 EUR[]; 900 JPY[]"},
		{"refund_charge", `!(currency in ["EUR", "USD"]) || total > 100.5`, "100.5 EUR[]; 100.5 USD[]"},
		{"refund_charge", `amount > (currency != "JPY" ? 100 : 900)`, "900 JPY[]; 100 [JPY]"},
		{"refund_charge", `amount > {"EUR": 100, "JPY": 900}[currency]`, "100 EUR[]; 900 JPY[]"},
		{"refund_charge", `amount > {"JPY": 900}[?currency].orValue(100)`, "900 JPY[]; 100 [JPY]"},
		{"refund_charge", `facts.amount > 100 || amount > facts.left || count > 3`, ""},
		{"refund_charge", `args.amount > 50 * 100`, "5000 []"},
		{"refund_charge", `amount + 10 > 50 || 20 + total > 50 || amount - 10 > int(0.5 * 100)`, "40 []; 30 []; 60 []"},
		{"refund_charge", `total - amount > 50 || amount + facts.left > 50 || 100 - amount > 2`, ""},
		{"refund_charge", `(2 + 3) * 10 - 0.5 < amount || total >= 1000 / 8`, "49.5 []; 125 []"},
		{"refund_charge", `args.amount / 100 > 50 || 2 * amount > 50 || total * 0.5 > 50`, "5000 []; 25 []; 100 []"},
		{"refund_charge", `amount > {"JPY": 9 * 100}[?currency].orValue(50 * 2)`, "900 JPY[]; 100 [JPY]"},
		{"refund_charge", `amount > 50 * facts.left || amount * count > 50 || 100 / amount > 2 || amount > 1 / 0`, ""},
		{"credit_order", `double(args.input.transactions[0].amount) > 100.0`, "100 []"},
		{"credit_order", `currency == "EUR" ? amount > 100 : amount > 900`, "100 []"},
	} {
		s.Reload(fmt.Sprintf(`rules: [{name: r, tools: [%s], total: {per: requester.id, within: 1h}, when: '%s', then: review}]`, c.tool, c.when))
		var got []string
		found, err := s.Audit.Exceptions(t.Context(), s.Actor("auditor"), audit.JustUnder, audit.Query{})
		require.NoError(t, err)
		for _, b := range found.Bands {
			if !b.Former {
				got = append(got, fmt.Sprintf("%s %s%v", b.High, b.Currency, b.Except))
			}
		}
		assert.Equal(t, c.want, strings.Join(got, "; "), c.when)
	}
}

func TestExceptionsByCurrencyAndPath(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		s := apptest.New(t, db, apptest.Payments)
		s.ServePayments()
		listed := func(kind audit.Exception) (amounts []string) {
			found, err := s.Audit.Exceptions(t.Context(), s.Actor("auditor"), kind, audit.Query{})
			require.NoError(t, err)
			for _, c := range found.Calls {
				amounts = append(amounts, string(c.Amount)+" "+c.Currency)
			}
			return amounts
		}
		for charge, amount := range map[string]int{"jpy-1": 29000, "jpy-2": 19000, "eur-1": 19500, "eur-2": 500} {
			s.Propose("customer", "refund_charge", fmt.Sprintf(`{"charge":%q,"amount":%d}`, charge, amount))
		}
		assert.ElementsMatch(t, []string{"29000 JPY", "19500 EUR"}, listed(audit.JustUnder))

		for _, amount := range []string{"9.00", "100.00"} {
			s.Decide("manager", s.Propose("customer", "credit_order", apptest.CreditOf("20.00")).ID, apptest.Edit(apptest.CreditOf(amount)))
		}
		s.Decide("manager", s.Propose("customer", "refund_charge", `{"charge":"jpy-3","amount":50000}`).ID, apptest.Edit(`{"charge":"jpy-3","amount":40000}`))
		assert.Equal(t, []string{"100.00 EUR"}, listed(audit.EditedUp))
	})
}
