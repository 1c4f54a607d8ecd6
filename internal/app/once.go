package app

import (
	"bytes"
	"context"
	"crypto/sha256"
	"maps"
	"net/http"

	"github.com/labstack/echo/v4"

	"countersign/web/templates"
)

// once runs the handler, unless this very form has been answered: a double
// click or a reload then gets the same answer, and does nothing again.
func (c *Context) once(h Handler) error {
	if c.Posted(templates.OnceField) == "" {
		return h(c)
	}
	form := c.formID(c.SessionSecret())
	for {
		a, first := c.site.answers.claim(form)
		if first {
			return c.answerFirst(form, a, h)
		}
		if repeated, err := c.repeat(a); repeated || err != nil {
			return err
		}
	}
}

func (c *Context) formID(session string) formID {
	r := c.Request()
	return sha256.Sum256([]byte(session + " " + r.URL.RequestURI() + " " + r.PostForm.Encode()))
}

func (c *Context) answerFirst(form formID, a *answer, h Handler) error {
	request, response := c.Request(), c.Response()
	// The second click makes the browser hang up on the first, which must still finish.
	c.SetRequest(request.WithContext(context.WithoutCancel(request.Context())))
	writer := response.Writer
	response.Writer = recorder{writer, &a.body}
	defer func() {
		c.SetRequest(request)
		response.Writer = writer
		forms := []formID{form}
		if a.startedSession = c.newSession != ""; a.startedSession {
			forms = append(forms, c.formID(c.newSession))
		}
		if response.Committed && response.Status < http.StatusBadRequest {
			a.status, a.header = response.Status, response.Header().Clone()
			a.header.Del(echo.HeaderXRequestID)
		}
		c.site.answers.finish(a, forms)
	}()
	return h(c)
}

// repeat waits for an answer and sends it, unless it was a refusal.
func (c *Context) repeat(a *answer) (repeated bool, err error) {
	if err := a.wait(c.Ctx()); err != nil || a.status == 0 {
		return false, err
	}
	maps.Copy(c.Response().Header(), a.header.Clone())
	c.Response().WriteHeader(a.status)
	_, err = c.Response().Write(a.body.Bytes())
	return true, err
}

// repeatWithoutSession answers a form that ended its own session the first time, as changing a password does.
func (c *Context) repeatWithoutSession() (repeated bool, err error) {
	hasForm := c.Request().Method == http.MethodPost && readForm(maxPublicForm)(c) == nil
	if !hasForm {
		return false, nil
	}
	a := c.site.answers.find(c.formID(c.SessionSecret()))
	if a == nil {
		return false, nil
	}
	// Any other answer is for a session that has ended since, and may show a secret.
	if err := a.wait(c.Ctx()); err != nil || !a.startedSession {
		return false, err
	}
	return c.repeat(a)
}

// recorder copies the body of a response.
type recorder struct {
	http.ResponseWriter
	body *bytes.Buffer
}

func (r recorder) Write(p []byte) (int, error) {
	r.body.Write(p)
	return r.ResponseWriter.Write(p)
}

func (r recorder) Unwrap() http.ResponseWriter { return r.ResponseWriter }
