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
	return healthy(c)
}
