package audit

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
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
	keySetting = "audit_public_key" // names the key in force, but proves nothing
	minSecret  = 32
)

type signingKey struct {
	note.Signer
	public, secret string

	files   keyFiles // where its successor may appear
	fromEnv bool
	since   int64 // no rotation before this seq replaced it
}

// UseKey loads the key that signs checkpoints: envKey if it is set, or else the
// file in the data directory, which is created for a database that has no key
// yet. It refuses any key but the one in force.
func (l *Log) UseKey(ctx context.Context, dataDir, envKey string) error {
	for {
		known, err := l.db.Setting(ctx, keySetting)
		if err != nil {
			return err
		}
		refusal := l.useKey(ctx, keyFiles(dataDir), proof.Trim(envKey), known)
		if refusal == nil {
			return nil
		}
		// A rotation meanwhile may have made the right key look wrong.
		if now, err := l.db.Setting(ctx, keySetting); err != nil || now == known {
			return refusal
		}
	}
}

func (l *Log) useKey(ctx context.Context, files keyFiles, envKey, known string) error {
	key, err := l.localKey(ctx, files, envKey, known)
	if err != nil {
		return err
	}
	key.files, key.fromEnv = files, envKey != ""
	chain, err := chainOf(ctx, l.db.Queries, key.public)
	if err != nil {
		return err
	}
	if rotation, replaced := chain.Replaced(key.public); replaced {
		return &ReplacedError{At: rotation.At, Current: chain.Current}
	}
	if known == "" {
		if known, err = l.adopt(ctx, key); err != nil {
			return fmt.Errorf("record the audit key: %w", err)
		}
	}
	if err := l.requireOwn(ctx, key, known); err != nil {
		return err
	}
	l.key.Store(key)
	return nil
}

// localKey also finishes a rotation that was interrupted after its commit.
func (l *Log) localKey(ctx context.Context, files keyFiles, envKey, known string) (*signingKey, error) {
	if envKey != "" {
		return deriveKey(KeyVariable, envKey)
	}
	if known != "" && exists(files.next(known)) {
		if err := l.installKey(ctx, files); err != nil {
			l.log.Warn("the new audit key is used where it is; move it to "+KeyFile, "file", files.next(known), "error", err)
			return readKey(files.next(known))
		}
	}
	key, err := readKey(files.current())
	if !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	if known != "" {
		return nil, fmt.Errorf("the audit key is missing: this database's log is signed by %s; put that key in %s or %s", known, files.current(), KeyVariable)
	}
	if err := saveKey(files.current(), newSecret()); err != nil {
		return nil, err
	}
	return readKey(files.current())
}

// requireOwn refuses a key unless both the setting and the checkpoint name it.
// A checkpoint that is only damaged breaks the seal, but keeps no server from starting.
func (l *Log) requireOwn(ctx context.Context, key *signingKey, known string) error {
	head, err := l.db.Head(ctx)
	if err != nil {
		return err
	}
	_, signature := proof.OpenCheckpoint(head.Checkpoint, key.public)
	switch {
	case known == key.public && errors.Is(signature, proof.ErrOtherKey):
		return fmt.Errorf("wrong audit key: the setting %s names the key here, but another signed the log's checkpoint; "+
			"one of them was changed in the database, so run `countersign verify` with your own copy of the public key", keySetting)
	case known == key.public:
		return nil
	case signature == nil:
		return fmt.Errorf("the key here signed the log's checkpoint, but the setting %s was changed in the database to %q; "+
			"run `countersign verify`, and set it back to %s", keySetting, known, key.public)
	case exists(key.files.retired(known)):
		return fmt.Errorf("wrong audit key: this database is from before a rotation, and its log is signed by the retired key %s; "+
			"if you restored it from a backup, run `countersign restored`, and then sign today's key in again with: "+
			`%s="$(cat %q)" countersign audit rotate --new-key-file %q`, known, KeyVariable, key.files.retired(known), key.files.current())
	}
	return fmt.Errorf("wrong audit key: this database's log is signed by %s, but the key here is %s; "+
		"give every server the same %s file or %s, and a restored backup the key of its day", known, key.public, KeyFile, KeyVariable)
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
		head, err := tx.Head(ctx)
		if err != nil {
			return err
		}
		if head.Checkpoint == "" {
			_, err = sign(ctx, tx, key, &proof.Tree{})
		} else if _, signature := proof.OpenCheckpoint(head.Checkpoint, key.public); errors.Is(signature, proof.ErrOtherKey) {
			err = fmt.Errorf("the log's checkpoint is not this key's: %w", signature)
		}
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

// PublicKey returns the public half of the key that this process signs with, or "" before UseKey.
func (l *Log) PublicKey() string {
	if key := l.key.Load(); key != nil {
		return key.public
	}
	return ""
}

// LocalPublicKey returns the public half of envKey or else of the key file,
// or "" if there is none. It creates nothing.
func LocalPublicKey(dataDir, envKey string) (string, error) {
	var key *signingKey
	var err error
	if secret := proof.Trim(envKey); secret != "" {
		key, err = deriveKey(KeyVariable, secret)
	} else if key, err = readKey(keyFiles(dataDir).current()); errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	return key.public, nil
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
	return &signingKey{Signer: signer, public: public, secret: secret}, err
}
