package main

import (
	"bufio"
	"context"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/apptest"
	"countersign/internal/config"
	"countersign/internal/llm/llmtest"
)

func TestDemoTakesARealModelButNoRealData(t *testing.T) {
	model, installed := llmtest.New(t, config.Anthropic), t.TempDir()
	t.Setenv("COUNTERSIGN_CONFIG", filepath.Join(installed, "missing.yaml"))
	t.Setenv("COUNTERSIGN_DATA", installed)
	t.Setenv("COUNTERSIGN_DATABASE", "not a URL")
	t.Setenv("COUNTERSIGN_AUDIT_KEY", "not a key")
	t.Setenv(modelKeyVariable, "model-key")

	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	output, stdout := io.Pipe()
	status := make(chan int, 1)
	go func() {
		args := []string{"demo", "--listen=127.0.0.1:0", "--provider=anthropic", "--model=real", "--model-url=" + model.URL()}
		status <- run(ctx, args, strings.NewReader(""), stdout, t.Output())
		stdout.CloseWithError(io.EOF)
	}()
	var welcome string
	for lines := bufio.NewScanner(output); !strings.Contains(welcome, "Ctrl-C") && lines.Scan(); {
		welcome += lines.Text() + "\n"
	}
	found := regexp.MustCompile(`(?s)is at (\S+).*Bearer (\S+)\n.*data is in ([^\n]+)`).FindStringSubmatch(welcome)
	require.NotNil(t, found, welcome)
	assert.Empty(t, model.Requests(), "the history is made with the script")

	answer, err := apptest.Client{URL: found[1], Token: found[2]}.Waiting().Send(ctx, apptest.NewRun{Agent: "support", Message: "Hello."})
	require.NoError(t, err)
	assert.Equal(t, "main/real", answer.Model)
	assert.Equal(t, "Bearer model-key", model.Requests()[0].Header.Get("Authorization"))
	assert.DirExists(t, found[3])

	interrupt()
	assert.Zero(t, <-status)
	assert.NoDirExists(t, found[3])
	written, err := os.ReadDir(installed)
	require.NoError(t, err)
	assert.Empty(t, written)
}

func TestDemoRefusesHalfAModel(t *testing.T) {
	for flags, want := range map[string]string{
		"--provider=gemini":                     "--model",
		"--model=x":                             "--provider or --model-url",
		"--model=x --provider=other":            "must be one of",
		"--model=x --model-url=localhost:11434": "http://",
	} {
		got := typed(t, "", append([]string{"demo"}, strings.Fields(flags)...)...)
		assert.Equal(t, exitUsage, got.status, flags)
		assert.Contains(t, got.stderr, want)
	}
}
