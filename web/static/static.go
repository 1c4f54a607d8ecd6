// Package static holds the stylesheets, scripts and images, embedded in the binary.
package static

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"io/fs"
	"net/http"
	"strings"
	"sync"
)

//go:embed *.css *.js *.svg htmx
var files embed.FS

// Prefix is the path under which the files are served.
const Prefix = "/static/"

// versions holds a hash of each file, by name.
var versions = sync.OnceValue(func() map[string]string {
	hashes := map[string]string{}
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := files.ReadFile(name)
		sum := sha256.Sum256(content)
		hashes[name] = hex.EncodeToString(sum[:6])
		return err
	})
	if err != nil {
		panic(err) // embedded files are always readable
	}
	return hashes
})

// URL returns a file's address, which changes with its content.
func URL(name string) string { return Prefix + name + "?v=" + versions()[name] }

// Serve answers a request for a file.
func Serve(w http.ResponseWriter, r *http.Request) {
	ServeFile(w, r, strings.TrimPrefix(r.URL.Path, Prefix))
}

// ServeFile is Serve for a file that has an address of its own.
func ServeFile(w http.ResponseWriter, r *http.Request, name string) {
	version, ok := versions()[name]
	if !ok {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Cache-Control", "no-cache")
	// During an upgrade another replica's page may ask for another version.
	if r.URL.Query().Get("v") == version {
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	w.Header().Set("ETag", `"`+version+`"`)
	http.ServeFileFS(w, r, files, name)
}
