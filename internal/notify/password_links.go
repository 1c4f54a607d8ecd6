package notify

import (
	"context"
	"strings"

	"github.com/riverqueue/river"

	"countersign/internal/account"
)

func (n *notifier) sendInvitation(ctx context.Context, job *river.Job[account.InvitationJob]) error {
	return n.mailLink(ctx, job.Args.Ticket, message{
		Subject: "Choose your password for Countersign",
		Intro:   "An administrator added you. This link works once, within three days. Do not pass it on.",
	}, item{Status: "Invitation", Action: "Choose your password"})
}

func (n *notifier) sendReset(ctx context.Context, job *river.Job[account.ResetJob]) error {
	return n.mailLink(ctx, job.Args.Ticket, message{
		Subject: "Reset your password for Countersign",
		Intro: "Someone asked to reset your password. This link works once, within 30 minutes. Do not pass it on. " +
			"If it was not you, do nothing: your password stays as it is.",
	}, item{Status: "Forgotten password", Action: "Choose a new password"})
}

func (n *notifier) mailLink(ctx context.Context, ticket string, content message, it item) error {
	if n.mailer == nil {
		return notConfigured()
	}
	email, path, err := n.Accounts.LinkToMail(ctx, ticket)
	if err != nil {
		return err
	}
	it.Title, it.Link = "Your Countersign account", n.policy.Config.BaseURL+path
	it.add("You sign in as", email)
	content.Items = []item{it}
	// A mail filter may quote the link in its refusal, which administrators read.
	_, code, _ := strings.Cut(path, "=")
	return n.mailer.send(ctx, email, content, code)
}
