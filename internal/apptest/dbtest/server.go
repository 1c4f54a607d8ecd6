package dbtest

import (
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"countersign/internal/apptest/program"
)

// Server is a PostgreSQL server of our own, on loopback.
type Server struct {
	bin, dir string
	port     int
	settings []string
	process  *exec.Cmd
	exited   chan error
}

// binaries returns the directory with initdb and postgres.
func binaries() (string, error) {
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 { // the pattern is well-formed
		return filepath.Dir(found[len(found)-1]), nil
	}
	initdb, err := exec.LookPath("initdb")
	if err != nil {
		return "", fmt.Errorf("PostgreSQL is not installed: %w", err)
	}
	initdb, err = filepath.EvalSymlinks(initdb)
	return filepath.Dir(initdb), err
}

// StartServer creates and starts a server, with settings such as "fsync=off".
func StartServer(settings ...string) (*Server, error) {
	bin, err := binaries()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "countersign-pg-")
	if err != nil {
		return nil, err
	}
	s := &Server{bin: bin, dir: dir, settings: settings}
	if err := s.create(); err != nil {
		return nil, errors.Join(fmt.Errorf("start PostgreSQL: %w", err), os.RemoveAll(dir))
	}
	return s, nil
}

func (s *Server) create() error {
	initdb, err := s.command("initdb", "-D", s.dir, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")
	if err != nil {
		return err
	}
	if out, err := initdb.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w: %s", err, out)
	}
	if s.port, err = program.FreePort(); err != nil {
		return err
	}
	return s.Start()
}

// Start starts a stopped server, and waits until it answers.
func (s *Server) Start() (err error) {
	args := []string{"-D", s.dir, "-h", "127.0.0.1", "-p", fmt.Sprint(s.port), "-k", "", "-c", "max_connections=300"}
	for _, setting := range s.settings {
		args = append(args, "-c", setting)
	}
	if s.process, err = s.command("postgres", args...); err != nil {
		return err
	}
	if err := s.process.Start(); err != nil {
		return err
	}
	s.exited = make(chan error, 1)
	go func() { s.exited <- s.process.Wait() }()
	for deadline := time.Now().Add(2 * time.Minute); ; {
		if err = s.exec("SELECT 1"); err == nil || time.Now().After(deadline) {
			return err
		}
		select {
		case err := <-s.exited:
			return fmt.Errorf("postgres exited: %w", err)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// Stop ends the server as a crash would, without a checkpoint.
func (s *Server) Stop() error {
	stop, err := s.command("pg_ctl", "stop", "-D", s.dir, "-m", "immediate", "-W")
	if err != nil {
		return err
	}
	if out, err := stop.CombinedOutput(); err != nil {
		return fmt.Errorf("stop PostgreSQL: %w: %s", err, out)
	}
	return <-s.exited
}

// Close stops the server and removes its files.
func (s *Server) Close() error { return errors.Join(s.Stop(), os.RemoveAll(s.dir)) }

// NewDatabase creates an empty database and returns its URL.
func (s *Server) NewDatabase() (string, error) { return s.copyOf("template0") }

func (s *Server) copyOf(template string) (url string, err error) {
	name := "db_" + strings.ToLower(rand.Text())
	return s.url(name), s.exec("CREATE DATABASE " + name + " TEMPLATE " + template)
}

func (s *Server) url(database string) string {
	return fmt.Sprintf("postgres://postgres@127.0.0.1:%d/%s?sslmode=disable", s.port, database)
}

func (s *Server) exec(query string) error {
	db, err := sql.Open("postgres", s.url("postgres"))
	if err != nil {
		return err
	}
	_, err = db.Exec(query)
	return errors.Join(err, db.Close())
}

func (s *Server) command(name string, args ...string) (*exec.Cmd, error) {
	cmd := exec.Command(filepath.Join(s.bin, name), args...)
	cmd.Dir = s.dir
	return cmd, unprivileged(cmd, s.dir)
}
