package admin

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"countersign/internal/account"
	"countersign/internal/app"
	"countersign/internal/approval"
	"countersign/internal/policy"
	"countersign/web/templates"
)

// maxListedUsers keeps the page small; a search or the next page finds the rest.
const maxListedUsers = 200

func (h Pages) usersPage(c *app.Context) error {
	users, err := h.Accounts.Users(c.Ctx(), c.Actor)
	if err != nil {
		return err
	}
	v := templates.UsersView{Search: strings.TrimSpace(c.QueryParam("q"))}
	users = slices.DeleteFunc(users, func(u account.User) bool { return !matches(u, v.Search) })
	if skip, err := strconv.Atoi(c.QueryParam("skip")); err == nil && skip > 0 && skip < len(users) {
		v.Skipped = skip
	}
	v.Users, v.Found = users[v.Skipped:min(len(users), v.Skipped+maxListedUsers)], len(users)
	return render(c, http.StatusOK, "Users", templates.AdminUsers(v))
}

func matches(u account.User, search string) bool {
	words := slices.Concat(approval.Spellings(u.Email), []string{u.Name}, u.Roles)
	return strings.Contains(strings.ToLower(strings.Join(words, " ")), strings.ToLower(norm.NFC.String(search)))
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
	if oidc := c.Policy.Config.OIDC; oidc != nil && !oidc.Admits(approval.PersonID(u.Email)) {
		return c.Done(templates.UserURL(u.Email), "The user is added. Single sign-on does not admit their domain, so they need a link to set a password.")
	}
	return c.Done(templates.UserURL(u.Email), "The user is added, and can sign in with single sign-on.")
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
