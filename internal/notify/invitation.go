package notify

import (
	"context"

	"github.com/riverqueue/river"

	"countersign/internal/account"
)

func (n *notifier) sendInvitation(ctx context.Context, job *river.Job[account.InvitationJob]) error {
	if n.mailer == nil {
		return notConfigured()
	}
	email, path, err := n.Accounts.LinkToMail(ctx, job.Args)
	if err != nil {
		return err
	}
	it := item{Status: "Invitation", Title: "Your Countersign account", Action: "Choose your password", Link: n.policy.Config.BaseURL + path}
	it.add("You sign in as", email)
	return n.mailer.send(ctx, email, message{
		Subject: "Choose your password for Countersign",
		Intro:   "An administrator added you. This link works once, within three days. Do not pass it on.",
		Items:   []item{it},
	})
}
