package app

import (
	"errors"
	"net/http"

	"github.com/labstack/echo/v4"

	"countersign/internal/approval"
	"countersign/internal/httpdoor"
	"countersign/web/templates"
)

// RefusalOf returns the refusal in err with its status, or nil for nil or a fault.
func RefusalOf(err error) (*approval.Error, int) {
	refusal, _ := errors.AsType[*approval.Error](err)
	return refusal, httpdoor.Status(approval.CodeOf(err))
}

// Refused returns a refusal as a form shows it.
func Refused(refusal *approval.Error) templates.Refused {
	return templates.Refused{Field: refusal.Field, Text: refusal.Message}
}

// showError turns whatever a handler returns into a page.
func (s *Site) showError(err error, e echo.Context) {
	c := s.contextOf(e)
	if c.Ctx().Err() != nil {
		return // nobody is left to read it
	}
	status, view := explainError(err)
	if status == http.StatusInternalServerError || errors.Is(err, approval.ErrNoDatabase) {
		view.RequestID = requestID(c)
		s.deps.Log.Error("request failed", "request", view.RequestID, "route", c.Path(), "error", err)
	}
	if c.Response().Committed {
		return
	}
	header := c.Response().Header()
	header.Del("Content-Disposition")
	header.Del("Content-Type")
	if c.FromHTMX() {
		header.Set("HX-Retarget", "body")
		header.Set("HX-Reswap", "innerHTML")
	}
	page := templates.Page{Title: view.Title}
	if c.WholePage(status, page, templates.ErrorPage(view)) == nil {
		return
	}
	// The navigation needs the database, which may be what failed.
	if err := c.Part(status, templates.Bare(templates.Frame{Page: page}, templates.ErrorPage(view))); err != nil {
		s.deps.Log.Debug("error page not sent", "request", requestID(c), "error", err)
	}
}

func explainError(err error) (int, templates.ErrorView) {
	refusal, status := RefusalOf(err)
	detail := "The fault is ours, and it has been logged. Try again in a moment."
	if refusal != nil {
		detail = refusal.Message
	} else if errors.Is(err, approval.ErrNoDatabase) {
		status, detail = http.StatusServiceUnavailable, httpdoor.NoDatabase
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
