package main

import (
	"io"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/dbtest"
	"countersign/internal/llm/llmtest"
)

// serverLog is what a server has logged so far.
type serverLog struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *serverLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *serverLog) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func (l *serverLog) await(t *testing.T, words string) {
	apptest.Eventually(t, "the log says "+words, func() bool { return strings.Contains(l.String(), words) })
}

func TestHangupReloadsAndDropsNothing(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db dbtest.Database) {
		in, log := install(t, db), &serverLog{}
		in.site.Log = io.MultiWriter(log, t.Output())
		server, release := in.serve(""), in.Shop.Hold("issue_refund")
		hangUp := func(overlay, logged string) {
			require.NoError(t, in.site.Configure(in.ConfigText(overlay)))
			require.NoError(t, server.Process.Signal(syscall.SIGHUP))
			log.await(t, logged)
		}
		ruleFor := func(tool string) string {
			c, err := in.as("customer", server).Propose(t.Context(), apptest.NewCall{Agent: "billing", Tool: tool, Arguments: `{}`})
			require.NoError(t, err)
			return c.Rule
		}
		paying := in.approve(server, in.pause(server, apptest.Refund("5000")))
		in.awaitExecutions(1)
		asking, answer := in.askSlowly(server, llmtest.Call{Name: "close_account"})

		hangUp(`rules: [{name: typo, tools: [close_account], then: alow}]`, "alow")
		assert.Equal(t, "own-account", ruleFor("close_account"), "an invalid file changes nothing")

		hangUp(`{rules: [{name: frozen, tools: ["*"], then: block}], base_url: "https://elsewhere.example.com"}`, "keys=[base_url]")
		assert.Equal(t, "frozen", ruleFor("close_account"))

		answer()
		assert.Equal(t, approval.Blocked, in.completed(server, asking).Calls[0].Decision)
		release()
		assert.Equal(t, approval.Succeeded, in.completed(server, paying).Calls[0].Outcome)
		assert.Len(t, in.Shop.Ledger(), 1)
	})
}
