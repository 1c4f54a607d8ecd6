package main

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/cookiejar"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"countersign/internal/approval"
	"countersign/internal/apptest"
	"countersign/internal/apptest/pagetest"
)

func TestTheDemoRunsFromAnArchive(t *testing.T) {
	t.Chdir(filepath.Join("..", ".."))
	if err := exec.Command("git", "ls-files", "--error-unmatch", "go.mod").Run(); err != nil && os.Getenv("CI") != "true" {
		t.Skip("a release needs git and a checkout:", err)
	}
	if runtime.GOOS == "windows" {
		t.Skip("the demo is stopped with a signal")
	}
	r := release{Version: "v0.0.1", Targets: []string{runtime.GOOS + "/" + runtime.GOARCH}, Out: t.TempDir(), plain: true}
	require.NoError(t, r.build())

	name := "countersign_v0.0.1_" + runtime.GOOS + "_" + runtime.GOARCH
	archive, err := os.ReadFile(filepath.Join(r.Out, name+".tar.gz"))
	require.NoError(t, err)
	sums, err := os.ReadFile(filepath.Join(r.Out, "SHA256SUMS"))
	require.NoError(t, err)
	assert.Equal(t, fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256(archive), name), string(sums))

	t.Chdir(t.TempDir())
	untar(t, archive, name)
	t.Chdir(name)
	for _, file := range []string{
		"README.md", "docs/architecture.md", "clients/python/pyproject.toml", "clients/typescript/package.json",
		"licences/go/LICENSE", "licences/htmx/LICENSE", "licences/modernc.org/sqlite/LICENSE",
	} {
		assert.FileExists(t, file)
	}
	checkManual(t, os.DirFS("."))
	version, err := exec.Command("./countersign", "version").Output()
	require.NoError(t, err)
	assert.Equal(t, "countersign v0.0.1\n", string(version))
	approveInDemo(t)
}

// untar unpacks into the working directory an archive that must hold one folder.
func untar(t *testing.T, archive []byte, folder string) {
	plain, err := gzip.NewReader(bytes.NewReader(archive))
	require.NoError(t, err)
	for files := tar.NewReader(plain); ; {
		file, err := files.Next()
		if errors.Is(err, io.EOF) {
			return
		}
		require.NoError(t, err)
		require.True(t, strings.HasPrefix(path.Clean(file.Name)+"/", folder+"/"), file.Name)
		if file.Typeflag == tar.TypeDir {
			require.NoError(t, os.Mkdir(file.Name, file.FileInfo().Mode()))
			continue
		}
		content, err := io.ReadAll(files)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(file.Name, content, file.FileInfo().Mode()))
	}
}

var relativeLink = regexp.MustCompile(`\]\(([^):#]+)[#)]`)

// checkManual finds tests among the files, and links that lead out of them.
func checkManual(t *testing.T, files fs.FS) {
	require.NoError(t, fs.WalkDir(files, ".", func(name string, _ fs.DirEntry, err error) error {
		assert.NotRegexp(t, `_test\.go$|testdata|node_modules|\.venv`, name)
		if err != nil || path.Ext(name) != ".md" || strings.HasPrefix(name, "licences/") {
			return err
		}
		text, err := fs.ReadFile(files, name)
		for _, link := range relativeLink.FindAllSubmatch(text, -1) {
			_, err := fs.Stat(files, path.Join(path.Dir(name), string(link[1])))
			assert.NoError(t, err, "%s links to what addManual does not copy", name)
		}
		return err
	}))
}

func approveInDemo(t *testing.T) {
	url, token := startDemo(t)
	customer := apptest.Client{URL: url, Token: token}.Waiting()
	run, err := customer.Send(t.Context(), apptest.NewRun{Agent: "support", Message: "Refund 5000 on order 1001"})
	require.NoError(t, err)
	require.Len(t, run.PendingApprovals(), 1)
	held := run.PendingApprovals()[0]

	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	manager := pagetest.Client{T: t, Base: url, HTTP: &http.Client{Jar: jar}}
	manager.Post("/login/demo", "email", "manager@example.com")
	page := manager.Get(pagetest.PageOfCall(held))
	assets := regexp.MustCompile(`"(/static/[^"]+)"`).FindAllStringSubmatch(page.Body, -1)
	require.NotEmpty(t, assets)
	for _, asset := range assets {
		assert.Equal(t, http.StatusOK, manager.Get(asset[1]).Status, asset[1])
	}
	decided := manager.Post(pagetest.PageOfCall(held)+"/decision", "action", "approve", "revision", "1")
	require.Equal(t, http.StatusOK, decided.Status, decided.Text())

	call, err := customer.Call(t.Context(), held.ID)
	require.NoError(t, err)
	assert.Equal(t, approval.Approved, call.Decision)
	assert.Equal(t, approval.Succeeded, call.Outcome)
}

// startDemo runs the program of the working directory, and returns the address and the token that it prints.
func startDemo(t *testing.T) (url, token string) {
	demo := exec.Command("./countersign", "demo", "--listen", "127.0.0.1:0")
	demo.Env, demo.Stderr = []string{"TMPDIR=" + t.TempDir()}, t.Output()
	output, err := demo.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, demo.Start())
	t.Cleanup(func() { assert.NoError(t, errors.Join(demo.Process.Signal(syscall.SIGTERM), demo.Wait())) })
	var welcome string
	for lines := bufio.NewScanner(output); !strings.Contains(welcome, "Ctrl-C") && lines.Scan(); {
		welcome += lines.Text() + "\n"
	}
	found := regexp.MustCompile(`(?s)is at (\S+).*Bearer (\S+)\n`).FindStringSubmatch(welcome)
	require.NotNil(t, found, welcome)
	return found[1], found[2]
}

func TestTheArchiveForWindowsIsAZip(t *testing.T) {
	archive, err := zipped(fstest.MapFS{"folder/countersign.exe": {Data: []byte("MZ")}})
	require.NoError(t, err)
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	require.NoError(t, err)
	content, err := fs.ReadFile(files, "folder/countersign.exe")
	require.NoError(t, err)
	assert.Equal(t, "MZ", string(content))
}
