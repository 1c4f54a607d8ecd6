package admin

import (
	"net/http"
	"strconv"

	"github.com/labstack/echo/v4"

	"countersign/internal/account"
	"countersign/internal/app"
	"countersign/internal/approval"
	"countersign/internal/policy"
	"countersign/web/templates"
)

func (h Pages) healthPage(c *app.Context) error {
	health, err := h.Accounts.Health(c.Ctx(), c.Actor)
	if err != nil {
		return err
	}
	err = h.Engine.Replica.RequireCurrent(c.Ctx(), c.Policy)
	behind := approval.CodeOf(err) == approval.Unavailable
	if err != nil && !behind {
		return err
	}
	jobs := make([]templates.FailedJob, len(health.FailedJobs))
	for i, job := range health.FailedJobs {
		jobs[i].FailedJob = job
		if jobs[i].Obstacle, err = h.Notify.Obstacle(c.Ctx(), job); err != nil {
			return err
		}
	}
	slack, err := h.slackHealth(c)
	if err != nil {
		return err
	}
	return render(c, http.StatusOK, "Health", templates.AdminHealth(templates.HealthView{
		Health: health, Jobs: jobs, Behind: behind, LacksKey: h.Audit.KeyReplaced() != nil,
		Slack: slack, Servers: c.Policy.Tools.Servers(), CostRows: costRows(c.Policy, health),
	}))
}

// slackHealth is nil without the app.
func (h Pages) slackHealth(c *app.Context) (*templates.SlackHealth, error) {
	if c.Policy.Config.Notify.SlackApp() == nil {
		return nil, nil
	}
	direct, err := h.Notify.DirectHealth(c.Ctx(), c.Actor)
	socket := h.Slack.Status()
	view := &templates.SlackHealth{Connected: socket.Connected, Since: socket.Since, Error: socket.Error, Waiting: direct.Waiting}
	for _, t := range direct.Troubles {
		view.Troubles = append(view.Troubles, templates.SlackTrouble(t))
	}
	return view, err
}

// costRows sets only today against a budget, since earlier days may have had another.
func costRows(p *policy.Snapshot, health account.Health) []templates.CostRow {
	rows := make([]templates.CostRow, len(health.Costs))
	for i, c := range health.Costs {
		rows[i] = templates.CostRow{Day: c.Day.Format("Mon, 2 Jan"), Agent: c.Agent, Cost: c.Cost}
		if c.IsToday(health.Now) {
			rows[i].Day, rows[i].Budget = "Today", p.Agent(c.Agent).Budget.Daily
		}
	}
	return rows
}

func (h Pages) retryJob(c *app.Context) error {
	id, err := strconv.ParseInt(c.Param("id"), 10, 64)
	if err != nil {
		return echo.ErrNotFound
	}
	said, err := h.retry(c, id)
	if refusal, _ := app.RefusalOf(err); refusal != nil && refusal.Code == approval.Conflict {
		said = templates.Message{Tone: templates.Info, Text: refusal.Message}
	} else if err != nil {
		return err
	}
	if err := c.Flash(said.Tone, said.Text); err != nil {
		return err
	}
	return c.GoTo("/admin/health")
}

func (h Pages) retry(c *app.Context, id int64) (said templates.Message, err error) {
	job, err := h.Accounts.FailedJob(c.Ctx(), c.Actor, id)
	if err != nil {
		return said, err
	}
	if obstacle, err := h.Notify.Obstacle(c.Ctx(), job); err != nil || obstacle != "" {
		return templates.Message{Tone: templates.Warn, Text: "Nothing was sent. " + obstacle}, err
	}
	said = templates.Message{Tone: templates.Good, Text: "The job is running again. If it fails, it will be back in this list."}
	return said, h.Accounts.RetryJob(c.Ctx(), c.Actor, id)
}
