package app

import (
	"net/http"

	"github.com/labstack/echo/v4"
)

func healthy(c echo.Context) error { return c.String(http.StatusOK, "ok\n") }

func (s *Site) ready(c echo.Context) error {
	if err := s.deps.Ready(c.Request().Context()); err != nil {
		return c.String(http.StatusServiceUnavailable, "not ready: "+err.Error()+"\n")
	}
	// It still serves most requests, and during a deploy it may be one of few that do.
	if s.deps.Behind() {
		return c.String(http.StatusOK, "ok, but behind: another replica has put a different configuration in force\n")
	}
	return healthy(c)
}
