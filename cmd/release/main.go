// Command release builds the archives of a release. Run it from the root of the repository.
package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/alecthomas/kong"
)

type release struct {
	Version string   `arg:"" help:"The version to stamp in, such as v1.0.0."`
	Targets []string `default:"linux/amd64,linux/arm64,darwin/amd64,darwin/arm64,windows/amd64" help:"Systems to build for (default ${default})." placeholder:"OS/ARCH"`
	Out     string   `default:"dist" help:"Where the archives go (default ${default})." placeholder:"DIR"`

	// plain leaves out -trimpath and CGO_ENABLED=0, either of which has every library compiled again. Tests set it.
	plain bool
}

func main() {
	var r release
	kong.Parse(&r, kong.Description("Build Countersign's release archives.")).FatalIfErrorf(r.build())
}

func (r *release) build() error {
	if err := os.MkdirAll(r.Out, 0o755); err != nil {
		return err
	}
	var sums bytes.Buffer
	for _, target := range r.Targets {
		name, archive, err := r.archive(target)
		if err == nil {
			err = os.WriteFile(filepath.Join(r.Out, name), archive, 0o644)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(archive), name)
		fmt.Println(filepath.Join(r.Out, name))
	}
	return os.WriteFile(filepath.Join(r.Out, "SHA256SUMS"), sums.Bytes(), 0o644)
}

// archive returns one folder, named as the archive is, with the program, the manual and the licences.
func (r *release) archive(target string) (name string, archive []byte, err error) {
	system, arch, _ := strings.Cut(target, "/")
	stage, err := os.MkdirTemp("", "countersign-release-")
	if err != nil {
		return "", nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(stage)) }()
	name = strings.Join([]string{"countersign", r.Version, system, arch}, "_")
	folder, binary, pack, ending := filepath.Join(stage, name), "countersign", tarball, ".tar.gz"
	if system == "windows" {
		binary, pack, ending = "countersign.exe", zipped, ".zip"
	}
	env := []string{"GOOS=" + system, "GOARCH=" + arch}
	build := []string{"build", "-ldflags=-s -w -X main.version=" + r.Version, "-o", filepath.Join(folder, binary)}
	if !r.plain {
		env, build = append(env, "CGO_ENABLED=0"), append(build, "-trimpath")
	}
	_, err = runGo(env, append(build, "./cmd/web")...)
	if err != nil {
		return "", nil, err
	}
	if err := errors.Join(addManual(folder), addLicences(folder, env)); err != nil {
		return "", nil, err
	}
	archive, err = pack(os.DirFS(stage))
	return name + ending, archive, err
}

func runGo(env []string, args ...string) (string, error) {
	cmd := exec.Command("go", args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), env...), os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w", args[0], err)
	}
	return strings.TrimSpace(string(out)), nil
}

// addManual copies the docs and all that they link to.
func addManual(folder string) error {
	names, err := exec.Command("git", "ls-files", "README.md", "CONTRIBUTING.md", "docs", "examples", "clients",
		"internal/demo/demo.yaml", "internal/demo/storefront", ":!*_test.go", ":!clients/*test*").Output()
	if err != nil {
		return fmt.Errorf("list the manual's files with git: %w", err)
	}
	for name := range strings.FieldsSeq(string(names)) {
		err = errors.Join(err, copyFile(name, filepath.Join(folder, name)))
	}
	return err
}

func copyFile(from, to string) error {
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return errors.Join(os.MkdirAll(filepath.Dir(to), 0o755), os.WriteFile(to, content, 0o644))
}

func tarball(files fs.FS) ([]byte, error) {
	var out bytes.Buffer
	compressed := gzip.NewWriter(&out)
	archive := tar.NewWriter(compressed)
	err := errors.Join(archive.AddFS(files), archive.Close(), compressed.Close())
	return out.Bytes(), err
}

func zipped(files fs.FS) ([]byte, error) {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	err := errors.Join(archive.AddFS(files), archive.Close())
	return out.Bytes(), err
}
