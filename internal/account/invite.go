package account

import (
	"context"
	"fmt"

	"countersign/internal/approval"
	"countersign/internal/store"
)

// Invite issues a link with which a new user sets their password, in place of
// any earlier one. It returns the link's path, or "" if the link went by email.
func (s *Service) Invite(ctx context.Context, by approval.Actor, email string) (path string, err error) {
	link, route := store.Link{SeenBy: by.Email}, "shown to "+by.Email
	err = s.changeUser(ctx, by, email, func(tx *store.Tx, l store.Login) error {
		if !l.Invited {
			return approval.Errorf(approval.Forbidden,
				"Links are only for new accounts that an administrator added. A password for %s can be set on the server's command line.", l.Email)
		}
		if l.Disabled {
			return userDisabled(l.Email)
		}
		if err := tx.DeleteLinks(ctx, l.Email); err != nil {
			return err
		}
		link.Email = l.Email
		if path, err = insertLink(ctx, tx, link); err != nil {
			return err
		}
		detail := fmt.Sprintf("A link to set the password, %s. Roles: %s.", route, inWords(l.Roles))
		return record(tx, entry{approval.EventLinkIssued, by.Email, l.Email, detail, roleChange{Roles: l.Roles}})
	})
	if err != nil {
		return "", err
	}
	return path, nil
}

// MailsLinks reports whether links go to their users by email, unseen by administrators.
func (s *Service) MailsLinks() bool { return false }
