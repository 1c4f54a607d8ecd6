package app

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/labstack/echo/v4"

	"countersign/internal/approval"
	"countersign/internal/tools"
	"countersign/web/templates"
)

// maxCount is the largest count that is shown exactly.
const maxCount = 99

// home leads to the user's main page.
func (a *App) home(c echo.Context) error {
	actor := actorOf(c)
	if a.reviews(actor) {
		return redirect(c, "/inbox")
	}
	if links := a.navigation(actor, false); len(links) > 0 {
		return redirect(c, "/"+string(links[0].Section))
	}
	return redirect(c, "/account")
}

func (a *App) frame(ctx context.Context, actor approval.Actor) (templates.Frame, error) {
	waiting, err := a.countCalls(ctx, actor, approval.ViewWaiting)
	if err != nil {
		return templates.Frame{}, err
	}
	stops, err := a.Inbox.Stops(ctx, actor)
	if err != nil {
		return templates.Frame{}, err
	}
	return templates.Frame{
		User:    cmp.Or(actor.Name, actor.Email),
		Links:   a.navigation(actor, waiting != ""),
		Waiting: waiting,
		Stops:   a.stopBanners(stops),
	}, nil
}

// navigation lists what the user may use.
func (a *App) navigation(actor approval.Actor, callsWait bool) []templates.NavLink {
	var links []templates.NavLink
	add := func(may bool, section templates.Section, label string) {
		if may {
			links = append(links, templates.NavLink{Section: section, Label: label})
		}
	}
	chat, _ := a.agentsOf(actor)
	add(len(chat) > 0, templates.SectionChat, "Chat")
	add(callsWait || a.hasInbox(actor), templates.SectionInbox, "Inbox")
	add(a.Policy.Snapshot().Roles.MayAudit(actor.Roles), templates.SectionAudit, "Audit")
	add(a.Policy.Snapshot().Roles.MayAdmin(actor.Roles), templates.SectionAdmin, "Admin")
	add(a.placesStops(actor), templates.SectionStops, "Stops")
	return links
}

func (a *App) reviews(actor approval.Actor) bool {
	return len(a.Policy.Snapshot().Roles.Authority(actor.Roles).Grants) > 0
}

func (a *App) placesStops(actor approval.Actor) bool {
	return a.reviews(actor) || a.Policy.Snapshot().Roles.MayAdmin(actor.Roles)
}

// hasInbox is true for reviewers, and for those whose agents have no chat in which to confirm a call.
func (a *App) hasInbox(actor approval.Actor) bool {
	_, outside := a.agentsOf(actor)
	return a.reviews(actor) || len(outside) > 0
}

// agentsOf names the agents that the user may use: those that chat, and those driven from outside.
func (a *App) agentsOf(actor approval.Actor) (chat, outside []string) {
	for _, name := range slices.Sorted(maps.Keys(a.Policy.Snapshot().Config.Agents)) {
		switch {
		case !a.Policy.Snapshot().Roles.MayUse(actor.Roles, name):
		case len(a.Policy.Snapshot().Config.Agents[name].Models) > 0:
			chat = append(chat, name)
		default:
			outside = append(outside, name)
		}
	}
	return chat, outside
}

// countCalls returns a view's size for display: empty for none, and capped.
func (a *App) countCalls(ctx context.Context, actor approval.Actor, view approval.View) (string, error) {
	n, err := a.Inbox.CountCalls(ctx, actor, approval.CallFilter{View: view, Limit: maxCount + 1})
	switch {
	case n == 0:
		return "", err
	case n > maxCount:
		return strconv.Itoa(maxCount) + "+", err
	}
	return strconv.Itoa(n), err
}

func (a *App) stopBanners(stops []approval.Stop) []templates.StopBanner {
	banners := make([]templates.StopBanner, len(stops))
	for i, s := range stops {
		banners[i] = templates.StopBanner{What: a.stoppedTitle(s.Kind, s.Name), By: s.By, Reason: s.Reason}
	}
	return banners
}

func (a *App) stoppedTitle(kind approval.StopKind, name string) string {
	if kind == approval.StopAgent {
		return "The agent “" + a.agentTitle(name) + "”"
	}
	return "“" + a.toolTitle(name) + "”"
}

// toolTitle returns a tool's name in words, also once it is no longer configured.
func (a *App) toolTitle(name string) string {
	if tool, ok := a.Policy.Snapshot().Tools.Get(name); ok && tool.Title != "" {
		return tool.Title
	}
	return tools.Label(name)
}

func (a *App) agentTitle(name string) string {
	return cmp.Or(a.Policy.Snapshot().Config.Agents[name].Title, name)
}
