package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"countersign/internal/audit"
)

type rotateCommand struct {
	NewKeyFile *string `help:"A file with the new secret. Needed if the key is in COUNTERSIGN_AUDIT_KEY; otherwise one is made." placeholder:"FILE"`
}

func (c *rotateCommand) Run(ctx context.Context, in *invocation) error {
	var newKeyFile string
	if c.NewKeyFile != nil {
		if newKeyFile = *c.NewKeyFile; newKeyFile == "" { // a script's unset variable must not bring in another key
			return usageError{errors.New("--new-key-file is empty")}
		}
	}
	if err := in.requireDatabase(); err != nil {
		return err
	}
	return in.withSigningLog(ctx, func(log *audit.Log) error {
		done, err := log.Rotate(ctx, newKeyFile)
		switch {
		case errors.Is(err, audit.ErrNeedsNewKey):
			return fmt.Errorf("%w, so nothing was changed. %s", err, howToRotateVariable)
		case err != nil:
			return err
		case done.KeyFile == "" && filepath.Clean(newKeyFile) == filepath.Join(in.Data, audit.KeyFile):
			fmt.Fprintf(in.stdout, "The key in %s is the log's again: %s\n", newKeyFile, done.NewKey) // after a restore
		case done.KeyFile == "":
			fmt.Fprintf(in.stdout, rotatedVariable, done.NewKey, newKeyFile)
		default:
			fmt.Fprintf(in.stdout, rotatedFile, done.NewKey, done.KeyFile, done.RetiredFile)
		}
		return nil
	})
}

const howToRotateVariable = `Make the new secret yourself:

  1. (umask 077; openssl rand -base64 32 > new.key)
  2. Save its text in your secret store, beside the old one.
  3. With the old secret still in COUNTERSIGN_AUDIT_KEY: countersign audit rotate --new-key-file new.key
  4. Set COUNTERSIGN_AUDIT_KEY to the new secret on every server, restart them, and delete new.key.`

const rotatedFile = `The audit key was replaced. The new public key is:

%s

Next:
  1. Back up %s, which holds the new secret. A server on this data directory takes it up by itself.
  2. Copy it to the data directory of every other replica. Until then, that replica seals nothing and is not ready.
  3. Give your auditors the new public key and a new checkpoint, from "countersign audit checkpoint".
     They need today's program; a verifier of their own must follow the steps in docs/pack.md.
  4. Keep %s as long as the backups made before now: restoring one needs it.
`

const rotatedVariable = `The audit key was replaced. The new public key is:

%s

Next:
  1. Set COUNTERSIGN_AUDIT_KEY to the secret in %s on every server, and restart them.
     Until then they seal nothing and are not ready, and lose no event.
  2. Give your auditors the new public key and a new checkpoint, from "countersign audit checkpoint".
     They need today's program; a verifier of their own must follow the steps in docs/pack.md.
  3. Keep the old secret as long as the backups made before now: restoring one needs it.
`
