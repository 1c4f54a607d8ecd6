package main

import (
	"context"
	"strings"

	"countersign/internal/audit"
)

type auditCommands struct {
	Key        keyCommand        `cmd:"" help:"Print the public key that checks the log, creating the key if there is none."`
	Checkpoint checkpointCommand `cmd:"" help:"Print the latest signed checkpoint, to keep elsewhere."`
	Rotate     rotateCommand     `cmd:"" help:"Replace the key. The old one signs the new one into the log."`
}

type keyCommand struct{}

func (*keyCommand) Run(ctx context.Context, in *invocation) error {
	return in.withSigningLog(ctx, func(log *audit.Log) error { return in.done(nil, "%s", log.PublicKey()) })
}

type checkpointCommand struct{}

func (*checkpointCommand) Run(ctx context.Context, in *invocation) error {
	return in.withSigningLog(ctx, func(log *audit.Log) error {
		signed, err := log.Checkpoint(ctx)
		return in.done(err, "%s", strings.TrimSuffix(signed, "\n"))
	})
}
