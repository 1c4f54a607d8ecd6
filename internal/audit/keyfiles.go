package audit

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"countersign/internal/approval"
	"countersign/internal/audit/proof"
)

// keyFiles is a data directory, as the place of private keys. A new key is on
// disk before the database names it, and the one that it replaces is kept, so
// no crash loses a key that a database or its backup needs.
type keyFiles string

func (dir keyFiles) current() string { return filepath.Join(string(dir), KeyFile) }

// next is where a key waits from before its rotation until it is installed.
func (dir keyFiles) next(public string) string { return dir.current() + ".next-" + keyID(public) }

func (dir keyFiles) retired(public string) string { return dir.current() + ".retired-" + keyID(public) }

// keyID is the middle part of a public key. Other text, as from a damaged database, is made safe for a file's name.
func keyID(public string) string {
	if key, err := proof.ParseKey(public); err == nil {
		return fmt.Sprintf("%08x", key.KeyHash())
	}
	return approval.Hash(public)
}

func newSecret() string { return rand.Text() + rand.Text() }

func readKey(path string) (*signingKey, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the audit key: %w", err)
	}
	return deriveKey(path, proof.Trim(string(text)))
}

// find returns the private half of a key, or nil if it is not here. It looks
// in the order in which install moves the file, so it cannot miss it.
func (dir keyFiles) find(public string) (*signingKey, error) {
	for _, path := range []string{dir.next(public), dir.current()} {
		switch key, err := readKey(path); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return nil, err
		case key.public == public:
			return key, nil
		}
	}
	return nil, nil
}

// install makes a key that waits the current one, unless that has been done.
func (dir keyFiles) install(public string) error {
	if !exists(dir.next(public)) {
		return nil
	}
	old, err := readKey(dir.current())
	if err == nil && old.public != public {
		err = saveKey(dir.retired(old.public), old.secret)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.Rename(dir.next(public), dir.current()); err != nil {
		return err
	}
	return syncDir(string(dir))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// saveKey leaves a file that exists as it is. It links a finished one into
// place, so that of several writers one wins and nobody reads half a key.
func saveKey(path, secret string) error {
	draft, err := os.CreateTemp(filepath.Dir(path), KeyFile+".draft-*")
	if err != nil {
		return fmt.Errorf("save the audit key: %w", err)
	}
	_, err = draft.WriteString(secret + "\n")
	if err = errors.Join(err, draft.Sync(), draft.Close()); err == nil {
		if err = os.Link(draft.Name(), path); errors.Is(err, fs.ErrExist) {
			err = nil
		}
	}
	if err = errors.Join(err, os.Remove(draft.Name()), syncDir(filepath.Dir(path))); err != nil {
		return fmt.Errorf("save the audit key: %w", err)
	}
	return nil
}

// syncDir makes the names of a directory's files outlast a loss of power.
func syncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil // which cannot sync a directory
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
