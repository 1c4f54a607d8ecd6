package account

import (
	"net/http"
	"strings"

	"countersign/internal/app"
	"countersign/web/templates"
)

const forgotPath = "/login/forgot"

func (h Pages) forgotPage(c *app.Context) error {
	return h.showForgot(c, http.StatusOK, templates.ForgotView{Email: c.QueryParam("email")})
}

func (h Pages) showForgot(c *app.Context, status int, v templates.ForgotView) error {
	v.Mails, v.SSO = h.Accounts.MailsLinks(), h.Accounts.HasSSO()
	return c.Page(status, barePage("Forgot password"), templates.Forgot(v))
}

func (h Pages) requestReset(c *app.Context) error {
	v := templates.ForgotView{Email: strings.TrimSpace(c.Posted("email"))}
	err := h.Accounts.RequestReset(c.Ctx(), v.Email, c.RealIP())
	if refusal, status := app.RefusalOf(err); refusal != nil {
		v.Refused = app.Refused(refusal)
		return h.showForgot(c, status, v)
	} else if err != nil {
		return err
	}
	v.Asked = true
	return h.showForgot(c, http.StatusOK, v)
}
