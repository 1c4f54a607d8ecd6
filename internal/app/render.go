package app

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"

	"github.com/a-h/templ"
	"github.com/labstack/echo/v4"

	"countersign/internal/approval"
	"countersign/internal/httpdoor"
	"countersign/web/templates"
)

// render answers with the content alone if htmx asked for a part of the page,
// and otherwise with the content in its frame.
func (a *App) render(c echo.Context, status int, page templates.Page, content templ.Component) error {
	if c.Request().Header.Get("HX-Request-Type") == "partial" {
		return writeHTML(c, status, content)
	}
	return a.renderPage(c, status, page, content)
}

func (a *App) renderPage(c echo.Context, status int, page templates.Page, content templ.Component) error {
	flash, err := a.takeFlash(c)
	if err != nil {
		return err
	}
	if page.Bare || actorOf(c).Email == "" {
		return writeHTML(c, status, templates.Bare(templates.Frame{Page: page, Flash: flash}, content))
	}
	frame, err := a.frame(c.Request().Context(), actorOf(c))
	if err != nil {
		return err
	}
	frame.Page, frame.Flash = page, flash
	return writeHTML(c, status, templates.Layout(frame, content))
}

func writeHTML(c echo.Context, status int, component templ.Component) error {
	var html bytes.Buffer
	if err := component.Render(c.Request().Context(), &html); err != nil {
		return fmt.Errorf("render: %w", err)
	}
	return c.HTMLBlob(status, html.Bytes())
}

func fromHTMX(c echo.Context) bool { return c.Request().Header.Get("HX-Request") == "true" }

// redirect sends the whole window to a path, also when htmx asked.
func redirect(c echo.Context, path string) error {
	if fromHTMX(c) {
		c.Response().Header().Set("HX-Redirect", path)
		return c.NoContent(http.StatusNoContent)
	}
	return c.Redirect(http.StatusSeeOther, path)
}

// refusalOf returns the refusal in err with its status, or nil for nil or a fault.
func refusalOf(err error) (*approval.Error, int) {
	refusal, _ := errors.AsType[*approval.Error](err)
	return refusal, httpdoor.Status(approval.CodeOf(err))
}

// showError turns whatever a handler returns into a page.
func (a *App) showError(err error, c echo.Context) {
	if c.Request().Context().Err() != nil {
		return // nobody is left to read it
	}
	status, view := explainError(err)
	if status == http.StatusInternalServerError {
		view.RequestID = requestID(c)
		a.Log.Error("request failed", "request", view.RequestID, "route", c.Path(), "error", err)
	}
	if c.Response().Committed {
		return
	}
	header := c.Response().Header()
	header.Del("Content-Disposition")
	header.Del("Content-Type")
	if fromHTMX(c) {
		header.Set("HX-Retarget", "body")
		header.Set("HX-Reswap", "innerHTML")
	}
	page := templates.Page{Title: view.Title}
	if a.renderPage(c, status, page, templates.ErrorPage(view)) == nil {
		return
	}
	// The navigation needs the database, which may be what failed.
	if err := writeHTML(c, status, templates.Bare(templates.Frame{Page: page}, templates.ErrorPage(view))); err != nil {
		a.Log.Debug("error page not sent", "request", requestID(c), "error", err)
	}
}

func explainError(err error) (int, templates.ErrorView) {
	refusal, status := refusalOf(err)
	detail := "The fault is ours, and it has been logged. Try again in a moment."
	if refusal != nil {
		detail = refusal.Message
	} else if routing, ok := errors.AsType[*echo.HTTPError](err); ok && routing.Code < http.StatusInternalServerError {
		status, detail = routing.Code, "There is no page at this address. Check the link that brought you here."
	}
	return status, templates.ErrorView{Title: errorTitle(status), Detail: detail}
}

func errorTitle(status int) string {
	switch status {
	case http.StatusForbidden:
		return "Not allowed"
	case http.StatusNotFound, http.StatusMethodNotAllowed:
		return "Not found"
	case http.StatusRequestEntityTooLarge:
		return "Too large"
	case http.StatusTooManyRequests:
		return "Too many requests"
	case http.StatusInternalServerError:
		return "Something went wrong"
	}
	return "That did not work"
}
