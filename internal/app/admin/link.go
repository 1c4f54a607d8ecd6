package admin

import (
	"strings"
	"time"

	"countersign/internal/app"
	"countersign/internal/approval"
)

// The server keeps only a link's hash, so the administrator's browser holds the latest one for a reload.
const (
	linkCookie   = "countersign_link"
	linkLifetime = 15 * time.Minute
)

func keepLink(c *app.Context, path string) error {
	return c.SetSignedCookie(linkCookie, c.Actor.Email+" "+path, linkLifetime)
}

// keptLink returns the link that this administrator has just been shown for the user, while it works, or "".
func (h Pages) keptLink(c *app.Context, email string) (string, error) {
	path, theirs := strings.CutPrefix(c.SignedCookie(linkCookie), c.Actor.Email+" ")
	if !theirs {
		return "", nil
	}
	_, code, _ := strings.Cut(path, "code=")
	switch link, err := h.Accounts.ReadLink(c.Ctx(), code); {
	case approval.CodeOf(err) == approval.NotFound:
		return "", nil
	case err != nil || link.Email != email:
		return "", err
	}
	return c.SiteURL() + path, nil
}
