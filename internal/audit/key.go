package audit

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/mod/sumdb/note"

	"countersign/internal/audit/proof"
	"countersign/internal/store"
)

// Where the private key is kept.
const (
	KeyFile     = "audit.key" // in the data directory
	KeyVariable = "COUNTERSIGN_AUDIT_KEY"
)

const (
	keySetting = "audit_public_key"
	minSecret  = 32
)

type signingKey struct {
	note.Signer
	public string
}

// UseKey loads the key that signs checkpoints: envKey if it is set, or else the
// file in the data directory, which is created for a database that has no key
// yet. It refuses any key but the one that the database was first sealed with.
func (l *Log) UseKey(ctx context.Context, dataDir, envKey string) error {
	known, err := l.db.Setting(ctx, keySetting)
	if err != nil {
		return err
	}
	path := filepath.Join(dataDir, KeyFile)
	key, err := loadKey(path, envKey)
	if errors.Is(err, fs.ErrNotExist) {
		if known != "" {
			return fmt.Errorf("the audit key is missing: this database's log is signed by %s; put that key in %s or %s", known, path, KeyVariable)
		}
		key, err = createKey(path)
	}
	if err != nil {
		return err
	}
	if known == "" {
		if known, err = l.adopt(ctx, key); err != nil {
			return fmt.Errorf("record the audit key: %w", err)
		}
	}
	if known != key.public {
		return fmt.Errorf("wrong audit key: this database's log is signed by %s, but the key here is %s; "+
			"give every server the same %s file or %s", known, key.public, KeyFile, KeyVariable)
	}
	l.key.Store(key)
	return nil
}

// adopt makes the key the database's, unless another start was quicker. It
// signs the empty log, so that from then on a missing checkpoint is a fault.
func (l *Log) adopt(ctx context.Context, key *signingKey) (known string, err error) {
	err = l.db.Tx(ctx, func(tx *store.Tx) error {
		if err := tx.Lock(ctx, sealLock); err != nil {
			return err
		}
		if known, err = tx.InitSetting(ctx, keySetting, key.public); err != nil || known != key.public {
			return err
		}
		if head, err := tx.Head(ctx); err != nil || head.Checkpoint != "" {
			return err
		}
		_, err := sign(ctx, tx, key, &proof.Tree{})
		return err
	})
	return known, err
}

// knownKey returns the public key in use, or else the one that the database names.
func (l *Log) knownKey(ctx context.Context) (string, error) {
	if key := l.PublicKey(); key != "" {
		return key, nil
	}
	return l.db.Setting(ctx, keySetting)
}

// PublicKey returns the key that checks this log's checkpoints, or "" before UseKey.
func (l *Log) PublicKey() string {
	if key := l.key.Load(); key != nil {
		return key.public
	}
	return ""
}

// LocalPublicKey returns the public half of the key that UseKey would load,
// or "" if there is none. It creates nothing.
func LocalPublicKey(dataDir, envKey string) (string, error) {
	key, err := loadKey(filepath.Join(dataDir, KeyFile), envKey)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	return key.public, nil
}

func loadKey(path, envKey string) (*signingKey, error) {
	if secret := proof.Trim(envKey); secret != "" {
		return deriveKey(KeyVariable, secret)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the audit key: %w", err)
	}
	return deriveKey(path, proof.Trim(string(text)))
}

// deriveKey takes any long random text, so that a secret manager can make one.
func deriveKey(source, secret string) (*signingKey, error) {
	if strings.HasPrefix(secret, proof.Origin+"+") {
		return nil, fmt.Errorf("%s holds a public key; the audit key is the secret text in the first server's %s", source, KeyFile)
	}
	if len(secret) < minSecret {
		return nil, fmt.Errorf("the audit key in %s is too short: it must be at least %d random characters", source, minSecret)
	}
	seed := sha256.Sum256([]byte(secret))
	private, public, err := note.GenerateKey(bytes.NewReader(seed[:]), proof.Origin)
	if err != nil {
		return nil, err
	}
	signer, err := note.NewSigner(private)
	return &signingKey{signer, public}, err
}

// createKey links a finished file into place, so that of several starts one
// wins and none reads half a key.
func createKey(path string) (*signingKey, error) {
	draft, err := os.CreateTemp(filepath.Dir(path), KeyFile+".*")
	if err != nil {
		return nil, fmt.Errorf("create the audit key: %w", err)
	}
	_, err = draft.WriteString(rand.Text() + rand.Text() + "\n")
	if err = errors.Join(err, draft.Sync(), draft.Close()); err == nil {
		if err = os.Link(draft.Name(), path); errors.Is(err, fs.ErrExist) {
			err = nil
		}
	}
	if err = errors.Join(err, os.Remove(draft.Name())); err != nil {
		return nil, fmt.Errorf("create the audit key: %w", err)
	}
	return loadKey(path, "")
}
