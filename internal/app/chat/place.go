package chat

import (
	"net/url"
	"strconv"

	"countersign/internal/app"
	"countersign/internal/app/view"
)

// place is what a chat page shows.
type place struct {
	id     string // of the conversation; empty for a new one
	before int    // the message before which it is read; 0 for its latest
	after  string // the cursor of the list's page
}

func placeOf(c *app.Context, id string) place {
	return place{id: id, before: view.Before(c.QueryParam("before")), after: c.QueryParam("after")}
}

func (p place) from(before int) place {
	p.before = before
	return p
}

func (p place) url() string { return view.Link(view.ChatPath(p.id), p.query()...) }

func (p place) streamURL() string {
	return view.Link("/chat/events", append(p.query(), "conversation", p.id)...)
}

func (p place) query() []string {
	if p.before == 0 {
		return []string{"after", p.after}
	}
	return []string{"after", p.after, "before", strconv.Itoa(p.before)}
}

// listURL leads to a page of the list, which a phone shows by itself.
func listURL(after string) string {
	if after == "" {
		return "/chat?list"
	}
	return "/chat?list&after=" + url.QueryEscape(after)
}
