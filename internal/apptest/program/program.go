// Package program builds the countersign binary and runs it, for the crash
// tests and the benchmark.
package program

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// Build compiles the program into dir, and returns its path.
func Build(dir string) (string, error) {
	path := filepath.Join(dir, "countersign.exe") // Windows needs the ending, and others do not mind
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", path, "countersign/cmd/web")
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build countersign: %w: %s", err, out)
	}
	return path, nil
}

// Site is one installation: a configuration and a database.
type Site struct {
	Binary   string
	Dir      string // holds countersign.yaml and the data
	Database string // a postgres:// URL, or empty for SQLite
	Env      map[string]string
	Log      io.Writer // receives the servers' standard error
}

// Configure writes the configuration file.
func (s Site) Configure(yaml []byte) error {
	return os.WriteFile(filepath.Join(s.Dir, "countersign.yaml"), yaml, 0o600)
}

// Command returns the program with its arguments, not yet started.
func (s Site) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(s.Binary, args...)
	cmd.Dir = s.Dir
	cmd.Env = append(os.Environ(), "COUNTERSIGN_CONFIG=countersign.yaml", "COUNTERSIGN_DATA=.", "COUNTERSIGN_DATABASE="+s.Database)
	for name, value := range s.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd
}

// Run runs a command to its end, and returns what it printed.
func (s Site) Run(args ...string) (string, error) {
	cmd := s.Command(args...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("countersign %s: %w: %s%s", strings.Join(args, " "), err, out, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}

// NewUser adds a user, and returns a token of theirs with all scopes.
func (s Site) NewUser(email, role string) (token string, err error) {
	if _, err := s.Run("user", "add", email, "--role", role); err != nil {
		return "", err
	}
	return s.Run("token", "create", email, "--scope=use", "--scope=decide", "--scope=audit")
}

// Serve starts a server at the address, and waits until it is ready.
func (s Site) Serve(ctx context.Context, addr string) (*Server, error) {
	cmd := s.Command("serve", "--listen", addr)
	cmd.Stderr = s.Log
	return Start(ctx, cmd, "http://"+addr, "/readyz")
}

// Server is a process that serves HTTP.
type Server struct {
	URL     string
	Process *os.Process

	exited chan struct{}
	err    error // how it exited
}

// Start starts cmd, and waits until the path answers without a server error.
func Start(ctx context.Context, cmd *exec.Cmd, url, path string) (*Server, error) {
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	s := &Server{URL: url, Process: cmd.Process, exited: make(chan struct{})}
	go func() {
		s.err = cmd.Wait()
		close(s.exited)
	}()
	probe := http.Client{Timeout: 5 * time.Second}
	for {
		if res, err := probe.Head(url + path); err == nil && res.Body.Close() == nil && res.StatusCode < http.StatusInternalServerError {
			return s, nil
		}
		select {
		case <-s.exited:
			return nil, errors.Join(fmt.Errorf("%s exited before it was ready", cmd), s.err)
		case <-ctx.Done():
			return nil, errors.Join(ctx.Err(), s.Kill())
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// SignIn returns a client with the user's session, which follows no redirect.
func (s *Server) SignIn(email, password string) (*http.Client, error) {
	jar, err := cookiejar.New(nil)
	if err != nil {
		return nil, err
	}
	client := &http.Client{Jar: jar, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	res, err := client.PostForm(s.URL+"/login", url.Values{"email": {email}, "password": {password}})
	if err != nil {
		return nil, err
	}
	if res.StatusCode != http.StatusSeeOther {
		err = fmt.Errorf("sign in as %s: %s", email, res.Status)
	}
	return client, errors.Join(err, res.Body.Close())
}

// Kill is kill -9. A server that has already ended is left alone.
func (s *Server) Kill() error {
	if err := s.Process.Kill(); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	<-s.exited
	return nil
}

// Terminate sends SIGTERM, and returns how the server exited.
func (s *Server) Terminate() error {
	if err := s.Process.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	<-s.exited
	return s.err
}
