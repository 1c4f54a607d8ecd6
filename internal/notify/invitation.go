package notify

import (
	"context"

	"github.com/riverqueue/river"

	"countersign/internal/account"
)

func (n *Notifier) sendInvitation(ctx context.Context, job *river.Job[account.InvitationJob]) error {
	email, path, err := n.Accounts.LinkToMail(ctx, job.Args)
	if err != nil {
		return err
	}
	it := item{Status: "Invitation", Title: "Your Countersign account", Action: "Choose your password", Link: n.Config.BaseURL + path}
	it.add("You sign in as", email)
	return n.mailer.send(ctx, email, message{
		Subject: "Choose your password for Countersign",
		Intro:   "An administrator added you. This link works once, within three days. Do not pass it on.",
		Items:   []item{it},
	})
}
