package app

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/labstack/echo/v4"

	"countersign/internal/approval"
)

// Handler answers a request, or returns the error that becomes its page.
type Handler func(*Context) error

// Route is one thing that a browser can ask for. Its path names parameters as :id.
type Route struct {
	Method string
	Path   string
	Public bool // needs no sign-in
	Guests bool // takes a chat session's token too
}

// Routes lists the page routes.
func (s *Site) Routes() []Route { return slices.Clone(s.routes) }

// Group is where routes are added that have the same conditions.
type Group struct {
	site   *Site
	public bool
	guests bool
	steps  []Handler // run before each handler
}

// Public is for the pages that anyone may ask for.
func (s *Site) Public() Group {
	return Group{site: s, public: true, steps: []Handler{refuseCrossOrigin, refuseGuest, readForm(maxPublicForm)}}
}

// SignedIn is for the pages of a signed-in user. Anyone else is led to sign in.
func (s *Site) SignedIn() Group {
	return Group{site: s, steps: []Handler{refuseCrossOrigin, refuseGuest, requireSession, readForm(approval.MaxBody)}}
}

// Requesters is SignedIn for the pages that the embedded chat shows too.
func (s *Site) Requesters() Group {
	return Group{site: s, guests: true, steps: []Handler{refuseCrossOrigin, requireSessionOrGuest, readForm(approval.MaxBody)}}
}

// Guarded returns a group whose handlers run only if the guard returns nil.
func (g Group) Guarded(guard Handler) Group {
	g.steps = append(slices.Clone(g.steps), guard)
	return g
}

// GET adds a page. HEAD gets the same answer without its body.
func (g Group) GET(path string, h Handler) {
	g.add(http.MethodGet, path, h)
	g.site.echo.HEAD(path, g.serve(h))
}

// POST adds the target of a form, which is read before the handler runs.
func (g Group) POST(path string, h Handler) {
	g.add(http.MethodPost, path, func(c *Context) error { return c.once(h) })
}

func (g Group) add(method, path string, h Handler) {
	g.site.routes = append(g.site.routes, Route{method, path, g.public, g.guests})
	g.site.echo.Add(method, path, g.serve(h))
}

func (g Group) serve(h Handler) echo.HandlerFunc {
	steps := append(slices.Clone(g.steps), h)
	return func(e echo.Context) error {
		c := g.site.contextOf(e)
		for _, step := range steps {
			// A step that has answered, as by leading to sign-in, is the last.
			if err := step(c); err != nil || c.Response().Committed {
				return err
			}
		}
		return nil
	}
}

// maxPublicForm is small, since anyone can have the server hold that much.
const maxPublicForm = 16 << 10

// readForm refuses a form that cannot be read whole, which would otherwise look empty.
func readForm(limit int64) Handler {
	size := fmt.Sprintf("%d KiB", limit>>10)
	if limit >= 1<<20 {
		size = fmt.Sprintf("%d MiB", limit>>20)
	}
	return func(c *Context) error {
		r := c.Request()
		if r.Method != http.MethodPost {
			return nil
		}
		r.Body = http.MaxBytesReader(c.Response().Writer, r.Body, limit)
		err := r.ParseForm()
		if _, over := errors.AsType[*http.MaxBytesError](err); over || r.ContentLength > limit {
			return approval.Errorf(approval.TooLarge, "The form is larger than %s. Go back and shorten it.", size)
		}
		if err != nil && approval.CodeOf(err) == "" {
			return approval.Errorf(approval.BadRequest, "The form could not be read. Go back and send it again.")
		}
		return err
	}
}
