package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/program"
	"countersign/internal/engine"
)

// serveLlama starts llama.cpp's server, and returns its base URL.
func serveLlama(t *testing.T) string {
	model := os.Getenv("COUNTERSIGN_LIVE_GGUF")
	if model == "" {
		t.Skip("COUNTERSIGN_LIVE_GGUF does not name a GGUF file of SmolLM2-1.7B-Instruct; CONTRIBUTING.md says how to run this test")
	}
	addr, err := program.FreeAddr()
	require.NoError(t, err)
	_, port, _ := strings.Cut(addr, ":")
	cmd := exec.Command("llama-server", "--model", model, "--port", port, "--ctx-size", "4096", "--parallel", "1", "--temp", "0",
		"--chat-template-file", filepath.Join("..", "..", "examples", "llama", "smollm2.jinja"))
	loading, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	server, err := program.Start(loading, cmd, "http://"+addr, "/health")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Kill()) })
	return server.URL + "/v1"
}

// liveChat is the demo's customer and manager, with a real model between them.
type liveChat struct {
	t                 *testing.T
	customer, manager apptest.Client
}

// settled waits for as long as a slow machine needs.
func (c liveChat) settled(run approval.Run, err error) approval.Run {
	c.t.Helper()
	for err == nil && run.Status.AtWork() {
		run, err = c.customer.Run(c.t.Context(), run.ID)
	}
	require.NoError(c.t, err)
	require.Empty(c.t, run.Error)
	c.t.Logf("%s, after %d tokens in and %d out: %q", run.Status, run.Usage.InputTokens, run.Usage.OutputTokens, run.Text)
	return run
}

func (c liveChat) say(conversationID, text string) approval.Run {
	c.t.Helper()
	return c.settled(c.customer.Send(c.t.Context(), apptest.NewRun{Agent: "support", ConversationID: conversationID, Message: text}))
}

func (c liveChat) askForRefund(text, arguments string) approval.Run {
	c.t.Helper()
	run := c.say("", text)
	require.Len(c.t, run.PendingApprovals(), 1)
	require.JSONEq(c.t, arguments, string(run.PendingApprovals()[0].Arguments))
	return run
}

func (c liveChat) decide(paused approval.Run, d engine.NewReview) approval.Run {
	c.t.Helper()
	return c.settled(c.manager.Resume(c.t.Context(), paused.ID, map[string]engine.NewReview{paused.PendingApprovals()[0].ID: d}))
}

// order returns what the shop itself says of an order.
func (c liveChat) order(number string) string {
	c.t.Helper()
	call, err := c.customer.Propose(c.t.Context(), apptest.NewCall{Agent: "assistant", Tool: "lookup_order", Arguments: approval.Arguments(`{"order":"` + number + `"}`)})
	require.NoError(c.t, err)
	return call.Result
}

func TestTheDemoWithALiveModelOnLlamaCpp(t *testing.T) {
	d := startDemo(t, "--model=smollm2", "--model-url="+serveLlama(t))
	empty := filepath.Join(t.TempDir(), "countersign.yaml")
	require.NoError(t, os.WriteFile(empty, nil, 0o600))
	token := typed(t, "", "token", "create", "manager@example.com", "--scope=decide", "--config", empty, "--data", d.dir)
	require.Zero(t, token.status, token.stderr)
	c := liveChat{t, d.customer, d.customer}
	c.manager.Token = strings.TrimSpace(token.stdout)

	t.Log("An edit runs once, and is answered.")
	paused := c.askForRefund("Refund 5000 on order 1001", `{"order":"1001","amount":5000}`)
	assert.Contains(t, c.order("1001"), `"refunded":0`)
	answer := c.decide(paused, apptest.Edit(`{"order":"1001","amount":1800}`))
	assert.Equal(t, approval.RunCompleted, answer.Status)
	assert.NotEmpty(t, answer.Text)
	assert.Contains(t, c.order("1001"), `"refunded":1800}`)

	t.Log("After a rejection with no reason, the chat goes on.")
	paused = c.askForRefund("Refund 3000 on order 1003", `{"order":"1003","amount":3000}`)
	c.decide(paused, apptest.Reject(""))
	assert.NotEmpty(t, c.say(paused.ConversationID, "Thank you anyway. Say goodbye.").Text)

	t.Log("A message during a pause is answered, and so is the rejection that follows it.")
	paused = c.askForRefund("Refund 4000 on order 1003", `{"order":"1003","amount":4000}`)
	assert.NotEmpty(t, c.say(paused.ConversationID, "Thank you. Say hello while I wait.").Text)
	assert.NotEmpty(t, c.decide(paused, apptest.Reject("The machine was not returned.")).Text)
	assert.Contains(t, c.order("1003"), `"refunded":0`)
	assert.Contains(t, c.order("1001"), `"refunded":1800}`)
}
