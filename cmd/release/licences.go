package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var licenceName = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice)`)

// addLicences copies the licences and notices of everything that is in the binary.
func addLicences(folder string, env []string) error {
	modules, err := runGo(env, "list", "-deps", "-f", "{{if .Standard}}go {{.Root}}{{else if not .Module.Main}}{{.Module.Path}} {{.Module.Dir}}{{end}}", "./cmd/web")
	if err != nil {
		return err
	}
	for _, line := range slices.Compact(slices.Sorted(strings.SplitSeq(modules+"\nhtmx web/static/htmx", "\n"))) {
		module, dir, _ := strings.Cut(line, " ")
		if err := copyLicences(dir, filepath.Join(folder, "licences", module)); err != nil {
			return fmt.Errorf("the licence of %s: %w", module, err)
		}
	}
	return nil
}

func copyLicences(from, to string) error {
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool {
		return !licenceName.MatchString(e.Name()) || filepath.Ext(e.Name()) == ".go"
	})
	if len(entries) == 0 {
		return fmt.Errorf("%s has none", from)
	}
	for _, entry := range entries {
		source, target := filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())
		if entry.IsDir() {
			err = os.CopyFS(target, os.DirFS(source))
		} else {
			err = copyFile(source, target)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
