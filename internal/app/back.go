package app

import (
	"net/http"
	"net/url"
	"path"
	"slices"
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
