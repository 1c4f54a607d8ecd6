package config_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/config"
)

const secret = "hunter2-hunter2"

func env(name string) (string, bool) {
	value, ok := map[string]string{"SECRET": secret, "N": "7", "EMPTY": "", "LINE": "key\n", "NESTED": "${SECRET}: [x"}[name]
	return value, ok
}

func parse(t *testing.T, text string) *config.Config {
	t.Helper()
	cfg, err := config.Parse([]byte(text), env)
	require.NoError(t, err)
	return cfg
}

func TestDefaultsAreFilledIn(t *testing.T) {
	cfg := parse(t, `
providers: {p: {base_url: "http://models.test/v1"}}
mcp_servers: {files: {command: [files]}}
tools:
  t: {http: {url: "http://shop.test/"}}
  files__write: {title: Write}
rules: [{name: r, tools: [t], then: review}]
agents:
  a:
`)
	day := config.Approvals{TTL: 24 * time.Hour}
	assert.Equal(t, config.Provider{Kind: config.OpenAICompatible, BaseURL: "http://models.test/v1", Timeout: 2 * time.Minute}, cfg.Providers["p"])
	assert.Equal(t, config.Tool{
		Parameters: json.RawMessage(`{"type":"object"}`), Timeout: 30 * time.Second,
		HTTP: &config.HTTP{Method: "POST", URL: "http://shop.test/", Encoding: "json", Shown: config.Mapping{Path: "/"}, Digest: cfg.Tools["t"].HTTP.Digest},
	}, cfg.Tools["t"])
	assert.Equal(t, config.Tool{Title: "Write", Timeout: 30 * time.Second}, cfg.Tools["files__write"])
	assert.Equal(t, []config.Rule{{Name: "r", Tools: []string{"t"}, Then: "review", Approvals: 1}}, cfg.Rules)
	assert.Equal(t, config.Agent{Title: "a", MaxSteps: 10, OnNewMessage: config.Dismiss, Approvals: day}, cfg.Agents["a"])
	assert.Equal(t, config.Limits{RequestsPerMinute: 600, PendingPerRequester: 100, RunsPerRequester: 16}, cfg.Limits)
	assert.Equal(t, 45*time.Second, cfg.Gateway.Hold)
	assert.Nil(t, cfg.OIDC)
	assert.Zero(t, cfg.Notify)
	assert.Equal(t, day, parse(t, "# nothing yet\n").Approvals)
}

func TestSettingsAreReadInAnyLetterCase(t *testing.T) {
	cfg := parse(t, `
base_url: HTTPS://Gate.Example.com/
providers: {p: {kind: " Anthropic "}}
tools:
  t: {http: {method: put, encoding: FORM, url: "http://shop.test/{id}?q={q}"}, amount: {argument: n, currency: kwd, minor_units: Yes}}
rules:
  - {name: r, tools: t, agents: a, when: total > 1, total: {per: args.id, within: 1D 12h}, then: "Review ", reviewers: m, approvals: 2, ttl: Never}
agents:
  a: {models: [p/org/model], tools: [t], tool_choice: {tool: t}, on_new_message: KEEP, approvals: {ttl: 60m}}
  b: {tool_choice: None, approvals: {reject_reason: ""}}
approvals: {ttl: never, reject_reason: No.}
roles: {m: {approve: [{tools: [t], agents: [a], up_to: 9_007_199_254_740_993.10}]}}
gateway: {hold: 0s}
limits: {requests_per_minute: 0}
`)
	assert.Equal(t, "https://gate.example.com", cfg.BaseURL)
	assert.Equal(t, config.Anthropic, cfg.Providers["p"].Kind)
	request := cfg.Tools["t"].HTTP
	assert.Equal(t, []string{"PUT", "form", "http://shop.test/{id}?q={q}"}, []string{request.Method, request.Encoding, request.URL})
	assert.Equal(t, &config.Amount{Argument: "n", Currency: "KWD", MinorUnits: true}, cfg.Tools["t"].Amount)
	assert.Equal(t, config.Rule{
		Name: "r", Tools: []string{"t"}, Agents: []string{"a"}, When: "total > 1", Total: &config.Total{Per: "args.id", Within: 36 * time.Hour},
		Then: "review", Reviewers: []string{"m"}, Approvals: 2, TTL: config.Never,
	}, cfg.Rules[0])
	assert.Equal(t, config.Keep, cfg.Agents["a"].OnNewMessage)
	assert.Equal(t, config.ToolChoice{Mode: "tool", Tool: "t"}, cfg.Agents["a"].ToolChoice)
	assert.Equal(t, config.ToolChoice{Mode: "none"}, cfg.Agents["b"].ToolChoice)
	assert.Equal(t, config.Approvals{TTL: time.Hour, RejectReason: "No."}, cfg.Agents["a"].Approvals)
	assert.Equal(t, config.Approvals{TTL: config.Never}, cfg.Agents["b"].Approvals)
	assert.Equal(t, json.Number("9007199254740993.10"), cfg.Roles["m"].Approve[0].UpTo)
	assert.Zero(t, cfg.Gateway.Hold)
	assert.Equal(t, config.Limits{PendingPerRequester: 100, RunsPerRequester: 16}, cfg.Limits)
}

func TestAFileSavedOnWindowsReadsTheSame(t *testing.T) {
	clean, err := config.Parse(config.Starter(), func(string) (string, bool) { return "", false })
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "countersign.yaml")
	require.NoError(t, os.WriteFile(path, []byte("\ufeff"+strings.ReplaceAll(string(config.Starter()), "\n", " \r\n")), 0o600))
	saved, err := config.Load(path)
	require.NoError(t, err)
	assert.Equal(t, clean, saved)

	_, err = config.Load(path + ".missing")
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestSchemasAndOptionsKeepTheirOrderAndDigits(t *testing.T) {
	cfg := parse(t, `
tools:
  t:
    external: true
    parameters: {z: 500.10, a: [9007199254740993, 123456789012345678901234567890, "5", .5, +1_000, True, no, ~, 2026-01-01], $ref: "<a&b>"}
providers: {p: {kind: openai}}
agents: {a: {models: p/m, options: {thinking: {type: enabled, budget: 1024}, temperature: 1.0, stop: null}}}
`)
	assert.Equal(t, `{"z":500.10,"a":[9007199254740993,123456789012345678901234567890,"5",0.5,1000,true,"no",null,"2026-01-01"],"$ref":"<a&b>"}`, string(cfg.Tools["t"].Parameters))
	assert.Equal(t, map[string]json.RawMessage{
		"thinking": []byte(`{"type":"enabled","budget":1024}`), "temperature": []byte("1.0"), "stop": []byte("null"),
	}, cfg.Agents["a"].Models[0].Options)
}

func TestAModelsOwnSettingsBeatItsAgents(t *testing.T) {
	models := parse(t, `
providers: {p: {kind: openai, prices: {"vendor/big:1": {input: 3, output: "15", cached_input: 0.30}}}}
agents:
  a:
    context_tokens: 128_000
    options: {temperature: 0, seed: 1}
    models: ["p/vendor/big:1", {model: p/small, context_tokens: 8192, options: {seed: null, top_k: 5}}]
`).Agents["a"].Models
	big, small := models[0], models[1]
	assert.Equal(t, "vendor/big:1 128000 {3 15 0.3 3}", fmt.Sprint(big.Name, " ", big.ContextTokens, " ", *big.Price))
	assert.Equal(t, map[string]json.RawMessage{"temperature": []byte("0"), "seed": []byte("1")}, big.Options)
	assert.Equal(t, config.Model{Provider: "p", Name: "small", ContextTokens: 8192, Options: map[string]json.RawMessage{
		"temperature": []byte("0"), "seed": []byte("null"), "top_k": []byte("5"),
	}}, small)
}

func TestAnchorsAndMergesAreFollowed(t *testing.T) {
	cfg := parse(t, `
tools:
  a: &tool {external: true, timeout: 5s, title: A}
  b: {title: B, <<: *tool}
  c: *tool
  d: {<<: [{timeout: 9s}, *tool]}
`)
	assert.Equal(t, cfg.Tools["a"], cfg.Tools["c"])
	assert.Equal(t, "B", cfg.Tools["b"].Title)
	assert.Equal(t, 5*time.Second, cfg.Tools["b"].Timeout)
	assert.Equal(t, 9*time.Second, cfg.Tools["d"].Timeout)
}

func TestVariablesAreExpandedOnceAndOnlyInValues(t *testing.T) {
	cfg := parse(t, `
# ${UNSET}
providers: {p: {kind: openai, api_key: "${LINE}"}}
agents:
  a:
    models: p/m
    max_steps: ${N}
    instructions: ${NESTED} $${UNSET} $5 ${EMPTY}${N}
    options: {"${N}": "${N}"}
`)
	assert.Equal(t, "key", cfg.Providers["p"].APIKey)
	assert.Equal(t, 7, cfg.Agents["a"].MaxSteps)
	assert.Equal(t, "${SECRET}: [x ${UNSET} $5 7", cfg.Agents["a"].Instructions)
	assert.Equal(t, `"7"`, string(cfg.Agents["a"].Models[0].Options["${N}"]))
}

func TestDurations(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"500ms": 500 * time.Millisecond, "60m": time.Hour, " 7 D ": 168 * time.Hour, "1.5d": 36 * time.Hour, "1d1h30m": 1530 * time.Minute, "0": 0,
	} {
		got, err := config.ParseDuration(text)
		assert.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{"", "30", "d", ".d", "-1h", "1w", "1 0s", "1h1d", "never", "999999d", "2000000h"} {
		_, err := config.ParseDuration(text)
		assert.ErrorContains(t, err, "is not a duration", text)
	}
}
