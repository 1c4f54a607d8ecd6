package admin

import (
	"net/http"
	"strings"

	"countersign/internal/account"
	"countersign/internal/app"
	"countersign/internal/approval"
	"countersign/web/templates"
)

func (h Pages) userPage(c *app.Context) error {
	return h.showUser(c, http.StatusOK, c.QueryParam("email"), templates.UserView{})
}

// showUser draws the user as they are now, with what a refused form would have changed on top.
func (h Pages) showUser(c *app.Context, status int, email string, v templates.UserView) (err error) {
	ctx, actor := c.Ctx(), c.Actor
	if v.User, err = h.Accounts.User(ctx, actor, email); err != nil {
		return err
	}
	if v.Tokens, err = h.Accounts.Tokens(ctx, actor, v.User.Email); err != nil {
		return err
	}
	if v.Link == "" {
		if v.Link, err = h.keptLink(c, v.User.Email); err != nil {
			return err
		}
	}
	v.Self, v.Mails = v.User.Email == actor.Email, h.Accounts.MailsLinks()
	ticked := append(account.Without(v.User.Roles, v.Unticked), v.Ticked...)
	v.Roles = h.roleChoices(c.Policy, ticked)
	if v.Name == nil {
		v.Name = &v.User.Name
	}
	page := adminPage(v.User.Email)
	page.Path = templates.UserURL(v.User.Email)
	return c.Page(status, page, templates.AdminUser(v))
}

// userChanged returns to the user's page with what came of a change, and with the typed form if it was refused.
func (h Pages) userChanged(c *app.Context, err error, typed templates.UserView, text string) error {
	email := c.Posted("email")
	if refusal, status := app.RefusalOf(err); refusal != nil {
		typed.Refused = app.Refused(refusal)
		return h.showUser(c, status, email, typed)
	} else if err != nil {
		return err
	}
	return c.Done(templates.UserURL(email), text)
}

// seen returns what the page showed of the thing that its form changes. Forms of the first release leave that out.
func seen(c *app.Context) (string, bool) { return c.Posted("seen"), c.Request().PostForm.Has("seen") }

func (h Pages) inviteUser(c *app.Context) error {
	email := c.Posted("email")
	path, err := h.Accounts.Invite(c.Ctx(), c.Actor, email)
	if err != nil || path == "" {
		return h.userChanged(c, err, templates.UserView{}, "A link to set a password is on its way to them by email.")
	}
	if err := keepLink(c, path); err != nil {
		return err
	}
	return h.showUser(c, http.StatusOK, email, templates.UserView{Link: c.SiteURL() + path})
}

func (h Pages) removeInvitation(c *app.Context) error {
	email := c.Posted("email")
	err := h.Accounts.RemoveInvitation(c.Ctx(), c.Actor, email)
	if approval.CodeOf(err) == approval.NotFound {
		return c.Done("/admin", "The invitation of "+email+" was already removed.")
	} else if err != nil {
		return h.userChanged(c, err, templates.UserView{}, "")
	}
	return c.Done("/admin", "The invitation of "+email+" is removed, and its link no longer works.")
}

func (h Pages) renameUser(c *app.Context) error {
	name := c.Posted("name")
	err := h.Accounts.Rename(c.Ctx(), c.Actor, c.Posted("email"), c.Posted("seen"), name)
	return h.userChanged(c, err, templates.UserView{Name: &name}, "The name is saved.")
}

func (h Pages) setUserRoles(c *app.Context) error {
	const saved = "The roles are saved, and hold from now."
	email, roles := c.Posted("email"), c.Request().PostForm["roles"]
	shown, ok := seen(c)
	if !ok {
		return h.userChanged(c, h.Accounts.SetRoles(c.Ctx(), c.Actor, email, roles), templates.UserView{}, saved)
	}
	before := strings.Fields(strings.Trim(shown, "[]"))
	err := h.Accounts.ChangeRoles(c.Ctx(), c.Actor, email, before, roles)
	return h.userChanged(c, err, templates.UserView{Ticked: account.Without(roles, before), Unticked: account.Without(before, roles)}, saved)
}

func (h Pages) disableUser(c *app.Context) error {
	u, err := h.Accounts.User(c.Ctx(), c.Actor, c.Posted("email"))
	if err != nil || u.Disabled {
		return h.userChanged(c, err, templates.UserView{}, "The user was already disabled.")
	}
	err = h.Accounts.SetDisabled(c.Ctx(), c.Actor, u.Email, true)
	return h.userChanged(c, err, templates.UserView{}, "The user is disabled and signed out. Their tokens no longer work.")
}

func (h Pages) enableUser(c *app.Context) error {
	u, err := h.Accounts.User(c.Ctx(), c.Actor, c.Posted("email"))
	if err != nil || !u.Disabled {
		return h.userChanged(c, err, templates.UserView{}, "The user was already enabled.")
	}
	suspension, ok := seen(c)
	if !ok {
		suspension = u.Suspension()
	}
	err = h.Accounts.Enable(c.Ctx(), c.Actor, u.Email, suspension)
	return h.userChanged(c, err, templates.UserView{}, "The user is enabled. Their tokens work again.")
}
