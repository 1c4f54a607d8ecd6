package dbtest

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"countersign/internal/apptest/program"
)

// PgBouncer returns the same database behind a pooler with the given settings, until the test ends.
func (d Database) PgBouncer(t testing.TB, settings string) Database {
	t.Helper()
	path, err := exec.LookPath("pgbouncer")
	if err != nil {
		path, err = exec.LookPath("/usr/sbin/pgbouncer")
	}
	need(t, err)
	u, err := url.Parse(d.URL)
	require.NoError(t, err)
	port, err := program.FreePort()
	require.NoError(t, err)
	dir, err := os.MkdirTemp("", "countersign-pgbouncer-") //nolint:usetesting // a test's own is closed to other users
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	ini := fmt.Sprintf("[databases]\n* = host=%s port=%s user=postgres\n[pgbouncer]\n"+
		"listen_addr = 127.0.0.1\nlisten_port = %d\nunix_socket_dir =\nauth_type = any\n%s\n", u.Hostname(), u.Port(), port, settings)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "pgbouncer.ini"), []byte(ini), 0o644))

	pooler := exec.Command(path, "pgbouncer.ini")
	pooler.Dir = dir
	require.NoError(t, unprivileged(pooler, dir))
	require.NoError(t, pooler.Start())
	t.Cleanup(func() {
		require.NoError(t, pooler.Process.Kill())
		require.Error(t, pooler.Wait())
	})
	u.Host = fmt.Sprintf("127.0.0.1:%d", port)
	require.Eventually(t, func() bool {
		conn, err := net.Dial("tcp", u.Host)
		return err == nil && conn.Close() == nil
	}, time.Minute, 10*time.Millisecond, "PgBouncer listens")
	return Database{Dir: d.Dir, URL: u.String()}
}
