package tools

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/tools/mcp"
)

// exitWait is how long a server has to exit, before each harsher signal.
const exitWait = 2 * time.Second

// process is a stdio server.
type process struct {
	cmd     *exec.Cmd
	stderr  headBuffer
	secrets secrets
}

func newProcess(cfg config.MCPServer, hidden secrets) *process {
	p := &process{
		cmd:     exec.Command(cfg.Command[0], cfg.Command[1:]...),
		secrets: hidden.with(cfg.Env),
	}
	p.cmd.Env = environment(cfg.Env)
	p.cmd.Stderr = &p.stderr
	p.cmd.WaitDelay = exitWait
	isolate(p.cmd)
	return p
}

// environment passes on only what any program needs: ours holds every key.
func environment(extra map[string]string) []string {
	env := []string{} // nil would mean all of ours
	for _, name := range []string{
		"PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "LANG", "LC_ALL", "TZ", "TMPDIR",
		"SYSTEMROOT", "SYSTEMDRIVE", "COMSPEC", "PATHEXT", "TEMP", "USERPROFILE", "APPDATA", "LOCALAPPDATA",
	} {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	for name, value := range extra {
		env = append(env, name+"="+value)
	}
	return env
}

// start's error holds no secret.
func (p *process) start(ctx context.Context) (*mcp.Session, error) {
	stdin, stdinErr := p.cmd.StdinPipe()
	stdout, stdoutErr := p.cmd.StdoutPipe()
	err := errors.Join(stdinErr, stdoutErr)
	if err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("the command could not be started: %s", p.secrets.hide(err.Error()))
	}
	return mcp.OverStdio(ctx, stdin, stdout), nil
}

// stop follows the closing of its standard input.
func (p *process) stop() {
	defer p.kill()
	defer time.AfterFunc(exitWait, func() { _ = p.cmd.Process.Signal(syscall.SIGTERM) }).Stop()
	defer time.AfterFunc(2*exitWait, func() { _ = p.cmd.Process.Kill() }).Stop()
	_ = p.cmd.Wait() // how it exited no longer matters
}

// explain quotes the server's standard error. It is used only before the first call, so that holds no argument.
func (p *process) explain(err error) error {
	text := "the command ended, or did not speak MCP"
	if errors.Is(err, context.DeadlineExceeded) {
		text = cause(err)
	}
	if said := strings.Join(strings.Fields(p.secrets.hide(p.stderr.String())), " "); said != "" {
		text += "; it wrote: " + shorten(approval.Clean(said), 400)
	}
	return errors.New(text)
}

// headBuffer keeps the start of what is written to it.
type headBuffer struct {
	mu   sync.Mutex
	text []byte
}

func (h *headBuffer) Write(p []byte) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.text = append(h.text, p[:min(len(p), 16<<10-len(h.text))]...)
	return len(p), nil
}

func (h *headBuffer) String() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return string(h.text)
}
