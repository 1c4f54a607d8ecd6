package sheet_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/account"
	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/audit/sheet"
	"countersign/internal/engine"
)

func TestMain(m *testing.M) { dbtest.Main(m) }

// awkward are texts that a spreadsheet may run, change or split.
func awkward() []string {
	return []string{
		"=1+1", "+1+1", "-1+1", "@SUM(1,2)", " =1+1", "\t=1+1", "\n=1+1", "＝1+1", `=HYPERLINK("http://127.0.0.1/","x")`, "{=1+1}", "'=1+1",
		"a,=1+1", "a;=1+1", "a\t=1+1", "a\n=1+1", `",=1+1,"`, `a","=1+1`, "a\"\n=1+1", "a\";=1+1\n\",b", `"`, `""`, `"quoted"`, `5" disk`, "it's",
		"007", "1042", "0", "9007199254740993", "123456789012345", "4111111111111111111", "1e5", "12E3", "-5", "+49301234567",
		"1.5", "1.10", "2.0", ".5", "5.", "0.0000001", "1,000", "1,5", "1.000,50", "1 000", " 42", "42 ", "(5)", "5-", "50%", "$5", "5 €", "1/2", "1 1/2",
		"2026-03-04", "2026-3-4", "2026-03-04T05:06:07", "2026-03-04 05:06", "03/04/2026", "4.3.2026", "1-2", "1-2-3", "MAR1", "Sept 2", "4 March 2026", "12:30", "5 PM",
		"TRUE", "false", "#N/A", "Grüße, Jörg", "返金", "استرداد", "😀", "٤٢", "４２", "e\u0301", "a\u00a0b", "two  spaces", "one\ntwo", "one\r\ntwo", "one\rtwo", "one\n\nthree",
		"<b>&amp;</b>", "_x0041_", "_x005F_x0041_", `C:\new`,
	}
}

// amounts gives the cell for 45000 of each currency's minor units.
func amounts() map[string]string {
	return map[string]string{"EUR": "450.00", "JPY": "45000", "KWD": "45.000"}
}

const inAnyCurrency = `
tools:
  pay:
    parameters: {type: object, properties: {amount: {type: integer}, currency: {type: string}}}
    amount: {argument: amount, currency: "{{ args.currency }}", minor_units: true}
    external: true
agents:
  billing: {tools: [send_email, pay]}
`

// awkwardLog puts each text wherever a person, a model or a tool can put one.
func awkwardLog(t *testing.T) *apptest.Stack {
	s := apptest.New(t, dbtest.SQLite(t), inAnyCurrency)
	app := s.Client("app")
	for _, text := range awkward() {
		s.Shop.Handle("send_email", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) })
		call := apptest.NewCall{Agent: "billing", Tool: "send_email", Arguments: approval.Arguments(`{"body":` + string(approval.Quote(text)) + `}`)}
		if !strings.ContainsAny(text, "\t\r\n") {
			call.OnBehalfOf = text
		}
		c, err := app.Propose(t.Context(), call)
		require.NoError(t, err, text)
		s.Comment("manager", c.ID, text)
		s.Finished(s.Decide("manager", c.ID, engine.NewReview{Action: approval.Approve, Reason: text, Note: text}).ID)
		s.Propose("customer", text, text)
		require.NoError(t, s.Engine.Stop(t.Context(), s.Actor("admin"), approval.StopTool, "close_account", text))
		require.NoError(t, s.Engine.Lift(t.Context(), s.Actor("admin"), approval.StopTool, "close_account"))
	}
	for currency := range amounts() {
		s.Propose("customer", "pay", `{"amount":45000,"currency":"`+currency+`"}`)
	}
	s.Propose("customer", "pay", `{"amount":123456789012345,"currency":"USD"}`)
	for _, email := range []string{"=1+1@example.com", "+1@example.com", "-1@example.com"} {
		require.NoError(t, s.Accounts.AddUser(t.Context(), account.CommandLine(), account.NewUser{Email: email, Roles: []string{"customer"}}))
	}
	return s
}

// csvImport splits at commas, semicolons and tabs, reads UTF-8 as US English, and evaluates formulas.
// With special numbers Calc also looks for dates, times, percentages and currencies.
func csvImport(specialNumbers bool) string {
	return fmt.Sprintf("Text - txt - csv (StarCalc):44/59/9,34,76,1,,1033,false,%t,false,false,false,0,true", specialNumbers)
}

// TestLibreOffice opens the exports in Calc. CONTRIBUTING.md says how to run it.
func TestLibreOffice(t *testing.T) {
	office := calc(os.Getenv("COUNTERSIGN_LIVE_SOFFICE"))
	if office == "" {
		t.Skip("COUNTERSIGN_LIVE_SOFFICE does not name LibreOffice's program")
	}
	s := awkwardLog(t)
	auditor := s.Client("auditor")
	export := func(format string) []byte {
		file, err := auditor.Export(t.Context(), url.Values{"format": {format}})
		require.NoError(t, err)
		return file
	}
	calls := [][]string{nil}
	for _, column := range sheet.CallColumns() {
		calls[0] = append(calls[0], column.Name)
	}
	for line := range bytes.Lines(export("jsonl")) {
		var c approval.Call
		require.NoError(t, json.Unmarshal(line, &c))
		calls = append(calls, sheet.CallRow(c))
	}
	require.Len(t, calls, 1+2*len(awkward())+len(amounts())+1)

	t.Run("the test sees a formula", func(t *testing.T) {
		rows := office.open(t, "plain.csv", []byte("=1+1,007\r\n"), csvImport(false))
		assert.Equal(t, []string{"of:=1+1", "7"}, []string{rows[0][0].Formula, rows[0][1].shown()})
	})
	t.Run("xlsx", func(t *testing.T) {
		rows := office.open(t, "calls.xlsx", export("xlsx"), "")
		compare(t, calls, rows, func(text string, got cell) bool { return got.shown() == text && got.Kind == "string" })
		assertAmounts(t, rows, true)
	})
	guarded := func(text string, got cell) bool { return got.shown() == text || got.shown() == "'"+text }
	t.Run("csv", func(t *testing.T) {
		rows := office.open(t, "calls.csv", export("csv"), csvImport(false))
		compare(t, calls, rows, guarded)
		assertAmounts(t, rows, false)
	})
	t.Run("csv with special numbers runs and moves nothing", func(t *testing.T) {
		rows := office.open(t, "calls.csv", export("csv"), csvImport(true))
		compare(t, calls, rows, func(text string, got cell) bool { return guarded(text, got) || got.Kind != "string" && got.Kind != "" })
	})
	t.Run("access", func(t *testing.T) {
		rows := office.open(t, "access.csv", export("access"), csvImport(false))
		events := [][]string{{"at", "event", "actor", "subject", "detail", "data", "event_id"}}
		for i, e := range s.Events() {
			if e.Call == nil {
				events = append(events, []string{sheet.Time(e.At), string(e.Type), e.Actor, e.Subject, e.Detail, string(e.Data), strconv.Itoa(i + 1)})
			}
		}
		compare(t, events, rows, guarded)
	})
}

// compare holds each cell against its text. The first row has the columns' names.
func compare(t *testing.T, want [][]string, got [][]cell, keeps func(text string, got cell) bool) {
	t.Helper()
	require.Equal(t, len(want), len(got), "rows")
	for i, texts := range want {
		require.LessOrEqual(t, len(got[i]), len(texts), "cells in row %d", i+1)
		row := append(got[i], make([]cell, len(texts)-len(got[i]))...)
		for j, text := range texts {
			c, column := row[j], want[0][j]
			switch {
			case c.Formula != "":
				t.Errorf("%s: %q became the formula %s", column, text, c.Formula)
			case text == "":
				assert.Empty(t, c.shown(), column)
			case i > 0 && column == "amount":
				assert.Equal(t, "float", c.Kind, text)
				assert.Equal(t, number(t, text), number(t, c.Value))
			case !keeps(oneBreak(text), c):
				t.Errorf("%s: %q became the %s %q", column, text, c.Kind, c.shown())
			}
		}
	}
}

func number(t *testing.T, text string) float64 {
	n, err := strconv.ParseFloat(text, 64)
	require.NoError(t, err)
	return n
}

// assertAmounts knows the amounts by itself, where compare has them from the code under test.
func assertAmounts(t *testing.T, rows [][]cell, withDecimals bool) {
	const amount, currency = 10, 11
	found := map[string]cell{}
	for _, row := range rows {
		found[row[currency].shown()] = row[amount]
	}
	for code, want := range amounts() {
		assert.Equal(t, number(t, want), number(t, found[code].Value), code)
		if withDecimals {
			assert.Equal(t, want, found[code].shown())
		}
	}
}
