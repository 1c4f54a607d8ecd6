package main

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/apptest"
	"countersign/internal/config"
	"countersign/internal/llm/llmtest"
)

// runningDemo is the demo command at work in this process.
type runningDemo struct {
	customer apptest.Client
	dir      string
	stop     func() (status int)
}

func startDemo(t *testing.T, flags ...string) runningDemo {
	ctx, interrupt := context.WithCancel(t.Context())
	output, stdout := io.Pipe()
	status := make(chan int, 1)
	go func() {
		status <- run(ctx, append([]string{"demo", "--listen=127.0.0.1:0"}, flags...), strings.NewReader(""), stdout, t.Output())
		stdout.CloseWithError(io.EOF)
	}()
	stop := sync.OnceValue(func() int { interrupt(); return <-status })
	t.Cleanup(func() { stop() })
	var welcome string
	for lines := bufio.NewScanner(output); !strings.Contains(welcome, "Ctrl-C") && lines.Scan(); {
		welcome += lines.Text() + "\n"
	}
	found := regexp.MustCompile(`(?s)is at (\S+).*Bearer (\S+)\n.*data is in ([^\n]+)`).FindStringSubmatch(welcome)
	require.NotNil(t, found, welcome)
	return runningDemo{apptest.Client{URL: found[1], Token: found[2]}.Waiting(), found[3], stop}
}

func TestDemoTakesARealModelButNoRealData(t *testing.T) {
	model, installed := llmtest.New(t, config.Anthropic), t.TempDir()
	t.Setenv("COUNTERSIGN_CONFIG", filepath.Join(installed, "missing.yaml"))
	t.Setenv("COUNTERSIGN_DATA", installed)
	t.Setenv("COUNTERSIGN_DATABASE", "not a URL")
	t.Setenv("COUNTERSIGN_AUDIT_KEY", "not a key")
	t.Setenv(modelKeyVariable, "model-key")

	d := startDemo(t, "--provider=anthropic", "--model=real", "--model-url="+model.URL())
	assert.Empty(t, model.Requests(), "the history is made with the script")

	answer, err := d.customer.Send(t.Context(), apptest.NewRun{Agent: "support", Message: "Hello."})
	require.NoError(t, err)
	assert.Equal(t, "main/real", answer.Model)
	assert.Equal(t, "Bearer model-key", model.Requests()[0].Header.Get("Authorization"))
	assert.DirExists(t, d.dir)

	assert.Zero(t, d.stop())
	assert.NoDirExists(t, d.dir)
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

func TestDemoPassesAStrictCheck(t *testing.T) {
	unused := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(unused.Close)
	for name, value := range map[string]string{
		"SHOP_URL": unused.URL, "SHOP_KEY": "sample", "SITE_URL": unused.URL, "SITE_URL_BY_ADDRESS": unused.URL,
		"MODEL_KIND": "openai-compatible", "MODEL": "scripted", "MODEL_URL": unused.URL, "MODEL_KEY": "",
	} {
		t.Setenv(name, value)
	}
	got := typed(t, "", "check", "--strict", "--config", filepath.Join("..", "..", "internal", "demo", "demo.yaml"))
	assert.Zero(t, got.status, "%s%s", got.stdout, got.stderr)
}
