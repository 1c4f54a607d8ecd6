package inbox

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"countersign/internal/app"
	"countersign/internal/approval"
	"countersign/internal/policy"
	"countersign/web/templates"
)

// stopTarget names a tool or an agent in one form value.
func stopTarget(kind approval.StopKind, name string) string { return string(kind) + ":" + name }

func postedTarget(c *app.Context) (approval.StopKind, string) {
	kind, name, _ := strings.Cut(c.Posted("target"), ":")
	return approval.StopKind(kind), name
}

func (h Pages) stopsPage(c *app.Context) error { return h.showStops(c, http.StatusOK, nil) }

func (h Pages) showStops(c *app.Context, status int, refusal *approval.Error) error {
	actor := c.Actor
	if !c.Policy.Roles.MayStopAny(actor.Roles) {
		return approval.Errorf(approval.Forbidden, "Only reviewers and administrators can stop a tool.")
	}
	stops, err := h.Inbox.Stops(c.Ctx(), actor)
	if err != nil {
		return err
	}
	v := templates.StopsView{
		Targets: stopTargets(c.Policy, actor), Refusal: templates.Message{Tone: templates.Bad, Text: errorElsewhere(refusal)},
		Target: templates.Input{Name: "target", Label: "What to stop", Value: c.FormValue("target"), Required: true},
		Reason: templates.Input{
			Name: "reason", Label: "Reason", Hint: "Requesters see this reason when their call is blocked, so keep confidential details out of it.",
			Value: c.Posted("reason"), Error: errorAt(refusal, "reason"), Required: true, Autocomplete: "off", Draft: "stop-reason",
		},
	}
	if refusal != nil && refusal.Code == approval.Conflict {
		v.Refusal.Tone = templates.Info // what was wanted holds
	}
	for i, banner := range app.StopBanners(c.Policy, stops) {
		row := templates.StopRow{StopBanner: banner, At: stops[i].At}
		if c.Policy.Roles.MayStop(actor.Roles, stops[i].Kind, stops[i].Name) {
			row.Target, row.Placed = stopTarget(stops[i].Kind, stops[i].Name), placedAt(stops[i])
		}
		v.Stops = append(v.Stops, row)
	}
	return c.Page(status, templates.Page{Title: "Stops", Section: templates.SectionStops, Scripts: []string{"hold.js", "stops.js"}}, templates.Stops(v))
}

func stopTargets(p *policy.Snapshot, actor approval.Actor) []templates.Option {
	options := []templates.Option{{Label: "Choose…"}}
	add := func(kind approval.StopKind, name, label string) {
		if p.Roles.MayStop(actor.Roles, kind, name) {
			options = append(options, templates.Option{Value: stopTarget(kind, name), Label: label})
		}
	}
	for _, tool := range p.Tools.All() {
		add(approval.StopTool, tool.Name, "Tool: "+p.ToolTitle(tool.Name))
	}
	for _, name := range slices.Sorted(maps.Keys(p.Config.Agents)) {
		add(approval.StopAgent, name, "Whole agent: "+p.AgentTitle(name))
	}
	return options
}

func (h Pages) placeStop(c *app.Context) error {
	kind, name := postedTarget(c)
	if name == "" && c.Policy.Roles.MayStopAny(c.Actor.Roles) {
		return h.showStops(c, http.StatusBadRequest, approval.Errorf(approval.BadRequest, "Choose what to stop."))
	}
	err := h.Engine.Stop(c.Ctx(), c.Actor, kind, name, c.Posted("reason"))
	if approval.CodeOf(err) == approval.Conflict {
		return h.alreadyStopped(c, kind, name)
	}
	return h.afterStop(c, err)
}

// alreadyStopped shows the form again with the reason that was typed, unless that is the one recorded.
func (h Pages) alreadyStopped(c *app.Context, kind approval.StopKind, name string) error {
	stop, err := h.stopOn(c, kind, name)
	if err != nil {
		return err
	}
	text := app.StoppedTitle(c.Policy, kind, name) + " was already stopped"
	if stop.By == c.Actor.Email && stop.Reason == strings.TrimSpace(c.Posted("reason")) {
		return c.Done("/stops", text+" by you.")
	}
	return h.showStops(c, http.StatusOK, approval.Errorf(approval.Conflict, "%s, and the first reason stands.", text))
}

// liftStop lifts only the stop that the page showed, if the form says which.
func (h Pages) liftStop(c *app.Context) error {
	kind, name := postedTarget(c)
	title := app.StoppedTitle(c.Policy, kind, name)
	stop, err := h.stopOn(c, kind, name)
	if err != nil {
		return err
	}
	if saw := c.Posted("placed"); saw != "" && stop.By != "" && saw != placedAt(stop) {
		return h.afterStop(c, c.Flash(templates.Warn, title+" has been stopped again since, by "+stop.By+". Read the new reason before you lift it."))
	}
	err = h.Engine.Lift(c.Ctx(), c.Actor, kind, name)
	if approval.CodeOf(err) == approval.Conflict {
		err = c.Flash(templates.Good, title+" can run again: its stop had already been lifted.")
	} else if err == nil {
		err = c.Flash(templates.Good, title+" can run again.")
	}
	return h.afterStop(c, err)
}

// stopOn returns the zero Stop if there is none.
func (h Pages) stopOn(c *app.Context, kind approval.StopKind, name string) (approval.Stop, error) {
	stops, err := h.Inbox.Stops(c.Ctx(), c.Actor)
	if i := slices.IndexFunc(stops, func(s approval.Stop) bool { return s.Kind == kind && s.Name == name }); i >= 0 {
		return stops[i], err
	}
	return approval.Stop{}, err
}

// placedAt tells a stop from a later one on the same thing.
func placedAt(s approval.Stop) string { return strconv.FormatInt(s.At.UnixMicro(), 10) }

func (h Pages) afterStop(c *app.Context, err error) error {
	if refusal, status := app.RefusalOf(err); refusal != nil {
		return h.showStops(c, status, refusal)
	} else if err != nil {
		return err
	}
	return c.GoTo("/stops")
}
