package inbox

import (
	"maps"
	"net/http"
	"slices"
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
		Targets: stopTargets(c.Policy, actor), Error: errorElsewhere(refusal),
		Target: templates.Input{Name: "target", Label: "What to stop", Value: c.FormValue("target"), Required: true},
		Reason: templates.Input{
			Name: "reason", Label: "Reason", Hint: "Requesters see this reason when their call is blocked, so keep confidential details out of it.",
			Value: c.Posted("reason"), Error: errorAt(refusal, "reason"), Required: true, Autocomplete: "off",
		},
	}
	for i, banner := range app.StopBanners(c.Policy, stops) {
		row := templates.StopRow{StopBanner: banner, At: stops[i].At}
		if c.Policy.Roles.MayStop(actor.Roles, stops[i].Kind, stops[i].Name) {
			row.Target = stopTarget(stops[i].Kind, stops[i].Name)
		}
		v.Stops = append(v.Stops, row)
	}
	return c.Page(status, templates.Page{Title: "Stops", Section: templates.SectionStops}, templates.Stops(v))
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
	return h.afterStop(c, h.Engine.Stop(c.Ctx(), c.Actor, kind, name, c.Posted("reason")))
}

func (h Pages) liftStop(c *app.Context) error {
	kind, name := postedTarget(c)
	err := h.Engine.Lift(c.Ctx(), c.Actor, kind, name)
	if err == nil {
		err = c.Flash(templates.Good, app.StoppedTitle(c.Policy, kind, name)+" can run again.")
	}
	return h.afterStop(c, err)
}

func (h Pages) afterStop(c *app.Context, err error) error {
	if refusal, status := app.RefusalOf(err); refusal != nil {
		return h.showStops(c, status, refusal)
	} else if err != nil {
		return err
	}
	return c.GoTo("/stops")
}
