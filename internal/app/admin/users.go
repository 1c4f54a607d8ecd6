package admin

import (
	"net/http"
	"slices"
	"strings"

	"countersign/internal/account"
	"countersign/internal/app"
	"countersign/internal/policy"
	"countersign/web/templates"
)

// maxListedUsers keeps the page small; a search finds the rest.
const maxListedUsers = 200

func (h Pages) usersPage(c *app.Context) error {
	users, err := h.Accounts.Users(c.Ctx(), c.Actor)
	if err != nil {
		return err
	}
	v := templates.UsersView{Search: strings.TrimSpace(c.QueryParam("q"))}
	users = slices.DeleteFunc(users, func(u account.User) bool {
		return !strings.Contains(strings.ToLower(u.Email+" "+u.Name+" "+strings.Join(u.Roles, " ")), strings.ToLower(v.Search))
	})
	v.Users, v.Found = users[:min(len(users), maxListedUsers)], len(users)
	return render(c, http.StatusOK, "Users", templates.AdminUsers(v))
}

func (h Pages) newUserPage(c *app.Context) error {
	return h.showNewUser(c, http.StatusOK, account.NewUser{}, templates.NewUserView{Link: !h.Accounts.HasSSO()})
}

func (h Pages) showNewUser(c *app.Context, status int, u account.NewUser, v templates.NewUserView) error {
	v.Email, v.Name, v.Roles = u.Email, u.Name, h.roleChoices(c.Policy, u.Roles)
	v.SSO, v.Mails = h.Accounts.HasSSO(), h.Accounts.MailsLinks()
	return render(c, status, "Add a user", templates.AdminNewUser(v))
}

func (h Pages) addUser(c *app.Context) error {
	u := account.NewUser{Email: c.Posted("email"), Name: c.Posted("name"), Roles: c.Request().PostForm["roles"]}
	link := !h.Accounts.HasSSO() || c.Posted("link") == "on"
	err := h.Accounts.AddUser(c.Ctx(), c.Actor, u)
	if refusal, status := app.RefusalOf(err); refusal != nil {
		return h.showNewUser(c, status, u, templates.NewUserView{Link: link, Refused: app.Refused(refusal)})
	} else if err != nil {
		return err
	}
	if link {
		return h.inviteUser(c)
	}
	return c.Done(templates.UserURL(u.Email), "The user is added, and can sign in with single sign-on.")
}

func (h Pages) inviteUser(c *app.Context) error {
	email := c.Posted("email")
	path, err := h.Accounts.Invite(c.Ctx(), c.Actor, email)
	if err != nil || path == "" {
		return h.userChanged(c, err, "A link to set a password is on its way to them by email.")
	}
	if err := keepLink(c, path); err != nil {
		return err
	}
	return h.showUser(c, http.StatusOK, email, templates.UserView{Link: c.SiteURL() + path})
}

func (h Pages) userPage(c *app.Context) error {
	return h.showUser(c, http.StatusOK, c.QueryParam("email"), templates.UserView{})
}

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
	v.Roles, v.Self, v.Mails = h.roleChoices(c.Policy, v.User.Roles), v.User.Email == actor.Email, h.Accounts.MailsLinks()
	page := adminPage(v.User.Email)
	page.Path = templates.UserURL(v.User.Email)
	return c.Page(status, page, templates.AdminUser(v))
}

// userChanged returns to the user's page with what came of a change.
func (h Pages) userChanged(c *app.Context, err error, text string) error {
	email := c.Posted("email")
	if refusal, status := app.RefusalOf(err); refusal != nil {
		return h.showUser(c, status, email, templates.UserView{Error: refusal.Message})
	} else if err != nil {
		return err
	}
	return c.Done(templates.UserURL(email), text)
}

func (h Pages) setUserRoles(c *app.Context) error {
	err := h.Accounts.SetRoles(c.Ctx(), c.Actor, c.Posted("email"), c.Request().PostForm["roles"])
	return h.userChanged(c, err, "The roles are saved, and hold from now.")
}

func (h Pages) disableUser(c *app.Context) error {
	err := h.Accounts.SetDisabled(c.Ctx(), c.Actor, c.Posted("email"), true)
	return h.userChanged(c, err, "The user is disabled and signed out. Their tokens no longer work.")
}

func (h Pages) enableUser(c *app.Context) error {
	err := h.Accounts.SetDisabled(c.Ctx(), c.Actor, c.Posted("email"), false)
	return h.userChanged(c, err, "The user is enabled. Their tokens work again.")
}

func (h Pages) roleChoices(p *policy.Snapshot, held []string) []templates.RoleChoice {
	var choices []templates.RoleChoice
	fromGroups := h.Accounts.GroupRoles()
	for _, role := range p.Roles.Names() {
		choices = append(choices, templates.RoleChoice{
			RoleView: describeRole(p, role), Held: slices.Contains(held, role), FromGroups: slices.Contains(fromGroups, role),
		})
	}
	return choices
}
