package app

import (
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"countersign/web/templates"
)

// cameFrom returns the page that a form was sent from. If a POST drew that
// page, its address cannot be asked for, so this is the nearest page above it.
func (c *Context) cameFrom() string {
	from, err := url.Parse(c.Request().Referer())
	if err != nil || !c.isOurs(from) {
		return "/"
	}
	for path.IsAbs(from.Path) && !c.site.hasPage(from.Path) {
		from = &url.URL{Path: path.Dir(from.Path)}
	}
	return LocalPath(from.RequestURI())
}

// isOurs also goes by base_url, since a proxy may send us another Host than the browser asked for.
func (c *Context) isOurs(u *url.URL) bool {
	return u.Host == c.Request().Host || u.Scheme+"://"+u.Host == c.site.baseURL
}

func (s *Site) hasPage(address string) bool {
	found := s.echo.NewContext(nil, nil)
	s.echo.Router().Find(http.MethodGet, address, found)
	return slices.ContainsFunc(s.routes, func(r Route) bool { return r.Method == http.MethodGet && r.Path == found.Path() })
}

// returnCookie names the page that signing in has just led to.
const returnCookie = "countersign_return"

// ReturnTo leads to the page that was asked for before signing in. That may
// have been somebody else's, so the main page stands in for it if it is refused.
func (c *Context) ReturnTo(page string) error {
	if page != "/" {
		if err := c.SetSignedCookie(returnCookie, page, flashLifetime); err != nil {
			return err
		}
	}
	return c.GoTo(page)
}

// returnPageRefused reports whether the status refuses the page that ReturnTo has just led to.
func (c *Context) returnPageRefused(status int) bool {
	refused := status == http.StatusForbidden || status == http.StatusNotFound || status == http.StatusMethodNotAllowed
	return refused && c.Request().Method == http.MethodGet && c.SignedCookie(returnCookie) == c.Request().URL.RequestURI()
}

func (c *Context) goHomeInstead() error {
	if err := c.SetSignedCookie(returnCookie, "", -time.Second); err != nil {
		return err
	}
	if err := c.Flash(templates.Info, "The page that was open before is not one that you can see, so this is your main page."); err != nil {
		return err
	}
	return c.GoTo("/")
}

// maxNext keeps the page to return to small enough for a cookie.
const maxNext = 1000

// LocalPath returns next if it is a page of this site, and otherwise "/".
// Browsers read a backslash as a slash; Parse refuses the control characters that they drop.
func LocalPath(next string) string {
	u, err := url.Parse(next)
	if err != nil || len(next) > maxNext || !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") {
		return "/"
	}
	// Writing the URL out again may undo escapes, so the decoded path must be safe too.
	if strings.HasPrefix(u.Path, "//") || strings.Contains(u.Path, `\`) {
		return "/"
	}
	return u.RequestURI()
}
