package main

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/apptest/program"
)

// folder is where someone runs commands: it has their configuration and data.
type folder struct {
	t   *testing.T
	dir string
}

func (f folder) config() string { return filepath.Join(f.dir, "countersign.yaml") }

func (f folder) try(stdin string, args ...string) printed {
	return typed(f.t, stdin, append(args, "--config", f.config(), "--data", f.dir)...)
}

func (f folder) must(args ...string) string {
	f.t.Helper()
	got := f.try("", args...)
	require.Zero(f.t, got.status, got.stderr)
	return got.stdout
}

func initialized(t *testing.T) folder {
	f := folder{t, t.TempDir()}
	f.must("init")
	return f
}

func TestExitStatuses(t *testing.T) {
	t.Parallel()
	f, empty := initialized(t), folder{t, t.TempDir()}
	for _, tc := range []struct {
		in     folder
		line   string
		status int
		says   string
	}{
		{f, "version", 0, "countersign "},
		{f, "check", 0, "is valid"},
		{f, "serve --help", 0, "--metrics-listen"},
		{f, "frobnicate", exitUsage, "frobnicate"},
		{f, "user add ann@example.com", exitUsage, "--role"},
		{f, "token create ann@example.com --expires soon", exitUsage, "90d"},
		{f, "init", exitFailure, "already exists"},
		{f, "user add ann@example.com --role wizard", exitFailure, "wizard"},
		{f, "token create nobody@example.com", exitFailure, "nobody@example.com"},
		{f, "explain drop_tables {}", exitFailure, "drop_tables"},
		{f, "explain issue_refund {}", exitFailure, "invalid"},
		{f, "user list --database mysql://root:hunter2@127.0.0.1", exitFailure, "postgres://"},
		{f, "explain issue_refund {} --facts [1]", exitUsage, "JSON object"},
		{f, "test missing.yaml", exitFailure, "missing.yaml"},
		{empty, "restored", exitFailure, "--data"},
		{empty, "serve", exitFailure, "countersign init"},
		{empty, "backup " + filepath.Join(empty.dir, "copy.db"), exitFailure, "--data"},
	} {
		got := tc.in.try("", strings.Fields(tc.line)...)
		assert.Equal(t, tc.status, got.status, tc.line)
		assert.Contains(t, got.stdout+got.stderr, tc.says, tc.line)
		assert.NotContains(t, got.stderr, "hunter2")
	}
}

func TestCheckNamesEveryProblemAndWarns(t *testing.T) {
	t.Parallel()
	f := folder{t, t.TempDir()}
	const tool = "tools:\n  pay: {parameters: {type: object}, external: true}\nagents: {billing: {tools: [pay]}}\nrules:\n"
	require.NoError(t, os.WriteFile(f.config(), []byte(tool+"  - {name: a, tools: [pay], then: alow}\n  - {name: b, tools: [pay], when: 'args.', then: block}\n"), 0o600))
	got := f.try("", "check")
	assert.Equal(t, exitFailure, got.status)
	assert.Regexp(t, `(?s)2 problems.*line 5.*alow.*line 6`, got.stderr)

	require.NoError(t, os.WriteFile(f.config(), []byte(tool+"  - {name: a, tools: [pay], then: review}\n  - {name: b, tools: [pay, 'x*'], then: block}\n  - {name: c, tools: [pay], then: allow}\n"), 0o600))
	warnings := f.must("check")
	for _, warning := range []string{`x\*`, `line 7.*never`, `no role`} {
		assert.Regexp(t, "warning: .*"+warning, warnings)
	}
	strict := f.try("", "check", "--strict")
	assert.Equal(t, []any{exitFailure, warnings}, []any{strict.status, strict.stdout})
	initialized(t).must("check", "--strict")
}

func TestCheckWarnsOfAShortWebhookSecret(t *testing.T) {
	t.Parallel()
	f := folder{t, t.TempDir()}
	const rest = `
tools: {pay: {parameters: {type: object}, external: true}}
agents: {billing: {tools: [pay]}}
roles: {manager: {use: [billing], approve: [{tools: [pay]}]}}
`
	withKeyOf := func(bytes int) string {
		key := base64.StdEncoding.EncodeToString([]byte(strings.Repeat("k", bytes)))
		require.NoError(t, os.WriteFile(f.config(), []byte("notify:\n  webhooks:\n    - {url: 'http://a.test', secret: whsec_"+key+"}\n"+rest), 0o600))
		return key
	}
	key := withKeyOf(23)
	said := f.must("check")
	assert.Contains(t, said, "warning: line 3: notify.webhooks.0.secret: is shorter than 24 bytes")
	assert.NotContains(t, said, key)
	assert.Equal(t, exitFailure, f.try("", "check", "--strict").status)
	withKeyOf(24)
	f.must("check", "--strict")

	require.NoError(t, os.WriteFile(f.config(), []byte("notify: {slack: {webhook_urls: {eu: 'http://a.test'}}}"), 0o600))
	assert.Contains(t, f.must("check"), "notify.slack.webhook_urls: gets no posts")
}

func TestExplain(t *testing.T) {
	t.Parallel()
	f := initialized(t)
	assert.Regexp(t, `(?s)review.*large-refund.*Decided by: +manager`, f.must("explain", "issue_refund", `{"order": "1", "amount": 2000.01}`))
	assert.Regexp(t, `(?s)allow.*routine`, f.must("explain", "issue_refund", `{"order": "1", "amount": 2000}`))
}

func TestUsersAndTokens(t *testing.T) {
	t.Parallel()
	f := initialized(t)
	added := f.try("\uFEFF"+apptest.Password+"\r\n", "user", "add", " Ann@Example.com", "--role", "manager", "--role", "auditor", "--password-stdin")
	require.Zero(t, added.status, added.stderr)
	assert.Equal(t, exitFailure, f.try("", "user", "add", "ANN@example.com", "--role", "admin").status)
	assert.Equal(t, "customer\n", f.must("user", "roles", "ann@example.com", "--role", "customer"))
	f.must("user", "disable", "ann@example.com")
	assert.Regexp(t, `ann@example.com +customer +disabled`, f.must("user", "list"))
	f.must("user", "enable", "ann@example.com")

	token := f.must("token", "create", "ann@example.com", "--scope", "decide", "--expires", "90d")
	assert.Regexp(t, `^\S+\n$`, token)
	listed := f.must("token", "list")
	assert.NotContains(t, listed, strings.TrimSpace(token))
	id := strings.Fields(strings.Split(listed, "\n")[1])[0]
	f.must("token", "revoke", id)
	assert.NotContains(t, f.must("token", "list"), id)
}

func TestReplayReportsWhatADraftWouldChange(t *testing.T) {
	t.Parallel()
	in := install(t, dbtest.SQLite(t))
	held := in.pause(in.serve(""), apptest.Refund("150"), apptest.Refund("5000")).Calls[1]
	require.NoError(t, in.site.Configure(in.ConfigText(`rules: [{name: all, tools: ["*"], then: allow}]`)))
	report, err := in.site.Run("replay")
	require.NoError(t, err)
	assert.Regexp(t, `(?s)^1 of 2 calls.*`+held.ID+`.*review \(large\) +allow \(all\)$`, report)
	assert.Len(t, in.Shop.Ledger(), 1)
}

func TestMetricsAndLogsKeepArgumentsOut(t *testing.T) {
	t.Parallel()
	in := install(t, dbtest.SQLite(t), "{providers: {main: {prices: {scripted: {input: 1000, output: 2000}}}}, agents: {support: {budget: {daily: 5}}}}")
	metrics, err := program.FreeAddr()
	require.NoError(t, err)
	var log strings.Builder
	in.site.Log, in.Env["COUNTERSIGN_METRICS_LISTEN"], in.Env["COUNTERSIGN_LOG_LEVEL"] = &log, metrics, "debug"
	server := in.serve("")
	in.Shop.Handle("issue_refund", apptest.Drop)
	run := in.pause(server, apptest.Refund("1234.56"), apptest.Refund("9876.54"))

	res, err := http.Get("http://" + metrics + "/metrics")
	require.NoError(t, err)
	defer res.Body.Close()
	text, err := io.ReadAll(res.Body)
	require.NoError(t, err)
	assert.Contains(t, string(text), "\ncountersign_pending_calls 1\n")
	assert.Contains(t, string(text), "\ncountersign_unknown_outcomes 1\n")
	assert.Contains(t, string(text), "\ncountersign_accepted_calls 0\n")
	assert.Contains(t, string(text), `countersign_model_cost_total{agent="support"} 0.02`+"\n")
	assert.Contains(t, string(text), `countersign_model_cost_today{agent="support"} `)
	assert.Contains(t, string(text), `countersign_model_daily_budget{agent="support"} 5`+"\n")
	assert.Regexp(t, `\ncountersign_oldest_pending_call_age_seconds [0-9.]*[1-9]`, string(text))

	require.NoError(t, server.Terminate())
	assert.Contains(t, log.String(), "call="+run.Calls[0].ID+" run="+run.ID)
	for _, private := range []string{"1234.56", "9876.54", "test-key", in.tokens["customer"]} {
		assert.NotContains(t, log.String(), private)
	}
}

func TestCheckWarnsOfMoreToolsThanProvidersTake(t *testing.T) {
	t.Parallel()
	text := "providers: {p: {kind: openai}}\nagents: {many: {models: p/m, tools: [t*]}, few: {models: p/m, tools: [t1*]}, outside: {tools: [t*]}}\ntools:\n"
	for i := range 129 {
		text += fmt.Sprintf("  t%d: {http: {url: 'http://127.0.0.1/'}}\n", i)
	}
	path := filepath.Join(t.TempDir(), "countersign.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	got := typed(t, "", "check", "--config", path)
	assert.Zero(t, got.status, got.stderr)
	assert.Contains(t, got.stdout, "warning: line 2: agents.many.tools: has 129 tools")
	assert.Equal(t, 1, strings.Count(got.stdout, "more than 128"))
}
