package app

import (
	"net/http"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"countersign/internal/account"
	"countersign/web/templates"
)

// maxListedUsers keeps the page small; a search finds the rest.
const maxListedUsers = 200

func (a *App) usersPage(c echo.Context) error {
	users, err := a.Accounts.Users(c.Request().Context(), actorOf(c))
	if err != nil {
		return err
	}
	v := templates.UsersView{Search: strings.TrimSpace(c.QueryParam("q"))}
	users = slices.DeleteFunc(users, func(u account.User) bool {
		return !strings.Contains(strings.ToLower(u.Email+" "+u.Name+" "+strings.Join(u.Roles, " ")), strings.ToLower(v.Search))
	})
	v.Users, v.Found = users[:min(len(users), maxListedUsers)], len(users)
	return a.renderAdmin(c, http.StatusOK, "Users", templates.AdminUsers(v))
}

func (a *App) newUserPage(c echo.Context) error {
	return a.showNewUser(c, http.StatusOK, account.NewUser{}, templates.NewUserView{Link: !a.Accounts.HasSSO()})
}

func (a *App) showNewUser(c echo.Context, status int, u account.NewUser, v templates.NewUserView) error {
	v.Email, v.Name, v.Roles = u.Email, u.Name, a.roleChoices(u.Roles)
	v.SSO, v.Mails = a.Accounts.HasSSO(), a.Accounts.MailsLinks()
	return a.renderAdmin(c, status, "Add a user", templates.AdminNewUser(v))
}

func (a *App) addUser(c echo.Context) error {
	u := account.NewUser{Email: posted(c, "email"), Name: posted(c, "name"), Roles: c.Request().PostForm["roles"]}
	link := !a.Accounts.HasSSO() || posted(c, "link") == "on"
	err := a.Accounts.AddUser(c.Request().Context(), actorOf(c), u)
	if refusal, status := refusalOf(err); refusal != nil {
		return a.showNewUser(c, status, u, templates.NewUserView{Link: link, Refused: refusedBy(refusal)})
	} else if err != nil {
		return err
	}
	if link {
		return a.inviteUser(c)
	}
	return a.done(c, templates.UserURL(u.Email), "The user is added, and can sign in with single sign-on.")
}

func (a *App) inviteUser(c echo.Context) error {
	email := posted(c, "email")
	path, err := a.Accounts.Invite(c.Request().Context(), actorOf(c), email)
	if err != nil || path == "" {
		return a.userChanged(c, err, "A link to set a password is on its way to them by email.")
	}
	return a.showUser(c, http.StatusOK, email, templates.UserView{Link: a.siteURL(c) + path})
}

func (a *App) userPage(c echo.Context) error {
	return a.showUser(c, http.StatusOK, c.QueryParam("email"), templates.UserView{})
}

func (a *App) showUser(c echo.Context, status int, email string, v templates.UserView) (err error) {
	ctx, actor := c.Request().Context(), actorOf(c)
	if v.User, err = a.Accounts.User(ctx, actor, email); err != nil {
		return err
	}
	if v.Tokens, err = a.Accounts.Tokens(ctx, actor, v.User.Email); err != nil {
		return err
	}
	v.Roles, v.Self, v.Mails = a.roleChoices(v.User.Roles), v.User.Email == actor.Email, a.Accounts.MailsLinks()
	return a.renderAdmin(c, status, v.User.Email, templates.AdminUser(v))
}

// userChanged returns to the user's page with what came of a change.
func (a *App) userChanged(c echo.Context, err error, text string) error {
	email := posted(c, "email")
	if refusal, status := refusalOf(err); refusal != nil {
		return a.showUser(c, status, email, templates.UserView{Error: refusal.Message})
	} else if err != nil {
		return err
	}
	return a.done(c, templates.UserURL(email), text)
}

func (a *App) setUserRoles(c echo.Context) error {
	err := a.Accounts.SetRoles(c.Request().Context(), actorOf(c), posted(c, "email"), c.Request().PostForm["roles"])
	return a.userChanged(c, err, "The roles are saved, and hold from now.")
}

func (a *App) disableUser(c echo.Context) error {
	err := a.Accounts.SetDisabled(c.Request().Context(), actorOf(c), posted(c, "email"), true)
	return a.userChanged(c, err, "The user is disabled and signed out. Their tokens no longer work.")
}

func (a *App) enableUser(c echo.Context) error {
	err := a.Accounts.SetDisabled(c.Request().Context(), actorOf(c), posted(c, "email"), false)
	return a.userChanged(c, err, "The user is enabled. Their tokens work again.")
}

func (a *App) roleChoices(held []string) []templates.RoleChoice {
	var choices []templates.RoleChoice
	fromGroups := a.Accounts.GroupRoles()
	for _, role := range a.Accounts.Roles() {
		choices = append(choices, templates.RoleChoice{
			RoleView: a.describeRole(role), Held: slices.Contains(held, role), FromGroups: slices.Contains(fromGroups, role),
		})
	}
	return choices
}
