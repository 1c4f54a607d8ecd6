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
	err = h.Replica.RequireCurrent(c.Ctx(), c.Policy)
	behind := approval.CodeOf(err) == approval.Unavailable
	if err != nil && !behind {
		return err
	}
	return render(c, http.StatusOK, "Health", templates.AdminHealth(health, behind, c.Policy.Tools.Servers(), costRows(c.Policy, health)))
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
	if err := h.Accounts.RetryJob(c.Ctx(), c.Actor, id); err != nil {
		return err
	}
	return c.Done("/admin/health", "The job is running again. If it fails, it will be back in this list.")
}
