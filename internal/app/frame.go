package app

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/a-h/templ"

	"countersign/internal/approval"
	"countersign/internal/inbox"
	"countersign/internal/live"
	"countersign/internal/policy"
	"countersign/web/templates"
)

const (
	// maxCount is the largest count that is shown exactly.
	maxCount = 99
	// CountsLag lets every open inbox get its rows before any page gets its counts.
	CountsLag = 150 * time.Millisecond
)

// home leads to the user's main page.
func home(c *Context) error {
	if c.Policy.Roles.Reviews(c.Actor) {
		return c.GoTo("/inbox")
	}
	if links := navigation(c.Policy, c.Actor, false); len(links) > 0 {
		return c.GoTo("/" + string(links[0].Section))
	}
	return c.GoTo("/account")
}

func (c *Context) frame() (templates.Frame, error) {
	frame, err := c.site.liveFrame(c.Ctx(), c.Policy, c.Actor)
	frame.User, frame.Links = cmp.Or(c.Actor.Name, c.Actor.Email), navigation(c.Policy, c.Actor, frame.Waiting != "")
	frame.Email = c.Actor.Email
	return frame, err
}

// liveFrame reads the parts of the frame that change while a page is open.
func (s *Site) liveFrame(ctx context.Context, p *policy.Snapshot, actor approval.Actor) (templates.Frame, error) {
	waiting, err := CountCalls(ctx, s.deps.Inbox, actor, approval.CallFilter{View: approval.ViewWaiting})
	if err != nil {
		return templates.Frame{}, err
	}
	stops, err := s.deps.Inbox.Stops(ctx, actor)
	return templates.Frame{Waiting: waiting, Stops: StopBanners(p, stops)}, err
}

// FrameFeed keeps the inbox's count and the stop banners current.
func (c *Context) FrameFeed() Feed {
	return Feed{Topics: []live.Topic{live.Inbox}, Lag: CountsLag, Parts: func(ctx context.Context, p *policy.Snapshot) ([]templ.Component, error) {
		frame, err := c.site.liveFrame(ctx, p, c.Actor)
		return []templ.Component{templates.WaitingCount(frame.Waiting), templates.StopBanners(frame.Stops)}, err
	}}
}

// navigation lists what the user may use.
func navigation(p *policy.Snapshot, actor approval.Actor, callsWait bool) []templates.NavLink {
	var links []templates.NavLink
	add := func(may bool, section templates.Section, label string) {
		if may {
			links = append(links, templates.NavLink{Section: section, Label: label})
		}
	}
	chat, _ := p.AgentsOf(actor)
	add(len(chat) > 0, templates.SectionChat, "Chat")
	add(callsWait || HasInbox(p, actor), templates.SectionInbox, "Inbox")
	add(p.Roles.MayAudit(actor.Roles), templates.SectionAudit, "Audit")
	add(p.Roles.MayAdmin(actor.Roles), templates.SectionAdmin, "Admin")
	add(p.Roles.MayStopAny(actor.Roles), templates.SectionStops, "Stops")
	return links
}

// HasInbox is true for reviewers, and for those whose agents have no chat in which to confirm a call.
func HasInbox(p *policy.Snapshot, actor approval.Actor) bool {
	if p.Roles.Reviews(actor) {
		return true
	}
	_, outside := p.AgentsOf(actor)
	return len(outside) > 0
}

// CountCalls returns a view's size for display: empty for none, and capped.
func CountCalls(ctx context.Context, calls *inbox.Inbox, actor approval.Actor, f approval.CallFilter) (string, error) {
	f.Limit = maxCount + 1
	n, err := calls.CountCalls(ctx, actor, f)
	switch {
	case n == 0:
		return "", err
	case n > maxCount:
		return strconv.Itoa(maxCount) + "+", err
	}
	return strconv.Itoa(n), err
}

// StopBanners puts stops into words.
func StopBanners(p *policy.Snapshot, stops []approval.Stop) []templates.StopBanner {
	banners := make([]templates.StopBanner, len(stops))
	for i, s := range stops {
		banners[i] = templates.StopBanner{What: StoppedTitle(p, s.Kind, s.Name), By: s.By, Reason: s.Reason}
	}
	return banners
}

// StoppedTitle names a tool or an agent at the start of a sentence.
func StoppedTitle(p *policy.Snapshot, kind approval.StopKind, name string) string {
	if kind == approval.StopAgent {
		return "The agent “" + p.AgentTitle(name) + "”"
	}
	return "“" + p.ToolTitle(name) + "”"
}
