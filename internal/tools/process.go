package tools

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"countersign/internal/approval"
	"countersign/internal/config"
)

// exitWait is how long a server has to exit, before each harsher signal.
const exitWait = 2 * time.Second

// process is the transport to a stdio server.
type process struct {
	cmd     *exec.Cmd
	stderr  head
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

func (p *process) Connect(ctx context.Context) (mcp.Connection, error) {
	conn, err := (&mcp.CommandTransport{Command: p.cmd, TerminateDuration: exitWait}).Connect(ctx)
	if err != nil {
		return nil, err
	}
	return pipe{conn}, nil
}

// explain quotes the server only while it has seen no call, so never an argument.
func (p *process) explain(err error) error {
	if p.cmd.Process == nil {
		return fmt.Errorf("the command could not be started: %s", p.secrets.hide(err.Error()))
	}
	text := "the command ended, or did not speak MCP"
	if errors.Is(err, context.DeadlineExceeded) {
		text = cause(err)
	}
	if said := strings.Join(strings.Fields(p.secrets.hide(p.stderr.String())), " "); said != "" {
		text += "; it wrote: " + shorten(approval.Clean(said), 400)
	}
	return errors.New(text)
}

// pipe notes whether a message left, and gives up on a server that has stopped reading.
type pipe struct{ mcp.Connection }

func (p pipe) Write(ctx context.Context, msg jsonrpc.Message) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	written := make(chan error, 1)
	go func() { written <- p.Connection.Write(ctx, msg) }()
	select {
	case err := <-written:
		if err == nil {
			deliveryOf(ctx).sent.Store(true)
		}
		return err
	case <-ctx.Done():
		deliveryOf(ctx).sent.Store(true) // it may yet be read
		return ctx.Err()
	}
}

// head keeps the start of what is written to it.
type head struct {
	mu   sync.Mutex
	text []byte
}

func (h *head) Write(p []byte) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.text = append(h.text, p[:min(len(p), 16<<10-len(h.text))]...)
	return len(p), nil
}

func (h *head) String() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return string(h.text)
}
