//go:build unix

package tools_test

import (
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/tools"
)

func pidOf(t *testing.T, catalog *tools.Catalog) int {
	pid, err := strconv.Atoi(strings.Fields(run(t, await(t, catalog, "peer__env"), `{}`).Text)[0])
	require.NoError(t, err)
	return pid
}

func TestCloseEndsTheServerAndWhatItsLauncherStarted(t *testing.T) {
	t.Parallel()
	p := stdioPeer(t)
	fifo := filepath.Join(p.dir, "fifo")
	require.NoError(t, syscall.Mkfifo(fifo, 0o600))
	p.Command = []string{"sh", "-c", `sleep 120 >"$1" 2>&1 & exec "$0"`, p.Command[0], fifo}
	catalog := start(t, p.config(nil))
	held, err := os.Open(fifo)
	require.NoError(t, err)
	defer func() { assert.NoError(t, held.Close()) }()
	pid := pidOf(t, catalog)

	catalog.Close()
	assert.ErrorIs(t, syscall.Kill(pid, 0), syscall.ESRCH)
	_ = held.SetDeadline(time.Now().Add(patience)) // not every system has deadlines on a FIFO
	_, err = io.ReadAll(held)
	assert.NoError(t, err, "the FIFO ends when its writer does")
}

func TestServerThatStopsReadingCannotHoldACallPastItsTimeout(t *testing.T) {
	t.Parallel()
	catalog := start(t, stdioPeer(t).config(map[string]config.Tool{"peer__echo": {Timeout: time.Second}}))
	pid := pidOf(t, catalog)
	require.NoError(t, syscall.Kill(pid, syscall.SIGSTOP))
	result := run(t, await(t, catalog, "peer__echo"), `{"x":"`+strings.Repeat("a", 200<<10)+`"}`)
	assert.Equal(t, approval.Unknown, result.Outcome)
	require.NoError(t, syscall.Kill(pid, syscall.SIGCONT))
}
