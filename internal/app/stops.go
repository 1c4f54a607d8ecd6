package app

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"countersign/internal/approval"
	"countersign/web/templates"
)

func (a *App) stopRoutes(r routes) {
	r.user.GET("/stops", a.stopsPage)
	r.user.POST("/stops", a.placeStop)
	r.user.POST("/stops/lift", a.liftStop)
}

// stopTarget names a tool or an agent in one form value.
func stopTarget(kind approval.StopKind, name string) string { return string(kind) + ":" + name }

func postedTarget(c echo.Context) (approval.StopKind, string) {
	kind, name, _ := strings.Cut(c.Request().PostFormValue("target"), ":")
	return approval.StopKind(kind), name
}

func (a *App) stopsPage(c echo.Context) error { return a.showStops(c, http.StatusOK, nil) }

func (a *App) showStops(c echo.Context, status int, refusal *approval.Error) error {
	actor := actorOf(c)
	if !a.placesStops(actor) {
		return approval.Errorf(approval.Forbidden, "Only reviewers and administrators can stop a tool.")
	}
	stops, err := a.Inbox.Stops(c.Request().Context(), actor)
	if err != nil {
		return err
	}
	v := templates.StopsView{
		Targets: a.stopTargets(actor), Error: errorElsewhere(refusal),
		Target: templates.Input{Name: "target", Label: "What to stop", Value: c.FormValue("target"), Required: true},
		Reason: templates.Input{
			Name: "reason", Label: "Reason", Hint: "Requesters see this reason when their call is blocked, so keep confidential details out of it.",
			Value: c.Request().PostFormValue("reason"), Error: errorAt(refusal, "reason"), Required: true, Autocomplete: "off",
		},
	}
	for i, banner := range a.stopBanners(stops) {
		row := templates.StopRow{StopBanner: banner, At: stops[i].At}
		if a.Policy.Snapshot().Roles.MayStop(actor.Roles, stops[i].Kind, stops[i].Name) {
			row.Target = stopTarget(stops[i].Kind, stops[i].Name)
		}
		v.Stops = append(v.Stops, row)
	}
	return a.render(c, status, templates.Page{Title: "Stops", Section: templates.SectionStops}, templates.Stops(v))
}

func (a *App) stopTargets(actor approval.Actor) []templates.Option {
	options := []templates.Option{{Label: "Choose…"}}
	add := func(kind approval.StopKind, name, label string) {
		if a.Policy.Snapshot().Roles.MayStop(actor.Roles, kind, name) {
			options = append(options, templates.Option{Value: stopTarget(kind, name), Label: label})
		}
	}
	for _, tool := range a.Policy.Snapshot().Tools.All() {
		add(approval.StopTool, tool.Name, "Tool: "+a.toolTitle(tool.Name))
	}
	for _, name := range slices.Sorted(maps.Keys(a.Policy.Snapshot().Config.Agents)) {
		add(approval.StopAgent, name, "Whole agent: "+a.agentTitle(name))
	}
	return options
}

func (a *App) placeStop(c echo.Context) error {
	kind, name := postedTarget(c)
	if name == "" && a.placesStops(actorOf(c)) {
		return a.showStops(c, http.StatusBadRequest, approval.Errorf(approval.BadRequest, "Choose what to stop."))
	}
	return a.afterStop(c, a.Engine.Stop(c.Request().Context(), actorOf(c), kind, name, c.Request().PostFormValue("reason")))
}

func (a *App) liftStop(c echo.Context) error {
	kind, name := postedTarget(c)
	err := a.Engine.Lift(c.Request().Context(), actorOf(c), kind, name)
	if err == nil {
		err = a.flash(c, templates.Good, a.stoppedTitle(kind, name)+" can run again.")
	}
	return a.afterStop(c, err)
}

func (a *App) afterStop(c echo.Context, err error) error {
	if refusal, status := refusalOf(err); refusal != nil {
		return a.showStops(c, status, refusal)
	} else if err != nil {
		return err
	}
	return redirect(c, "/stops")
}
