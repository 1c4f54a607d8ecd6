package app

import (
	"bytes"
	"fmt"
	"net/http"

	"github.com/a-h/templ"

	"countersign/web/templates"
)

// Page answers with the content alone if htmx asked for a part of the page,
// and otherwise with the content in its frame.
func (c *Context) Page(status int, page templates.Page, content templ.Component) error {
	if c.Request().Header.Get("HX-Request-Type") == "partial" {
		return c.Part(status, content)
	}
	return c.WholePage(status, page, content)
}

// WholePage answers with the content in its frame.
func (c *Context) WholePage(status int, page templates.Page, content templ.Component) error {
	if c.Embedded() {
		return c.Part(status, templates.EmbeddedPage(page, content))
	}
	flash, err := c.takeFlash()
	if err != nil {
		return err
	}
	if c.Request().Method == http.MethodPost && page.Path == "" {
		page.Path = c.cameFrom()
	}
	if page.Bare || c.Actor.Email == "" {
		return c.Part(status, templates.Bare(templates.Frame{Page: page, Flash: flash}, content))
	}
	frame, err := c.frame()
	if err != nil {
		return err
	}
	frame.Page, frame.Flash = page, flash
	return c.Part(status, templates.Layout(frame, content))
}

// Part answers with the component alone.
func (c *Context) Part(status int, component templ.Component) error {
	var html bytes.Buffer
	if err := component.Render(c.Ctx(), &html); err != nil {
		return fmt.Errorf("render: %w", err)
	}
	return c.HTMLBlob(status, html.Bytes())
}

// GoTo sends the whole window to a path, also when a script asked.
func (c *Context) GoTo(path string) error {
	if fromScript(c.Request()) {
		c.Response().Header().Set("HX-Redirect", path)
		return c.NoContent(http.StatusNoContent)
	}
	return c.Redirect(http.StatusSeeOther, path)
}
