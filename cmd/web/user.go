package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"countersign/internal/account"
	"countersign/internal/server"
)

type userCommands struct {
	Add      userAddCommand      `cmd:"" help:"Add a user."`
	List     userListCommand     `cmd:"" help:"List the users."`
	Roles    userRolesCommand    `cmd:"" help:"Print a user's roles, or replace them."`
	Password userPasswordCommand `cmd:"" help:"Set a user's password, read from standard input, and end their sessions."`
	Disable  userDisableCommand  `cmd:"" help:"Shut a user out at once."`
	Enable   userEnableCommand   `cmd:"" help:"Let a disabled user in again."`
}

type userAddCommand struct {
	Email         string   `arg:""`
	Role          []string `required:"" help:"A role from the configuration. May be repeated."`
	Name          string   `help:"The name to show."`
	PasswordStdin bool     `help:"Read a password from standard input. Without one, the user has only tokens and single sign-on."`
}

func (c *userAddCommand) Run(ctx context.Context, in *invocation) error {
	return in.withCore(ctx, func(core *server.Core) (err error) {
		user := account.NewUser{Email: c.Email, Name: c.Name, Roles: c.Role}
		if c.PasswordStdin {
			if user.Password, err = in.readPassword(); err != nil {
				return err
			}
		}
		return in.done(core.Accounts.AddUser(ctx, account.CommandLine(), user), "Added %s.", c.Email)
	})
}

type userListCommand struct{}

func (*userListCommand) Run(ctx context.Context, in *invocation) error {
	return in.withCore(ctx, func(core *server.Core) error {
		users, err := core.Accounts.Users(ctx, account.CommandLine())
		if err != nil {
			return err
		}
		rows := [][]string{{"EMAIL", "NAME", "ROLES", "STATUS"}}
		for _, u := range users {
			status := "enabled"
			if u.Disabled {
				status = "disabled"
			}
			rows = append(rows, []string{u.Email, u.Name, strings.Join(u.Roles, ","), status})
		}
		return in.table(rows)
	})
}

type userRolesCommand struct {
	Email string   `arg:""`
	Role  []string `xor:"roles" help:"One of the user's new roles. May be repeated."`
	None  bool     `xor:"roles" help:"Take all roles away."`
}

func (c *userRolesCommand) Run(ctx context.Context, in *invocation) error {
	return in.withCore(ctx, func(core *server.Core) error {
		if len(c.Role) > 0 || c.None {
			if err := core.Accounts.SetRoles(ctx, account.CommandLine(), c.Email, c.Role); err != nil {
				return err
			}
		}
		user, err := core.Accounts.User(ctx, account.CommandLine(), c.Email)
		for _, role := range user.Roles {
			fmt.Fprintln(in.stdout, role)
		}
		return err
	})
}

type userPasswordCommand struct {
	Email         string `arg:""`
	PasswordStdin bool   `hidden:""` // changes nothing; taken because "user add" has it
}

func (c *userPasswordCommand) Run(ctx context.Context, in *invocation) error {
	return in.withCore(ctx, func(core *server.Core) error {
		password, err := in.readPassword()
		if err != nil {
			return err
		}
		return in.done(core.Accounts.SetPassword(ctx, account.CommandLine(), c.Email, password), "Set the password of %s.", c.Email)
	})
}

type userDisableCommand struct {
	Email string `arg:""`
}

func (c *userDisableCommand) Run(ctx context.Context, in *invocation) error {
	return in.withCore(ctx, func(core *server.Core) error {
		return in.done(core.Accounts.SetDisabled(ctx, account.CommandLine(), c.Email, true), "Disabled %s.", c.Email)
	})
}

type userEnableCommand struct {
	Email string `arg:""`
}

func (c *userEnableCommand) Run(ctx context.Context, in *invocation) error {
	return in.withCore(ctx, func(core *server.Core) error {
		return in.done(core.Accounts.SetDisabled(ctx, account.CommandLine(), c.Email, false), "Enabled %s.", c.Email)
	})
}

// readPassword reads one line, without echo at a terminal.
func (in *invocation) readPassword() (string, error) {
	if file, ok := in.stdin.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		fmt.Fprint(in.stderr, "Password: ")
		defer fmt.Fprintln(in.stderr)
		typed, err := term.ReadPassword(int(file.Fd()))
		return password(string(typed), err)
	}
	return password(bufio.NewReader(io.LimitReader(in.stdin, 64<<10)).ReadString('\n'))
}

func password(line string, err error) (string, error) {
	if err != nil && !errors.Is(err, io.EOF) {
		return "", fmt.Errorf("read the password: %w", err)
	}
	if line = strings.TrimRight(strings.TrimPrefix(line, "\uFEFF"), "\r\n"); line == "" {
		return "", errors.New("standard input held no password")
	}
	return line, nil
}
