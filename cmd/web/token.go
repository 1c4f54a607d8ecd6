package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"countersign/internal/account"
	"countersign/internal/approval"
	"countersign/internal/config"
	"countersign/internal/server"
)

type tokenCommands struct {
	Create tokenCreateCommand `cmd:"" help:"Print a new token. It cannot be shown again."`
	List   tokenListCommand   `cmd:"" help:"List the tokens."`
	Revoke tokenRevokeCommand `cmd:"" help:"End a token."`
}

type tokenCreateCommand struct {
	Email   string           `arg:""`
	Scope   []approval.Scope `help:"use (the default), decide or audit. May be repeated."`
	Expires string           `help:"A lifetime such as 90d, or the last day (UTC) such as 2027-06-30. By default, never." placeholder:"WHEN"`
	Name    string           `help:"What it is for."`
}

func (c *tokenCreateCommand) Run(ctx context.Context, in *invocation) error {
	lifetime, err := lifetimeOf(strings.TrimSpace(c.Expires))
	if err != nil {
		return usageError{err}
	}
	return in.withCore(ctx, func(core *server.Core) error {
		token, err := core.Accounts.CreateToken(ctx, account.CommandLine(), account.NewToken{Email: c.Email, Name: c.Name, Scopes: c.Scope, Lifetime: lifetime})
		return in.done(err, "%s", token)
	})
}

func lifetimeOf(expires string) (time.Duration, error) {
	if expires == "" || strings.EqualFold(expires, "never") {
		return 0, nil
	}
	lifetime, err := config.ParseDuration(expires)
	if day, dayErr := time.Parse(time.DateOnly, expires); dayErr == nil {
		lifetime, err = time.Until(day.AddDate(0, 0, 1)), nil
	}
	if err != nil || lifetime <= 0 {
		return 0, fmt.Errorf("--expires %q is neither a lifetime such as 90d nor a day to come, written YYYY-MM-DD", expires)
	}
	return lifetime, nil
}

type tokenListCommand struct {
	Email string `arg:"" optional:"" help:"Only this user's."`
}

func (c *tokenListCommand) Run(ctx context.Context, in *invocation) error {
	return in.withCore(ctx, func(core *server.Core) error {
		tokens, err := core.Accounts.Tokens(ctx, account.CommandLine(), c.Email)
		if err != nil {
			return err
		}
		rows := [][]string{{"ID", "EMAIL", "NAME", "SCOPES", "EXPIRES", "LAST USED"}}
		for _, t := range tokens {
			rows = append(rows, []string{t.ID, t.Email, t.Name, strings.Trim(fmt.Sprint(t.Scopes), "[]"), orNever(t.ExpiresAt), orNever(t.UsedAt)})
		}
		return in.table(rows)
	})
}

func orNever(t time.Time) string {
	if t.IsZero() {
		return "never"
	}
	return t.Format(time.RFC3339)
}

type tokenRevokeCommand struct {
	ID string `arg:"" help:"The token's id, from token list."`
}

func (c *tokenRevokeCommand) Run(ctx context.Context, in *invocation) error {
	return in.withCore(ctx, func(core *server.Core) error {
		return in.done(core.Accounts.RevokeToken(ctx, account.CommandLine(), c.ID), "Revoked.")
	})
}
