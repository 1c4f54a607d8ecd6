package app

import (
	"errors"
	"maps"
	"net/http"
	"slices"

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
	if err := c.sendError(status, view); err != nil {
		s.deps.Log.Debug("error page not sent", "request", requestID(c), "error", err)
	}
}

func (c *Context) sendError(status int, view templates.ErrorView) error {
	if fromScript(c.Request()) {
		// The page stays, with whatever is typed in it.
		c.Response().Header().Set("HX-Reswap", "innerHTML")
		c.Response().Header().Set("HX-Retarget", "#trouble")
		return c.Part(status, templates.Trouble(view.Detail))
	}
	if c.returnPageRefused(status) {
		return c.goHomeInstead()
	}
	page := templates.Page{Title: view.Title}
	if status == http.StatusServiceUnavailable {
		view.Again = c.formAgain()
	} else if c.WholePage(status, page, templates.ErrorPage(view)) == nil {
		return nil
	}
	// The navigation needs the database, which may be what failed.
	return c.Part(status, templates.Bare(templates.Frame{Page: page}, templates.ErrorPage(view)))
}

// formAgain returns the request's form for sending once more, or nil. A password is never put on a page.
func (c *Context) formAgain() *templates.FormAgain {
	r := c.Request()
	if r.Method != http.MethodPost {
		return nil
	}
	// The session is looked up before the form is read.
	if r.PostForm == nil && readForm(approval.MaxBody)(c) != nil || r.PostForm.Has("password") {
		return nil
	}
	again := &templates.FormAgain{URL: r.URL.RequestURI()}
	for _, name := range slices.Sorted(maps.Keys(r.PostForm)) {
		for _, value := range r.PostForm[name] {
			field := templates.Input{Name: name, Value: value}
			if value != "" {
				field.Label = typedFields[name]
			}
			again.Fields = append(again.Fields, field)
		}
	}
	return again
}

// typedFields label the prose that is shown again, so that it can be copied. The rest is only kept.
var typedFields = map[string]string{"message": "Your message", "reason": "Your reason", "note": "Your note", "text": "What you wrote"}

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
	case http.StatusServiceUnavailable:
		return "Not available just now"
	case http.StatusInternalServerError:
		return "Something went wrong"
	}
	return "That did not work"
}
